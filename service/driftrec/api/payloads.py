"""The body of `POST /events`, under any of the names and in any of the shapes that files have."""

from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from driftrec.api.parsing import converted, parse_rows
from driftrec.errors import InputError
from driftrec.schema.cells import NOBODY, parse_decimals
from driftrec.schema.event_types import is_paid
from driftrec.schema.events import COLUMNS, EventInput, Events, parse_columns, parse_events
from driftrec.schema.fields import MAX_BATCH, Id, parse_optional_ids
from driftrec.schema.guests import guest_id, logins
from driftrec.schema.paths import Field, Path, fields_of, opened
from driftrec.schema.records import Merge
from driftrec.schema.roles import Plan, RoleChooser
from driftrec.schema.vocabulary import EVENTS

Columns = dict[str, list[Any]]  # by role, and the number of each row's `record`

_SAMPLES = 20  # of records that have the same flat fields
_MOST_FIELDS, _MOST_SHAPES = 2_000, 200
_NUMBERS = ("value", "rating", "amount")
_NOT_FROM_BROWSERS = ("time", "amount", "guest")
_CHOOSER = RoleChooser(EVENTS, is_request=True)


class Payload(NamedTuple):
    events: Events
    merges: list[Merge]
    skipped: int  # rows that are about nobody, or about no item


def parse_payload(body: bytes, is_exact: bool) -> Payload:
    """With `is_exact`, an id such as NULL is an id, as it may be in a backup."""
    with suppress(InputError):  # the usual body has the fields' own names, and is quicker to read
        events = parse_events(parse_rows(body, EventInput))
        if is_exact or all(map(NOBODY.isdisjoint, _labels(events))):
            return Payload(events, [], 0)
    return _checked(_columns(parse_rows(body, dict[str, Any]), is_exact))


def parse_browser_payload(body: bytes, holder: str) -> Payload:
    """A page need not say whose the events are, and may not say when or for how much."""
    columns = _columns(parse_rows(body, dict[str, Any]), is_exact=False)
    for role in sorted(columns.keys() & _NOT_FROM_BROWSERS):
        if any(cell is not None for cell in columns[role]):
            raise HTTPException(403, f"a token cannot set an event's {role}")
    users = columns.get("user", [None] * len(columns["record"]))
    columns.pop("price", None)
    return _checked(columns | {"user": [holder if user is None else user for user in users]})


def _columns(records: list[Any], is_exact: bool) -> Columns:
    groups = defaultdict(list)
    for number, record in enumerate(records):
        groups[tuple(record)].append(number)
    if len(groups) > _MOST_SHAPES:
        raise InputError(f"the events of a request may have up to {_MOST_SHAPES} sets of fields")
    parts = [_read([records[n] for n in group], group, is_exact) for group in groups.values()]
    return parts[0] if len(parts) == 1 else _interleaved(parts)


def _labels(events: Events) -> tuple[list[Any], ...]:
    return events.users, events.items, events.ids or [], events.types or []


@lru_cache(256)
def _plan(fields: tuple[Field, ...]) -> Plan:
    return _CHOOSER.choose(fields)


def _read(records: list[Any], numbers: list[int], is_exact: bool) -> Columns:
    """A row for each record, or for each member of its list of items or events."""
    is_flat = {dict, list}.isdisjoint(type(x) for record in records for x in record.values())
    fields = tuple(fields_of(records[:_SAMPLES] if is_flat else records))
    try:
        if len(fields) > _MOST_FIELDS:
            raise InputError(f"the events have more than {_MOST_FIELDS:,} fields")
        plan = _plan(fields)
    except InputError as error:
        raise InputError(error.message, row=numbers[0], field=error.field) from None

    scopes: dict[Path, list[Any]] = {(): records}
    for path in plan.lists:
        lists = [
            x if isinstance(x := opened(cell), list) and x else [None]
            for cell in _cells(scopes, path[:-1])
        ]
        owners = [row for row, members in enumerate(lists) for _ in members]
        if len(owners) > MAX_BATCH:
            raise InputError(f"a request holds up to {MAX_BATCH:,} events, not {len(owners):,}")
        scopes = {key: [values[row] for row in owners] for key, values in scopes.items()}
        scopes[path] = [member for members in lists for member in members]
        numbers = [numbers[row] for row in owners]

    columns = {role: _role(scopes, plan, role) for role in plan.roles}
    is_stream = bool(plan.layout and plan.layout.is_stream)
    columns["may_skip"] = [is_stream] * len(numbers)
    for role in () if is_exact else plan.roles:
        for row, cell in enumerate(cells := columns[role]):
            if type(cell) is str and cell in NOBODY:
                cells[row] = None
                columns["may_skip"][row] |= role in EVENTS.required
    if plan.lists:
        _share_out(columns, plan, scopes)
    if plan.layout and plan.layout.types:
        columns["type"] = [plan.layout.types.get(str(x), x) for x in columns["type"]]
    return columns | {"record": numbers}


def _cells(scopes: dict[Path, list[Any]], path: Path) -> list[Any]:
    start = Field(path, 0, "").list_path
    cells = scopes[start]
    for key in path[len(start) :]:
        cells = [cell.get(key) if type(cell) is dict else None for cell in cells]
    return cells


def _role(scopes: dict[Path, list[Any]], plan: Plan, role: str) -> list[Any]:
    first, *others = (_cells(scopes, field.path) for field in plan.roles[role])
    if role in plan.joined:
        return [day and f"{day} {clock}" for day, clock in zip(first, others[0], strict=True)]
    for other in others:
        first = [b if a in (None, "") else a for a, b in zip(first, other, strict=True)]
    return [None if cell == "" and role != "id" else cell for cell in first]


def _share_out(columns: Columns, plan: Plan, scopes: dict[Path, list[Any]]) -> None:
    """The members of a list each get an id of their own, and a share of the amount."""
    for role in filter(plan.is_shared, ("id", "amount")):
        cells, families = columns[role], defaultdict(list)
        for row, holder in enumerate(scopes[plan.roles[role][0].list_path]):
            families[id(holder)].append(row)
        for rows in families.values():
            for place, row in enumerate(rows, 1):
                if role == "id" and place > 1 and cells[row] is not None:
                    cells[row] = f"{cells[row]}#{place}"
                elif role == "amount" and (amount := _lenient(cells[row])) is not None:
                    cells[row] = amount / len(rows)


def _interleaved(parts: list[Columns]) -> Columns:
    """One table in the order of the records."""
    names = {name: None for part in [("record", "may_skip"), *parts] for name in part}
    joined = {
        name: [x for part in parts for x in part.get(name) or [None] * len(part["record"])]
        for name in names
    }
    order = sorted(range(len(joined["record"])), key=joined["record"].__getitem__)
    return {name: [cells[row] for row in order] for name, cells in joined.items()}


def _checked(columns: Columns) -> Payload:
    blank = [None] * len(columns["record"])
    columns, merges = {"user": blank, "item": blank} | columns, []
    try:
        if "guest" in columns:
            users, guests = (
                parse_optional_ids(converted(columns[role], Id, role), role)
                for role in ("user", "guest")
            )
            guests = [guest and guest_id(guest) for guest in guests]
            merges = logins(zip(guests, users, strict=True))
            columns["user"] = [user or guest for user, guest in zip(users, guests, strict=True)]
        rows = zip(columns["user"], columns["item"], columns["may_skip"], strict=True)
        kept = [n for n, (*ids, may_skip) in enumerate(rows) if not (may_skip and None in ids)]
        if len(kept) < len(blank):
            columns = {name: [cells[row] for row in kept] for name, cells in columns.items()}
        for role in columns.keys() & _NUMBERS:
            texts = [cell if isinstance(cell, str) else None for cell in columns[role]]
            pairs = zip(parse_decimals(texts, role), columns[role], strict=True)
            columns[role] = [cell if number is None else number for number, cell in pairs]
        if "type" in columns:
            columns["type"] = [str(x) if type(x) is int else x for x in columns["type"]]
            if "price" in columns:
                columns["amount"] = _amounts(columns)
        given = {
            name: converted(columns[column.field], column.given, column.field)
            for name, column in COLUMNS.items()
            if column.field in columns and any(x is not None for x in columns[column.field])
        }
        return Payload(parse_columns(given, len(kept)), merges, len(blank) - len(kept))
    except InputError as error:
        error.row = error.row if error.row is None else columns["record"][error.row]
        raise


def _amounts(columns: Columns) -> list[Any]:
    """A purchase or a refund with no amount has its price times its quantity."""
    blank = [None] * len(columns["record"])
    amounts = list(columns.get("amount", blank))
    rows = zip(columns["type"], columns["price"], columns.get("quantity", blank), strict=True)
    for row, (kind, price, quantity) in enumerate(rows):
        if amounts[row] is None and is_paid(str(kind)) and (price := _lenient(price)) is not None:
            amounts[row] = price * (1 if (count := _lenient(quantity)) is None else count)
    return amounts


def _lenient(cell: Any) -> float | None:
    with suppress(InputError):
        return None if cell is None else parse_decimals([str(cell)], "price")[0]
    return None
