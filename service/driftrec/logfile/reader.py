"""The one reader of logs, behind `replay`, `send`, `tune` and `POST /replay`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftrec.errors import InputError
from driftrec.logfile.export import Export
from driftrec.logfile.log import Log, renumber
from driftrec.logfile.options import Dates, ReadOptions
from driftrec.logfile.ratings import describe_scale, guess_scale
from driftrec.logfile.sources import Source, open_table
from driftrec.logfile.table import Table
from driftrec.logfile.times import parse_times
from driftrec.options import parse_options
from driftrec.schema.cells import parse_decimals
from driftrec.schema.event_types import is_paid
from driftrec.schema.events import OPTIONAL_NUMBERS
from driftrec.schema.fields import parse_ids, parse_numbers, parse_optional_ids, parse_types
from driftrec.schema.guests import NUMBER_PREFIX, logins
from driftrec.schema.origins import parse_list_ids
from driftrec.schema.ratings import Scale, parse_scale
from driftrec.schema.records import Merge
from driftrec.schema.times import LATEST_EVENT
from driftrec.schema.vocabulary import EVENTS


@dataclass(frozen=True)
class LogFile:
    log: Log
    mapping: dict[str, str]  # role -> the file's name for it
    unused: list[str]  # its other columns
    layout: str | None
    lacking: dict[str, int]  # the rows that were skipped, by the role that they lack
    merges: list[Merge]  # the log's events already have these users in place of the guests
    ratings: str | None  # a sentence on how they were understood
    export: Export | None

    @property
    def skipped(self) -> int:
        return sum(self.lacking.values())

    def summary(self) -> dict[str, Any]:
        """What a replay's report says of how its file was read."""
        scale = list(self.log.rating_scale) if "ratings" in self.log.numbers else None
        rows = {"layout": self.layout, "columns": self.mapping, "skipped": self.skipped}
        return rows | {"rating_scale": scale, "ratings": self.ratings}


def read_log(
    source: Source,
    columns: str | None = None,
    *,
    max_bytes: int | None = None,
    restoring: bool = False,
    **options: Any,
) -> LogFile:
    """Read a file, standard input (`-`) or a table, and put its events in time order.

    `options` are the fields of `ReadOptions`, and `max_bytes` bounds the decompressed size.
    When `restoring`, an export keeps its stored order, and may hold no events.
    """
    settings = parse_options(ReadOptions, {"columns": columns, **options})
    with open_table(source, EVENTS, settings, max_bytes) as table:
        is_export = table.export is not None
        scale = table.export and table.export.header.settings.get("rating_scale")
        _complete_rows(table)
        for role in ("user", "guest", "item") if not is_export else ():
            if role in table.mapping:
                table.tidy_ids(role)
        merges = _admit_guests(table) if "guest" in table.mapping else []
        lacking = {
            role: table.scalar(f'DELETE FROM cells WHERE "{role}" IS NULL')
            for role in ("item", "user")
        }
        as_stored = restoring and is_export
        if not as_stored and not table.first("item", "true"):
            skipped = sum(lacking.values())
            reason = f": all {skipped:,} rows lack a user or an item" if skipped else ""
            raise InputError(f"the file holds no events{reason}")
        log = _to_log(table, "unix" if is_export else settings.dates, as_stored)
        log, ratings = _with_scale(log, table, settings.rating_scale or scale)
        used = {x for role in table.mapping for x in table.plan.roles.get(role, ())}
        unused = [x.name for x in table.plan.fields if x not in used and x.look != "list"]
        layout = table.plan.layout_name
        return LogFile(log, table.mapping, unused, layout, lacking, merges, ratings, table.export)


def _complete_rows(table: Table) -> None:
    """Give each row of an order or a list its part of what is said once for all of them."""
    plan = table.plan
    if "order" in table.mapping:
        for role in table.mapping.keys() & {"user", "time", "type"}:
            of_order = f'any_value("{role}") OVER (PARTITION BY "order")'
            table.update(role, f'coalesce("{role}", if("order" IS NULL, NULL, {of_order}))')
    if plan.is_shared("id"):
        place = f"row_number() OVER (PARTITION BY {_holder(table, 'id')} ORDER BY rowid)"
        table.update("id", f"if({place} > 1, id || '#' || {place}, id)")
    if plan.is_shared("amount"):
        members = f"count(*) OVER (PARTITION BY {_holder(table, 'amount')})"
        table.update("amount", f"coalesce((try_cast(amount AS DOUBLE) / {members})::TEXT, amount)")


def _holder(table: Table, role: str) -> str:
    return f"holder{table.plan.roles[role][0].path.count(None)}"


def _admit_guests(table: Table) -> list[Merge]:
    """A row with no user is its guest's, or that of the one user whom the guest became."""
    is_number = "regexp_full_match(guest, '[0-9]+')"
    table.db.execute(f"UPDATE cells SET guest = '{NUMBER_PREFIX}' || guest WHERE {is_number}")
    pairs = 'SELECT guest, "user" FROM cells WHERE "user" NOT NULL GROUP BY ALL ORDER BY min(rowid)'
    merges = logins(table.db.execute(pairs).fetchall())
    parse_ids([merge.guest for merge in merges], "guest")
    only_user = 'if(min("user") OVER own = max("user") OVER own, min("user") OVER own, NULL)'
    owner = only_user.replace("own", "(PARTITION BY guest)")
    is_account = 'guest IN (SELECT "user" FROM cells)'
    if table.first("guest", '"user" IS NULL AND guest NOT NULL'):
        known = f"if(guest IS NULL OR {is_account}, NULL, {owner})"
        table.update("user", f'coalesce("user", {known}, guest)')
    return merges


def _with_scale(log: Log, table: Table, given: str | Scale | None) -> tuple[Log, str | None]:
    """A column that turns out to hold no ratings gives values, unless another does."""
    if (ratings := log.numbers.get("ratings")) is None:
        return log, None
    if given != "none" and (scale := parse_scale(given) if given else guess_scale(ratings)):
        return replace(log, rating_scale=scale), describe_scale(ratings, scale)
    numbers, column = dict(log.numbers), table.mapping.pop("rating")
    numbers.setdefault("values", numbers.pop("ratings"))
    table.mapping.setdefault("value", column)
    table.plan.roles.setdefault("value", table.plan.roles["rating"])
    doubt = f"The column {column} does not look like ratings, so no row is a dislike."
    return replace(log, numbers=numbers), None if given else f"{doubt} See --rating-scale."


def _to_log(table: Table, dates: Dates | None, as_stored: bool) -> Log:
    for role in table.mapping.keys() - EVENTS.required:
        if not table.first(role, f'"{role}" NOT NULL'):
            del table.mapping[role]

    times = None
    if "time" in table.mapping:
        table.refuse("time", '"time" IS NULL', "is empty; fill it in, or use --columns time=")
        times = parse_times(table, "time", dates, LATEST_EVENT)
    order = slice(None) if times is None or as_stored else np.argsort(times, kind="stable")
    numbers = {
        name: _numbers(table, column.field)[order]
        for name, column in OPTIONAL_NUMBERS.items()
        if column.field in table.mapping
    }

    def numbered(
        role: str, parse: Callable[[list[str], str], list[str]]
    ) -> tuple[NDArray[np.int32], list[str]]:
        codes, names = table.encode(f'"{role}"', lambda texts: parse(texts, role))
        if role == "type" and table.plan.layout:
            names = [table.plan.layout.types.get(name, name) for name in names]
        code_of = {name: code for code, name in enumerate(names)}  # `View` is `view`
        return renumber(np.array([code_of[name] for name in names], np.int32)[codes][order], names)

    users, user_ids = numbered("user", parse_ids)
    items, item_ids = numbered("item", parse_ids)
    types, type_names = np.zeros_like(users), [""]
    if "type" in table.mapping:
        types, type_names = numbered("type", parse_types)
    paid = np.array([is_paid(name) for name in type_names], np.bool_)[types]
    if (costs := _costs(table, bool(paid.any()))) is not None:
        amounts = numbers.get("amounts", np.full(len(types), np.nan))
        numbers["amounts"] = np.where(np.isnan(amounts) & paid, costs[order], amounts)
    times = None if times is None else times[order]
    ids = _event_ids(table)
    log = Log(users, items, types, times, numbers, user_ids, item_ids, type_names)
    if "recommendation" in table.mapping:
        codes, lists = table.encode("recommendation", lambda x: parse_list_ids(x, "recommendation"))
        log = replace(log, recommendations=np.array(lists, np.object_)[codes][order])
    return log if ids is None else replace(log, event_ids=ids[order])


def _numbers(table: Table, role: str) -> NDArray[np.float64]:
    """NaN for an empty cell."""
    try:
        codes, numbers = table.encode(
            f'"{role}"', lambda texts: parse_numbers(parse_decimals(texts, role), role)
        )
    except InputError as error:
        advice = f"or leave the column out with --columns {role}="
        raise InputError(f"{error}; correct it, {advice}", field=role) from None
    return np.array(numbers, np.float64)[codes]


def _costs(table: Table, are_wanted: bool) -> NDArray[np.float64] | None:
    """Each row's price times its quantity. Columns that give none are then listed as unused."""
    with suppress(InputError):
        if are_wanted and "price" in table.mapping:
            quantities = _numbers(table, "quantity") if "quantity" in table.mapping else 1.0
            return _numbers(table, "price") * np.nan_to_num(quantities, nan=1.0)
    table.mapping.pop("price", None)
    table.mapping.pop("quantity", None)
    return None


def _event_ids(table: Table) -> NDArray[np.object_] | None:
    """A column whose ids are shared by several users or items holds something else."""
    if "id" not in table.mapping:
        return None
    pairs = 'count(DISTINCT hash(id, "user", item)) FILTER (id NOT NULL)'
    if table.scalar(
        f"SELECT count(DISTINCT hash(id)) FILTER (id NOT NULL) <= 0.9 * {pairs} FROM cells"
    ):
        del table.mapping["id"]
        return None
    table.tidy_ids("id")
    ids = [text or None for text in table.column("coalesce(id, '')").tolist()]
    try:
        return np.array(parse_optional_ids(ids, "id"), np.object_)
    except InputError as error:
        raise table.error(int(table.column("rowid")[error.row]), error.message, "id") from None
