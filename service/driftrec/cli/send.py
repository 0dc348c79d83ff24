from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from driftrec.cli.flags import Columns, Dates, Encoding, LogPath, Separator, Url
from driftrec.cli.terminal import count, progress_bars, say_how_log_was_read, say_how_read
from driftrec.errors import InputError

if TYPE_CHECKING:
    from driftrec.client import Client


def send(
    file: LogPath,
    url: Url = None,
    items: Annotated[bool, Option("--items", help="FILE is a catalogue, not a log.")] = False,
    columns: Columns = None,
    dates: Dates = None,
    encoding: Encoding = None,
    separator: Separator = None,
) -> None:
    """Feed a log, an export or a catalogue to the service.

    Sending a log again resumes it, and learns nothing twice.
    """
    from driftrec.client import Client

    reading = {"columns": columns, "dates": dates, "encoding": encoding, "separator": separator}
    with Client(url) as client:
        (_send_catalogue if items else _send_log)(client, file, reading)


def _send_catalogue(client: "Client", file: str, reading: dict[str, Any]) -> None:
    from driftrec.logfile import read_catalogue

    catalogue = read_catalogue(file, **reading)
    say_how_read(catalogue.mapping, catalogue.skipped, "an item")
    client.put_items(catalogue.items)
    print(f"Sent {count(len(catalogue.items), 'item')}.")


def _send_log(client: "Client", file: str, reading: dict[str, Any]) -> None:
    from driftrec.logfile import read_log

    try:
        with progress_bars("Reading"):
            read = read_log(file, restoring=True, **reading)
    except InputError as error:
        if error.message.startswith("found no user column"):
            raise InputError(f"{error}. For a catalogue, pass --items") from None
        raise
    say_how_log_was_read(read.mapping, read.skipped)
    with progress_bars("Sending") as advance:
        client.put_items(read.items)
        receipt = client.send_log(
            read.log, progress=lambda done: advance("Sending", done, len(read.log))
        )
        for merge in read.merges:
            client.merge(merge.guest, merge.into)

    sent = count(receipt.accepted, "event")
    if read.items or read.merges:
        sent += f", {count(len(read.items), 'item')} and {count(len(read.merges), 'merge')}"
    known = f" The service already had {receipt.duplicates:,}." if receipt.duplicates else ""
    print(f"Sent {sent}.{known}")
