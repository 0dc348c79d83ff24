from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from driftrec.cli.flags import Columns, Dates, Encoding, LogPath, RatingScale, Separator, Url
from driftrec.cli.terminal import (
    count,
    print_table,
    progress_bars,
    say,
    say_how_log_was_read,
    say_how_read,
)
from driftrec.errors import InputError

if TYPE_CHECKING:
    from driftrec.client import Client
    from driftrec.logfile import Log

_TYPES_SHOWN = 30


def send(
    file: LogPath,
    url: Url = None,
    items: Annotated[bool, Option("--items", help="FILE is a catalogue, not a log.")] = False,
    columns: Columns = None,
    dates: Dates = None,
    rating_scale: RatingScale = None,
    encoding: Encoding = None,
    separator: Separator = None,
) -> None:
    """Feed a log, an export or a catalogue to the service.

    Events that the service already holds are skipped.
    """
    from driftrec.client import Client

    reading = {"columns": columns, "dates": dates, "encoding": encoding, "separator": separator}
    with Client(url) as client:
        if items:
            _send_catalogue(client, file, reading)
        else:
            _send_log(client, file, reading | {"rating_scale": rating_scale})


def _send_catalogue(client: "Client", file: str, reading: dict[str, Any]) -> None:
    from driftrec.logfile import read_catalogue

    catalogue = read_catalogue(file, **reading)
    say_how_read(catalogue.mapping, catalogue.skipped, "an item")
    client.put_items(catalogue.items)
    print(f"Sent {count(len(catalogue.items), 'item')}.")


def _send_log(client: "Client", file: str, reading: dict[str, Any]) -> None:
    from driftrec.client.restoring import restore
    from driftrec.logfile import read_log

    try:
        with progress_bars("Reading"):
            read = read_log(file, restoring=True, **reading)
    except InputError as error:
        if error.message.startswith("found no user column"):
            raise InputError(f"{error}. For a catalogue, pass --items") from None
        raise
    say_how_log_was_read(read.summary())
    with progress_bars("Sending") as advance:

        def progress(done: int) -> None:
            advance("Sending", done, len(read.log))

        if export := read.export:
            receipt, took_settings = restore(client, read.log, export, progress)
        else:
            receipt = client.send_log(read.log, progress=progress)

    if any(read.log.type_names):
        _say_types(read.log, client.settings()["event_weights"])
    sent = count(receipt.accepted, "event")
    if export and (export.items or export.merges):
        sent += f", {count(len(export.items), 'item')} and {count(export.merges, 'merge')}"
    known = f" The service already had {receipt.duplicates:,}." if receipt.duplicates else ""
    dropped = f" Retention has dropped {count(receipt.dropped, 'event')}." * (receipt.dropped > 0)
    print(f"Sent {sent}.{known}{dropped}")
    if export and export.header.settings and not took_settings:
        say(
            "The service was not empty, so it keeps its own settings, models and catalogue entries."
        )


def _say_types(log: "Log", weights: dict[str, float]) -> None:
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
