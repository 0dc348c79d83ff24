"""An item's fields. HTTP, files, the log, the catalogue and exports all follow `ITEM_FIELDS`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from msgspec import NODEFAULT, UNSET, Meta, Struct, UnsetType

from driftrec.errors import InputError
from driftrec.schema.declarations import declared, input_struct
from driftrec.schema.fields import (
    MAX_CATEGORIES,
    MAX_EMBEDDING,
    MAX_VALUE,
    MAX_VARIANTS,
    Id,
    parse_description,
    parse_id,
    parse_labels,
    parse_title,
)
from driftrec.schema.properties import parse_properties
from driftrec.schema.times import Time, parse_expiry

ItemChange = dict[str, Any]  # the `item`, and new values for some of its fields


class ItemField(NamedTuple):
    given: Any  # its JSON type
    description: str
    parse: Callable[[Any, str, int | None], Any] = lambda value, field, row: value


def _parse_variants(ids: Sequence[Id], field: str, row: int | None) -> list[str]:
    return [parse_id(name, field, row) for name in ids]


def _parse_embedding(vector: Any, field: str, row: int | None) -> list[float]:
    is_list = isinstance(vector, list) and 0 < len(vector) <= MAX_EMBEDDING
    if not (is_list and {float, int}.issuperset(map(type, vector))):
        message = f"{field} must be a list of 1 to {MAX_EMBEDDING:,} numbers"
        raise InputError(message, row=row, field=field)
    if max(map(abs, vector)) > MAX_VALUE:
        raise InputError(f"{field} has a number that is too large", row=row, field=field)
    return list(vector)


class Item(Struct, frozen=True, array_like=True, gc=False):
    """The fields that are held by item. They are stored by position, so new ones go last."""

    title: Annotated[str | None, ItemField(str, "Returned in lists", parse_title)] = None
    categories: Annotated[
        tuple[str, ...],
        ItemField(
            Annotated[list[str], Meta(max_length=MAX_CATEGORIES)],
            "Labels for the `category` option and for filters",
            parse_labels,
        ),
    ] = ()
    hidden: Annotated[bool, ItemField(bool, "While true the item is in no list")] = False
    expires: Annotated[
        float | None, ItemField(Time, "From this time on the item is in no list", parse_expiry)
    ] = None
    published: Annotated[
        float | None, ItemField(Time, "Before this time the item is in no list", parse_expiry)
    ] = None
    description: Annotated[
        str | None, ItemField(str, "Text that only the model reads", parse_description)
    ] = None
    variants: Annotated[
        tuple[str, ...],
        ItemField(
            Annotated[list[Id], Meta(max_length=MAX_VARIANTS)],
            "Other ids, such as the SKUs of its sizes, whose events are this item's",
            _parse_variants,
        ),
    ] = ()


BLANK_ITEM = Item()
ITEM_FIELDS = declared(Item, ItemField) | {  # and those that are held by column
    "properties": ItemField(
        dict[str, Any],
        "Text, numbers, booleans and lists of text. Keys that are left out stay; null removes one",
        parse_properties,
    ),
    "embedding": ItemField(
        list[float], "Your own vector of the item, of one length for all", _parse_embedding
    ),
}

ItemInput = input_struct(
    "Item",
    [
        ("item", Id, "Required", NODEFAULT),
        *(
            (name, field.given | UnsetType | None, field.description, UNSET)
            for name, field in ITEM_FIELDS.items()
        ),
    ],
    forbid_unknown_fields=True,
)


def parse_item(given: Mapping[str, Any], row: int | None = None) -> ItemChange:
    """A checked change. A field that is left out keeps its value, and None clears it."""
    change: ItemChange = {"item": parse_id(given["item"], "item", row)}
    for name, field in ITEM_FIELDS.items():
        if (value := given.get(name, UNSET)) is None:
            change[name] = getattr(BLANK_ITEM, name, None)
        elif value is not UNSET:
            change[name] = field.parse(value, name, row)
    return change
