"""The one reader of logs, behind `replay`, `send`, `tune` and `POST /replay`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftrec.errors import InputError
from driftrec.logfile.cells import MISSING, parse_numbers, tidy_ids
from driftrec.logfile.columns import EVENTS
from driftrec.logfile.export import Export
from driftrec.logfile.log import Log, renumber
from driftrec.logfile.options import Dates, ReadOptions
from driftrec.logfile.ratings import describe_scale, guess_scale
from driftrec.logfile.sources import Source, open_table
from driftrec.logfile.table import Table
from driftrec.logfile.times import parse_times
from driftrec.options import parse_options
from driftrec.schema.events import OPTIONAL_NUMBERS
from driftrec.schema.fields import parse_ids, parse_optional_ids, parse_types
from driftrec.schema.ratings import Scale, parse_scale
from driftrec.schema.times import LATEST_EVENT


@dataclass(frozen=True)
class LogFile:
    log: Log
    mapping: dict[str, str]  # role -> the file's name for it
    skipped: int  # rows without a user or an item
    ratings: str | None  # a sentence on how they were understood
    export: Export | None

    def summary(self) -> dict[str, Any]:
        """What a replay's report says of how its file was read."""
        scale = list(self.log.rating_scale) if "ratings" in self.log.numbers else None
        rows = {"columns": self.mapping, "skipped": self.skipped}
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
        if not is_export:
            tidy_ids(table, "user")
            tidy_ids(table, "item")
        skipped = table.scalar('DELETE FROM cells WHERE "user" IS NULL OR item IS NULL')
        as_stored = restoring and is_export
        if not as_stored and not table.first("item", "true"):
            reason = f": all {skipped:,} rows lack a user or an item" if skipped else ""
            raise InputError(f"the file holds no events{reason}")
        log = _to_log(table, "unix" if is_export else settings.dates, as_stored)
        log, ratings = _with_scale(log, table, settings.rating_scale or scale)
        return LogFile(log, table.mapping, skipped, ratings, table.export)


def _with_scale(log: Log, table: Table, given: str | Scale | None) -> tuple[Log, str | None]:
    """A column that turns out to hold no ratings gives values, unless another does."""
    if (ratings := log.numbers.get("ratings")) is None:
        return log, None
    if given != "none" and (scale := parse_scale(given) if given else guess_scale(ratings)):
        return replace(log, rating_scale=scale), describe_scale(ratings, scale)
    numbers, column = dict(log.numbers), table.mapping.pop("rating")
    numbers.setdefault("values", numbers.pop("ratings"))
    table.mapping.setdefault("value", column)
    doubt = f"The column {column} does not look like ratings, so no row is a dislike."
    return replace(log, numbers=numbers), None if given else f"{doubt} See --rating-scale."


def _to_log(table: Table, dates: Dates | None, as_stored: bool) -> Log:
    for role in table.mapping.keys() - EVENTS.required:
        if role in table.mapping and not table.first(role, f'"{role}" NOT NULL'):
            del table.mapping[role]

    times = None
    if "time" in table.mapping:
        table.refuse("time", '"time" IS NULL', "is empty; fill it in, or use --columns time=")
        times = parse_times(table, "time", dates, LATEST_EVENT)
    order = slice(None) if times is None or as_stored else np.argsort(times, kind="stable")
    numbers = {
        name: table.column(parse_numbers(table, column.field))[order]
        for name, column in OPTIONAL_NUMBERS.items()
        if column.field in table.mapping
    }

    def numbered(
        role: str, parse: Callable[[list[str], str], list[str]]
    ) -> tuple[NDArray[np.int32], list[str]]:
        codes, names = table.encode(f'"{role}"', lambda texts: parse(texts, role))
        code_of = {name: code for code, name in enumerate(names)}  # `View` is `view`
        return renumber(np.array([code_of[name] for name in names], np.int32)[codes][order], names)

    users, user_ids = numbered("user", parse_ids)
    items, item_ids = numbered("item", parse_ids)
    types, type_names = np.zeros_like(users), [""]
    if "type" in table.mapping:
        types, type_names = numbered("type", parse_types)
    times = None if times is None else times[order]
    ids = _event_ids(table)
    log = Log(users, items, types, times, numbers, user_ids, item_ids, type_names)
    return log if ids is None else replace(log, event_ids=ids[order])


def _event_ids(table: Table) -> NDArray[np.object_] | None:
    """A column whose ids are shared by several users or items holds something else."""
    if "id" not in table.mapping:
        return None
    table.db.execute(f"UPDATE cells SET id = NULL WHERE lower(id) IN {MISSING}")
    pairs = 'count(DISTINCT hash(id, "user", item)) FILTER (id NOT NULL)'
    if table.scalar(
        f"SELECT count(DISTINCT hash(id)) FILTER (id NOT NULL) <= 0.9 * {pairs} FROM cells"
    ):
        del table.mapping["id"]
        return None
    tidy_ids(table, "id")
    ids = [text or None for text in table.column("coalesce(id, '')").tolist()]
    try:
        return np.array(parse_optional_ids(ids, "id"), np.object_)
    except InputError as error:
        raise table.error(int(table.column("rowid")[error.row]), error.message, "id") from None
