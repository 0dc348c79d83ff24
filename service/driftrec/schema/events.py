"""An event's columns. HTTP, files, the log, the facts and exports all follow `Events`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, compress
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import NODEFAULT, Meta, Struct, structs

from driftrec import host_clock
from driftrec.errors import InputError
from driftrec.schema.declarations import declared, input_struct
from driftrec.schema.fields import (
    MAX_VALUE,
    Id,
    parse_ids,
    parse_numbers,
    parse_optional_ids,
    parse_types,
)
from driftrec.schema.origins import parse_list_ids
from driftrec.schema.ratings import Scale, converted
from driftrec.schema.times import Time, parse_times


class Column(NamedTuple):
    field: str  # its name in one event
    given: Any  # the JSON type of a cell
    description: str
    parse: Callable[[Sequence[Any], str], Sequence[Any]]  # of all cells, None where one is missing
    held_as: Literal["label", "number", "tag", "list_id"] | None  # in the facts
    blank: Any = None  # what `parse` makes of a missing cell


class Upload(Struct, frozen=True):
    """Where a batch starts in a file, so that sending the file again learns nothing twice."""

    digest: str
    start: int
    is_last: bool = False


RETRY_PREFIX = "retry:"  # of an id that only guards a retry, and is in no file
_Count = Annotated[int, Meta(ge=0, lt=2**31)]
_Number = Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)]


class Events(Struct, tag="events", omit_defaults=True):
    """Events as columns of one length. An optional column that no event uses is None."""

    users: Annotated[list[str], Column("user", Id, "Required", parse_ids, "label")]
    items: Annotated[list[str], Column("item", Id, "Required", parse_ids, "label")]
    times: Annotated[
        list[float],
        Column(
            "time",
            Time,
            "Unix seconds to nanoseconds, or a date such as ISO 8601; by default now",
            lambda cells, _: parse_times(cells, host_clock.now()),
            "number",
        ),
    ]
    types: Annotated[
        list[str] | None,
        Column("type", str, "view, purchase, dislike, ...", parse_types, "label", blank=""),
    ] = None
    values: Annotated[
        list[float | None] | None,
        Column("value", _Number, "A number for the rating models", parse_numbers, "number"),
    ] = None
    ratings: Annotated[
        list[float | None] | None,
        Column("rating", _Number, "A low one is a dislike", parse_numbers, "number"),
    ] = None
    amounts: Annotated[
        list[float | None] | None,
        Column("amount", _Number, "The money that it earned", parse_numbers, "number"),
    ] = None
    recommendations: Annotated[
        list[str | None] | None,
        Column(
            "recommendation",
            str,
            "The id of the list in which the user met the item",
            parse_list_ids,
            "list_id",
        ),
    ] = None
    ids: Annotated[
        list[str | None] | None,
        Column("id", Id, "Makes a retry harmless", parse_optional_ids, "tag"),
    ] = None
    occurrences: Annotated[
        list[int | None] | None,
        Column(
            "occurrence", _Count, "With skip_held: equal rows before it", lambda x, _: list(x), None
        ),
    ] = None
    skips_held: bool = False  # a row that equals a stored event is a duplicate
    thins_impressions: bool = False  # most are only counted; a backup and format 1 keep them all
    upload: Upload | None = None
    received: float | None = None  # by the clock of the host that took them

    def __len__(self) -> int:
        return len(self.users)

    def convert_ratings(self, source: Scale, target: Scale) -> None:
        """The rating as it was given becomes the value of an event that has none."""
        if self.ratings and source != target:
            pairs = zip(self.values or self.ratings, self.ratings, strict=True)
            self.values = [rating if value is None else value for value, rating in pairs]
            self.ratings = converted(self.ratings, source, target)

    def select(self, rows: slice | list[bool]) -> "Events":
        def selected(cells: Any) -> Any:
            return cells and (cells[rows] if isinstance(rows, slice) else [*compress(cells, rows)])

        return Events(
            **{name: selected(getattr(self, name)) for name in COLUMNS},
            thins_impressions=self.thins_impressions,
            received=self.received,
        )


COLUMNS = declared(Events, Column)
REQUIRED = frozenset(field.name for field in structs.fields(Events) if field.required)
OPTIONAL_NUMBERS = {
    name: column
    for name, column in COLUMNS.items()
    if column.held_as == "number" and name not in REQUIRED
}

_ALWAYS_THERE = [name for name in COLUMNS if name in REQUIRED]

EventInput = input_struct(
    "Event",
    (
        (x.field, x.given, x.description, NODEFAULT)
        if x.description == "Required"
        else (x.field, x.given | None, x.description, None)
        for x in COLUMNS.values()
    ),
    forbid_unknown_fields=True,
)


def milliseconds(seconds: Any) -> Any:
    """Times are the same if these are, however they were spelled. It takes an array too."""
    return (seconds * 1000 + 0.25) // 1


def join_events(parts: Sequence[Events]) -> Events:
    columns: dict[str, Any] = {}
    for name, column in COLUMNS.items():
        if name in REQUIRED or any(getattr(part, name) for part in parts):
            cells = (getattr(part, name) or [column.blank] * len(part) for part in parts)
            columns[name] = list(chain.from_iterable(cells))
    return Events(
        **columns, thins_impressions=parts[-1].thins_impressions, received=parts[-1].received
    )


def parse_columns(given: Mapping[str, Sequence[Any]], count: int) -> Events:
    """Checked events, from columns of `count` cells that are named as in `Events`."""
    columns: dict[str, Any] = {**dict.fromkeys(_ALWAYS_THERE, (None,) * count), **given}
    for name, cells in columns.items():
        column = COLUMNS[name]
        if len(cells) != count:
            raise InputError(f"users and {name} must be of one length", field=column.field)
        columns[name] = column.parse(cells, column.field)
    return Events(**columns, thins_impressions=True, received=host_clock.now())


def parse_events(rows: Sequence[Any]) -> Events:
    """Checked events, from instances of `EventInput`."""
    blank, transposed = (None,) * len(rows), zip(*map(structs.astuple, rows))  # noqa: B905
    pairs = zip(COLUMNS, transposed)  # noqa: B905 - a keyword is slow here
    return parse_columns({name: cells for name, cells in pairs if cells != blank}, len(rows))
