"""What `send` says of a file, and what `--dry-run` shows of it."""

from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Any

from driftrec.cli.terminal import count, print_table, say

if TYPE_CHECKING:
    from driftrec.logfile import Log, LogFile
    from driftrec.logfile.catalogue import CatalogueFile

_ROWS_SHOWN, _TYPES_SHOWN, _NAMES_SHOWN, _CELL_SHOWN = 5, 30, 40, 60


def preview_log(read: "LogFile") -> None:
    log = read.log
    if read.unused and not read.export:
        more = len(read.unused) - _NAMES_SHOWN
        say(f"Left out: {', '.join(read.unused[:_NAMES_SHOWN])}" + f" and {more} more" * (more > 0))
    for role, rows in read.lacking.items():
        if rows:
            say(f"  {count(rows, 'row')} had no {role}.")
    events = log.events(0, _ROWS_SHOWN)
    _print_rows(
        [event | {"time": _moment(event["time"])} if "time" in event else event for event in events]
    )
    times = (
        ""
        if log.times is None or not len(log)
        else (f", from {_moment(log.times.min())} to {_moment(log.times.max())} UTC")
    )
    print(
        f"Would send {count(len(log), 'event')} of {count(len(log.user_ids), 'user')} with "
        f"{count(len(log.item_ids), 'item')}{times}"
        + (f", and {count(len(read.merges), 'merge')}." if read.merges else ".")
    )


def preview_catalogue(file: "CatalogueFile") -> None:
    rows = [x | x.get("properties", {}) for x in islice(file.changes(), _ROWS_SHOWN)]
    for row in rows:
        row |= {name: _moment(row[name]) for name in ("expires", "published") if name in row}
    _print_rows([{name: x for name, x in row.items() if name != "properties"} for row in rows])
    print(f"Would send {count(len(file.ids), 'item')}.")


def say_contents(file: "CatalogueFile") -> None:
    if kinds := file.kinds:
        say("Properties: " + ", ".join(f"{name} ({kind})" for name, kind in kinds.items()))
    if variants := sum(len(ids or ()) for ids in file.fields.get("variants", ())):
        say(f"Events with any of {count(variants, 'variant id')} count for their product.")
    if hidden := sum(map(bool, file.fields.get("hidden", ()))):
        say(f"Unpublished, hidden or out of stock, and so in no list: {count(hidden, 'item')}.")
    for note in file.notes:
        say(note)


def say_types(log: "Log", weights: dict[str, float]) -> None:
    import numpy as np

    from driftrec.schema.event_types import meanings

    counts, found = np.bincount(log.types), meanings(log.type_names, weights)
    rows = [
        (
            log.type_names[code] or "(none)",
            f"{counts[code]:,}",
            f"{found[code].weight:g}",
            (found[code].kind or "") if found[code].is_known else "not known",
        )
        for code in np.argsort(-counts, kind="stable")[:_TYPES_SHOWN].tolist()
    ]
    print_table(["type", "events>", "weight>", "read as"], rows, stderr=True)
    if len(found) > len(rows):
        say(f"There are {count(len(found) - len(rows), 'rarer type')} too.")
    if not all(meaning.is_known for meaning in found):
        say("A type that is not known counts as a view. PUT /settings gives it another weight.")


def _print_rows(rows: list[dict[str, Any]]) -> None:
    """A wide table stands on its side."""
    names = list({name: None for row in rows for name in row})
    cells = [[f"{row.get(name, '')!s:.{_CELL_SHOWN}}" for name in names] for row in rows]
    if len(names) <= 8:
        print_table(names, cells)
    else:
        first, *others = zip(names, *cells[:3], strict=True)
        print_table(first, others)


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(min(seconds, 2.534e11), UTC):%Y-%m-%d %H:%M:%S}"
