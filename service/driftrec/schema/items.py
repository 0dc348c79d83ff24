"""An item's fields. HTTP, files, the log, the catalogue and exports all follow `Item`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

from msgspec import NODEFAULT, UNSET, Meta, Struct, UnsetType, structs

from driftrec.schema.declarations import declared, input_struct
from driftrec.schema.fields import (
    MAX_CATEGORIES,
    Id,
    parse_id,
    parse_labels,
    parse_title,
)
from driftrec.schema.times import Time, parse_expiry

ItemChange = dict[str, Any]  # the `item`, and new values for some of its fields


class ItemField(NamedTuple):
    given: Any  # its JSON type
    description: str
    parse: Callable[[Any, str, int | None], Any] = lambda value, field, row: value


class Item(Struct, frozen=True, array_like=True, gc=False):
    """What the catalogue holds of an item. It is stored by position, so new fields go last."""

    title: Annotated[str | None, ItemField(str, "Returned in lists", parse_title)] = None
    categories: Annotated[
        tuple[str, ...],
        ItemField(
            Annotated[list[str], Meta(max_length=MAX_CATEGORIES)],
            "Labels for the `category` option",
            parse_labels,
        ),
    ] = ()
    hidden: Annotated[bool, ItemField(bool, "While true the item is in no list")] = False
    expires: Annotated[
        float | None, ItemField(Time, "From this time on the item is in no list", parse_expiry)
    ] = None

    def changed(self, change: ItemChange) -> "Item":
        fields = {
            name: tuple(dict.fromkeys(value)) if isinstance(value, list) else value
            for name, value in change.items()
            if name != "item"
        }
        return structs.replace(self, **fields)


ITEM_FIELDS = declared(Item, ItemField)
BLANK_ITEM = Item()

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
            change[name] = getattr(BLANK_ITEM, name)
        elif value is not UNSET:
            change[name] = field.parse(value, name, row)
    return change
