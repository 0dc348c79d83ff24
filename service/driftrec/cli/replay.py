import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from driftrec.api.report import write_report
from driftrec.cli.flags import (
    AsJson,
    Baskets,
    Columns,
    Cutoff,
    Dates,
    Encoding,
    IncludeSeen,
    Items,
    LogPath,
    Protocol,
    RatingScale,
    ScoreTypes,
    Seed,
    Separator,
    Sheet,
    TestShare,
    WeightsFlag,
)
from driftrec.cli.ranks import write_ranks
from driftrec.cli.results import print_report
from driftrec.cli.terminal import print_json, progress_bars, say_how_log_was_read
from driftrec.errors import InputError


def replay(
    file: LogPath,
    url: Annotated[str | None, Option(help="Upload to this service, and replay there.")] = None,
    model: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Repeat to compare.  [default: blend, mf, amf, trending]"),
    ] = None,
    items: Items = None,
    k: Cutoff = None,
    protocol: Protocol = None,
    include_seen: IncludeSeen = False,
    weights: WeightsFlag = None,
    seed: Seed = None,
    split: Annotated[
        str | None,
        Option(
            help="Score only a test part. time or random: with the model frozen. "
            "online: the latest events, while it goes on learning."
        ),
    ] = None,
    test_share: TestShare = None,
    score_types: ScoreTypes = None,
    baskets: Baskets = False,
    next_visit: Annotated[
        bool, Option("--next-visit", help="Add the NDCG@10 of lists made before users return.")
    ] = False,
    full_rank: Annotated[
        bool, Option("--full-rank", help="Add AUC, mean percentile rank and uncut NDCG.")
    ] = False,
    period: Annotated[
        str | None, Option(help="Average the timeline by day or week.  [default: 50 equal parts]")
    ] = None,
    diagnostics: Annotated[
        bool, Option("--diagnostics", help="Add the log's and the scores' statistics to --json.")
    ] = False,
    plots: Annotated[
        Path | None, Option(file_okay=False, help="Draw the log and the models into this folder.")
    ] = None,
    ranks: Annotated[
        Path | None, Option(dir_okay=False, help="Write each scored event's rank to this CSV file.")
    ] = None,
    page: Annotated[
        Path | None,
        Option("--report", dir_okay=False, help="Write the curves and tables to this HTML file."),
    ] = None,
    columns: Columns = None,
    dates: Dates = None,
    rating_scale: RatingScale = None,
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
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
        "split": split,
        "test_share": test_share,
        "score_types": score_types,
        "baskets": baskets,
        "next_visit": next_visit,
        "full_rank": full_rank,
        "period": period,
        "diagnostics": diagnostics or plots is not None,
        "ranks": ranks is not None,
        "columns": columns,
        "dates": dates,
        "rating_scale": rating_scale,
        "encoding": encoding,
        "separator": separator,
        "sheet": sheet,
    }
    _check_outputs(file, items, {"--ranks": ranks, "--report": page})
    if plots:
        from driftrec.evaluation.extras import require

        require("matplotlib", "--plots")
        plots.mkdir(parents=True, exist_ok=True)
    with progress_bars("Reading the log and compiling the models") as advance:
        report = _run(file, items, url, options, advance)
    say_how_log_was_read(report["log"])
    if ranks:
        write_ranks(report, ranks)
    if page:
        write_report(report, "standard input" if file == "-" else Path(file).name, page)
    if plots:
        from driftrec.evaluation.plots import plot_report

        plot_report(report, plots)
    (print_json if as_json else print_report)(report)  # last: a closed pipe ends the run


def _check_outputs(file: str, items: str | None, outputs: dict[str, Path | None]) -> None:
    """Refuse, before the long part, a file that would be lost or would replace another."""
    taken = {
        Path(file).resolve(): "the log",
        Path(items or file).resolve(): "the catalogue" if items else "the log",
    }
    for flag, path in outputs.items():
        if path is None:
            continue
        if not path.parent.is_dir():
            raise InputError(f"{flag} needs a file in a folder that exists")
        if (other := taken.setdefault(path.resolve(), flag)) != flag:
            raise InputError(f"{flag} needs a file other than {other}")


def _run(
    file: str,
    items: str | None,
    url: str | None,
    options: dict[str, Any],
    progress: Callable[[str, int, int], None],
) -> dict[str, Any]:
    if url is None:
        from driftrec.evaluation.source import replay

        return replay(file, items=items, progress=progress, **options)

    from driftrec.client import Client

    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as log, Client(url) as client:
        catalogue = Path(items).read_bytes() if items else b""
        return client.replay(log, items=catalogue, progress=progress, **options)
