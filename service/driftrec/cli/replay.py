import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from driftrec.cli.flags import AsJson, Columns, Dates, Encoding, LogPath, Separator
from driftrec.cli.results import print_report
from driftrec.cli.terminal import print_json, progress_bars, say_how_log_was_read


def replay(
    file: LogPath,
    url: Annotated[str | None, Option(help="Upload to this service, and replay there.")] = None,
    model: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Repeat to compare.  [default: the default model and three]"),
    ] = None,
    k: Annotated[
        int | None, Option("--k", "-k", help="A rank beyond this is a miss.  [default: 100]")
    ] = None,
    protocol: Annotated[
        str | None,
        Option(help="live: as the service answers. strict: no repeats and no fallback."),
    ] = None,
    include_seen: Annotated[
        bool, Option("--include-seen", help="Make seen items eligible, and score repeats.")
    ] = False,
    weights: Annotated[
        str | None,
        Option(envvar="DRIFTREC_EVENT_WEIGHTS", help="Of event types: purchase=5,view=0.5."),
    ] = None,
    seed: Annotated[int | None, Option(help="Of every random draw.  [default: 0]")] = None,
    columns: Columns = None,
    dates: Dates = None,
    encoding: Encoding = None,
    separator: Separator = None,
    as_json: AsJson = False,
) -> None:
    """Score models on a log: test on each event, then train on it."""
    # Fields of ReplayOptions and ReadOptions, which check them. None stands for the default.
    options = {
        "models": model or [],
        "k": k,
        "protocol": protocol,
        "include_seen": include_seen,
        "weights": weights,
        "seed": seed,
        "columns": columns,
        "dates": dates,
        "encoding": encoding,
        "separator": separator,
    }
    with progress_bars("Reading the log and compiling the models") as advance:
        report = _run(file, url, options, advance)
    say_how_log_was_read(report["log"]["columns"], report["log"]["skipped"])
    (print_json if as_json else print_report)(report)


def _run(
    file: str, url: str | None, options: dict[str, Any], progress: Callable[[str, int, int], None]
) -> dict[str, Any]:
    if url is None:
        from driftrec.evaluation.source import replay

        return replay(file, progress=progress, **options)

    from driftrec.client import Client

    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as log, Client(url) as client:
        return client.replay(log, progress=progress, **options)
