from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from driftrec.cli import flags
from driftrec.cli.preview import preview_catalogue, preview_log, say_contents, say_types
from driftrec.cli.terminal import count, progress_bars, say, say_how_log_was_read, say_how_read
from driftrec.errors import DriftrecError, InputError

if TYPE_CHECKING:
    from driftrec.client import Client
    from driftrec.logfile import LogFile
    from driftrec.logfile.catalogue import CatalogueFile


def send(
    file: flags.LogPath,
    url: flags.Url = None,
    items: Annotated[bool, Option("--items", help="FILE is a catalogue, not a log.")] = False,
    replace: Annotated[
        bool, Option("--replace", help="With --items: hide every item that FILE lacks.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="With --replace: even if that hides most of them.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would be stored, and send nothing.")
    ] = False,
    columns: flags.Columns = None,
    dates: flags.Dates = None,
    rating_scale: flags.RatingScale = None,
    encoding: flags.Encoding = None,
    separator: flags.Separator = None,
    sheet: flags.Sheet = None,
) -> None:
    """Feed a log, an export or a catalogue to the service.

    Events that the service already holds are skipped.
    """
    from driftrec.client import Client

    if (replace and not items) or (force and not replace):
        raise InputError("--replace needs --items, and --force needs --replace")
    reading = {"columns": columns, "dates": dates, "encoding": encoding}
    reading |= {"separator": separator, "sheet": sheet}
    with Client(url) as client, Client(url, retries=0) as hurried:
        if items:
            kinds = _if_answered(hurried.property_kinds)
            catalogue = _read_catalogue(file, reading | {"kinds": kinds})
            if dry_run:
                preview_catalogue(catalogue)
            else:
                _send_catalogue(client, catalogue, replace, force)
            return
        read = _read_log(file, reading | {"rating_scale": rating_scale})
        if any(read.log.type_names):
            settings = _if_answered(hurried.settings)
            if read.export and not _if_answered(hurried.stats).get("events"):  # it will take these
                settings = read.export.header.settings or settings
            say_types(read.log, settings.get("event_weights", {}))
        if dry_run:
            preview_log(read)
        else:
            _send_log(client, read)


def _if_answered(ask: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A dry run needs no service, and a real one reports the same trouble when it sends."""
    try:
        return ask()
    except DriftrecError:
        return {}


def _read_catalogue(file: str, reading: dict[str, Any]) -> "CatalogueFile":
    from driftrec.logfile import read_catalogue

    with progress_bars("Reading"):
        catalogue = read_catalogue(file, **reading)
    say_how_read(catalogue.layout, catalogue.mapping, catalogue.skipped, "an item")
    say_contents(catalogue)
    return catalogue


def _send_catalogue(client: "Client", file: "CatalogueFile", replace: bool, force: bool) -> None:
    with progress_bars("Sending") as advance:

        def progress(done: int) -> None:
            advance("Sending", done, len(file.ids))

        if replace:
            receipt = client.replace_items(file.changes(True), force=force, progress=progress)
        else:
            receipt = client.put_items(file.changes(), progress=progress)
    hidden = f" That has hidden {count(receipt.hidden, 'item')}." * (receipt.hidden > 0)
    print(f"Sent {count(len(file.ids), 'item')}.{hidden}")


def _read_log(file: str, reading: dict[str, Any]) -> "LogFile":
    from driftrec.logfile import read_log

    try:
        with progress_bars("Reading"):
            read = read_log(file, restoring=True, **reading)
    except InputError as error:
        if error.message.startswith("found no user column"):
            raise InputError(f"{error}. For a catalogue, pass --items") from None
        raise
    say_how_log_was_read(read.summary())
    return read


def _send_log(client: "Client", read: "LogFile") -> None:
    from driftrec.client.restoring import restore

    with progress_bars("Sending") as advance:

        def progress(done: int) -> None:
            advance("Sending", done, len(read.log))

        if export := read.export:
            receipt, took_settings = restore(client, read.log, export, progress)
        else:  # merges come first, so that a guest's stored events are known as their user's
            client.merge_all((merge.guest, merge.into) for merge in read.merges)
            receipt = client.send_log(read.log, progress=progress)

    sent = count(receipt.accepted, "event")
    if export and (export.items or export.merges):
        sent += f", {count(len(export.items), 'item')} and {count(export.merges, 'merge')}"
    elif read.merges:
        sent += f" and {count(len(read.merges), 'merge')}"
    known = f" The service already had {receipt.duplicates:,}." if receipt.duplicates else ""
    dropped = f" Retention has dropped {count(receipt.dropped, 'event')}." * (receipt.dropped > 0)
    print(f"Sent {sent}.{known}{dropped}")
    if export and export.header.settings and not took_settings:
        say(
            "The service was not empty, so it keeps its own settings, models and catalogue entries."
        )
