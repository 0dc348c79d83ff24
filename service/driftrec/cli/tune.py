from pathlib import Path
from typing import Annotated, Any

from typer import Option

from driftrec.cli import flags
from driftrec.cli.results import interval
from driftrec.cli.terminal import print_json, print_table, progress_bars, say_how_log_was_read
from driftrec.errors import InputError

_BAR_WIDTH, _SHOWN_TRIALS = 30, 10


def tune(
    file: flags.LogPath,
    model: Annotated[
        str | None, Option(metavar="SPEC", help="Where to start. What it sets stays fixed.")
    ] = None,
    grid: Annotated[
        list[str] | None, Option(help="Try these values: negatives=10,100. Repeat for more axes.")
    ] = None,
    search: Annotated[
        list[str] | None,
        Option(help="Search this parameter: l2 or l2=0.001:0.1. Repeat for more."),
    ] = None,
    trials: Annotated[int | None, Option(help="Of a search.  [default: 40]")] = None,
    metric: Annotated[
        str | None, Option(help="ndcg or rmse.  [default: rmse where there is one]")
    ] = None,
    plot: Annotated[
        Path | None, Option(dir_okay=False, help="Draw the trials into this PNG, SVG or PDF.")
    ] = None,
    jobs: flags.Jobs = None,
    k: flags.Cutoff = None,
    items: flags.Items = None,
    protocol: flags.Protocol = None,
    include_seen: flags.IncludeSeen = False,
    weights: flags.WeightsFlag = None,
    seed: flags.Seed = None,
    split: Annotated[
        str | None, Option(help="Judge trials offline: time or random, within the earlier part.")
    ] = None,
    test_share: flags.TestShare = None,
    score_types: flags.ScoreTypes = None,
    baskets: flags.Baskets = False,
    columns: flags.Columns = None,
    dates: flags.Dates = None,
    rating_scale: flags.RatingScale = None,
    encoding: flags.Encoding = None,
    separator: flags.Separator = None,
    sheet: flags.Sheet = None,
    as_json: flags.AsJson = False,
) -> None:
    """Choose parameters on the earlier part of a log, and report on the later part."""
    from driftrec.evaluation import ReplayOptions, extras, plots
    from driftrec.evaluation.catalogue import described
    from driftrec.evaluation.tuning import TuneOptions, count_trials, tune_log
    from driftrec.logfile import read_log
    from driftrec.options import parse_options

    how = {"grid": grid, "search": search, "trials": trials, "metric": metric, "jobs": jobs}
    options = parse_options(TuneOptions, {"model": model, **how})
    scoring: dict[str, Any] = {"k": k, "protocol": protocol, "include_seen": include_seen}
    scoring |= {"seed": seed, "split": split, "test_share": test_share, "baskets": baskets}
    replay = parse_options(
        ReplayOptions, scoring | {"weights": weights, "score_types": score_types}
    )
    count_trials(options)
    if plot and (plot.suffix.lower() not in plots.FORMATS or not plot.parent.is_dir()):
        raise InputError(f"--plot needs a {', '.join(plots.FORMATS)} file in a folder that exists")
    if plot:
        extras.require("matplotlib", "--plot")
    with progress_bars("Reading the log and compiling the model") as advance:
        reading: dict[str, Any] = {"dates": dates, "encoding": encoding, "separator": separator}
        read = read_log(file, columns, rating_scale=rating_scale, sheet=sheet, **reading)
        report = tune_log(described(read.log, items, reading), replay, options, advance)
    say_how_log_was_read(read.summary())
    if plot:
        plots.save(plots.trial_panels(report["trials"], report["metric"], bool(grid)), plot)
    (print_json if as_json else _print)(report)


def _print(report: dict[str, Any]) -> None:
    """The last line is the SPEC to use, alone, for scripts."""
    metric, trials, events = report["metric"], report["trials"], report["events"]
    if report["method"] == "search":
        trials = sorted(trials, key=lambda trial: trial[metric], reverse=metric == "ndcg")
        trials = trials[:_SHOWN_TRIALS]
    longest = max(trial[metric] for trial in trials) or 1
    rows = (
        [
            *(str(value).lower() for value in trial["params"].values()),
            f"{trial[metric]:.4f}",
            "#" * round(_BAR_WIDTH * trial[metric] / longest),
        ]
        for trial in trials
    )
    print_table([*(f"{name}>" for name in trials[0]["params"]), f"{metric.upper()}>", ""], rows)
    print()
    print_table(
        ["", "model", *(f"{part} {count:,} events>" for part, count in events.items())],
        (
            [role, found["model"], *("" if found[x] is None else f"{found[x]:.4f}" for x in events)]
            for role, found in (("start", report["start"]), ("best", report["best"]))
        ),
    )
    if metric == "ndcg":
        print(f"\nGain on the later part (95% interval): {interval(report['difference'])}")
    has_lost = metric == "ndcg" and (report["difference"]["high"] or 0) < 0
    if has_lost:
        print("The best trial did clearly worse on the later part, so keep the starting model.")
    print(f"\n{report['start' if has_lost else 'best']['model']}")
