"""A request for a list, and its answer. HTTP, the client and the engine follow `ListRequest`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, get_args

from msgspec import Meta, Struct, structs

from driftrec.errors import DriftrecError, InputError
from driftrec.schema.declarations import declared, input_struct
from driftrec.schema.fields import (
    MAX_BATCH,
    MAX_LIST,
    Id,
    parse_id,
    parse_ids,
    parse_offset,
    parse_type,
)
from driftrec.schema.filters import (
    Boost,
    BoostInput,
    Cap,
    Filter,
    parse_boosts,
    parse_caps,
    parse_filter,
)
from driftrec.schema.origins import parse_placement


class ListOption(NamedTuple):
    given: Any  # its JSON type
    description: str
    parse: Callable[[Any, str], Any] = lambda value, field: value
    routes: tuple[str, ...] = ("body", "query", "similar")  # where it can be given


Likeness = Literal["alike", "together"]
_Ids = Annotated[list[Id], Meta(max_length=MAX_BATCH)]
_Labels = Annotated[list[str], Meta(max_length=MAX_LIST)] | str


def _parse_labels(given: Sequence[str] | str, field: str) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _parse_names(given: Sequence[str] | str, field: str) -> list[str]:
    texts = _parse_labels(given, field)
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def _parse_types(given: Sequence[str] | str, field: str) -> list[str]:
    return [parse_type(name, field) for name in _parse_names(given, field)]


def _parse_kind(given: str, field: str) -> str:
    if given not in get_args(Likeness):
        raise InputError(f"{field} must be alike or together", field=field)
    return given


def _parse_ids(given: Sequence[Id], field: str) -> list[str]:
    return parse_ids(list(given), field)


class ListRequest(Struct, kw_only=True):
    """With no user, history or `similar_to`, this asks what is trending."""

    now: float  # for expiry
    similar_to: str | None = None
    user: Annotated[
        str | None, ListOption(Id | None, "Whose list it is", parse_id, ("body", "similar"))
    ] = None
    history: Annotated[
        Sequence[str],
        ListOption(
            _Ids,
            "Items, oldest first, added to the user's own for this answer only",
            _parse_ids,
            routes=("body",),
        ),
    ] = ()
    candidates: Annotated[
        Sequence[str] | None,
        ListOption(_Ids | None, "Rank only these items", _parse_ids, routes=("body",)),
    ] = None
    kind: Annotated[
        Likeness,
        ListOption(
            Likeness,
            "Alternatives to the item, or what is taken with it",
            _parse_kind,
            routes=("similar",),
        ),
    ] = "alike"
    n: Annotated[
        int, ListOption(Annotated[int, Meta(ge=1, le=MAX_LIST)], "The length of the list")
    ] = 10
    model: Annotated[
        str | None,
        ListOption(str | None, "The model that answers; by default an experiment's, or `default`"),
    ] = None
    placement: Annotated[
        str,
        ListOption(str, "Where the list is shown, for reports and experiments", parse_placement),
    ] = ""
    include_seen: Annotated[bool, ListOption(bool, "Allow items that the user has seen")] = False
    seen_types: Annotated[
        Sequence[str], ListOption(_Labels, "Count only these types as seen", _parse_types)
    ] = ()
    exclude: Annotated[Sequence[str], ListOption(_Ids, "Leave these items out", _parse_ids)] = ()
    category: Annotated[
        Sequence[str], ListOption(_Labels, "Only items in any of these", _parse_labels)
    ] = ()
    filter: Annotated[
        Filter | None,
        ListOption(
            dict[str, Any] | str | None, "Only items that pass, in MongoDB's notation", parse_filter
        ),
    ] = None
    boost: Annotated[
        Sequence[Boost] | None,
        ListOption(
            list[BoostInput] | str | None, "Multiplies the odds of some items", parse_boosts
        ),
    ] = None
    max_per: Annotated[
        Sequence[Cap],
        ListOption(
            _Labels,
            "At most so many entries for one value of a property, such as brand:2",
            lambda given, field: parse_caps(_parse_names(given, field), field),
        ),
    ] = ()
    fields: Annotated[
        Sequence[str], ListOption(_Labels, "The properties to give with each entry", _parse_names)
    ] = ()
    cursor: Annotated[str | None, ListOption(str | None, "The `next` of the page before")] = None
    explain: Annotated[bool, ListOption(bool, "Give each item's reason")] = False
    explore: Annotated[
        float,
        ListOption(
            Annotated[float, Meta(ge=0, le=1)], "The share of slots for items with no events yet"
        ),
    ] = 0.0
    after: Annotated[
        tuple[int, int] | None,
        ListOption(str | None, "Wait up to 2 seconds until this `offset` is learned", parse_offset),
    ] = None


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    item: str
    score: float
    title: str | None = None
    reason: dict[str, Any] | None = None
    properties: dict[str, Any] | None = None


class Listing(Struct, frozen=True, omit_defaults=True, kw_only=True):
    user: str | None = None
    items: list[Entry]
    source: Literal["model", "trending"]
    model: str
    recommendation: str  # its id, for the events that it leads to
    next: str | None = None  # the `cursor` of the following page


LIST_OPTIONS = declared(ListRequest, ListOption)
_DEFAULTS = {field.name: field.default for field in structs.fields(ListRequest)}
REPEATABLE = [name for name in LIST_OPTIONS if _DEFAULTS[name] == ()]  # in a query


JSON_TEXT = ("filter", "boost")  # in a query


def _input(name: str, *routes: str, more: Sequence[tuple[str, Any, str, Any]] = ()) -> Any:
    fields = [
        (
            key,
            str | None if key in JSON_TEXT and name.endswith("Query") else of.given,
            of.description,
            _DEFAULTS[key],
        )
        for key, of in LIST_OPTIONS.items()
        if not set(routes).isdisjoint(of.routes)
    ]
    return input_struct(name, [*fields, *more], forbid_unknown_fields=True)


ListBody, ListQuery = _input("ListBody", "body"), _input("ListQuery", "query")
SimilarQuery = _input("SimilarQuery", "similar")
AllBody = _input("AllBody", "query")
BatchedList = _input(
    "BatchedList", "body", "similar", more=[("similar_to", Id | None, "As in /similar", None)]
)


def parse_list_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Checked arguments for `ListRequest`. None stands for an option's default."""
    options = {}
    for name, value in given.items():
        if name not in LIST_OPTIONS:
            valid = ", ".join(LIST_OPTIONS)
            raise InputError(f"unknown option {name!r}; a list takes {valid}", field=name)
        if value is not None and value is not _DEFAULTS[name]:
            options[name] = LIST_OPTIONS[name].parse(value, name)
    return options


def parse_batch(requests: Iterable[Mapping[str, Any]], now: float) -> list[ListRequest]:
    parsed = []
    for row, request in enumerate(requests):
        try:
            item, options = request.get("similar_to"), dict(request)
            options.pop("similar_to", None)
            if item is not None and options.get("history"):
                raise InputError("a list takes similar_to or history, not both", field="history")
            subject = None if item is None else parse_id(item, "similar_to")
            parsed.append(ListRequest(now=now, similar_to=subject, **parse_list_options(options)))
        except DriftrecError as error:
            error.row = row
            raise
    if sum(request.n for request in parsed) > MAX_BATCH:
        raise InputError(f"the lists of a batch may have up to {MAX_BATCH:,} entries in all")
    return parsed
