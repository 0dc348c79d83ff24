"""A replay's report as a table and a chart."""

from itertools import cycle, pairwise
from typing import Any

from rich.text import Text

from driftrec.cli.terminal import console, count, print_table

# Result key -> heading and format. A column shows where any model has its key.
_COLUMNS = {
    "ndcg": ("NDCG@{k}", ".4f"),
    "recall": ("recall", ".4f"),
    "mrr": ("MRR", ".4f"),
    "auc": ("AUC", ".4f"),
    "mpr": ("MPR", ".1%"),
    "rmse": ("RMSE", ".4f"),
    "scored": ("scored", ","),
    "events_per_second": ("events/s", ",.0f"),
}
_PER_USER_COLUMNS = {
    "ndcg": ("NDCG@{k}", ".4f"),
    "graded_ndcg": ("graded", ".4f"),
    "full_ndcg": ("uncut", ".4f"),
    "precision": ("precision", ".4f"),
    "recall": ("recall", ".4f"),
    "auc": ("AUC", ".4f"),
    "users": ("users", ","),
}
_NEXT_VISIT_COLUMNS = {"ndcg": ("NDCG@10", ".4f"), "visits": ("visits", ",")}
_SPREAD_COLUMNS = {
    "new_users": ("new users", ".4f"),
    "returning_users": ("returning", ".4f"),
    "coverage": ("coverage", ".1%"),
    "popular_share": ("popular", ".1%"),
    "gap": ("Against the first model (95%)", "s"),
}
_CURVES = (("*", 6), ("o", 3), ("x", 5), ("+", 2), ("#", 4), ("@", 1))  # marker, ANSI colour
_CHART_WIDTH, _CHART_HEIGHT = 100, 18
_NOTABLE_TIES = 0.05


def print_report(report: dict[str, Any]) -> None:
    log, results = report["log"], report["results"]
    sizes = ", ".join(count(log[f"{noun}s"], noun) for noun in ("event", "user", "item"))
    split = "" if report["split"] == "none" else f"; {report['split']} split"
    print(f"{sizes}; {report['protocol']} protocol{split}")
    if log["tied_share"] >= _NOTABLE_TIES:
        hint = "" if report["baskets"] else "; --baskets ranks them before learning any"
        print(f"{log['tied_share']:.0%} of events share their time with another{hint}")
    _print_figures(report, _COLUMNS, results)
    _print_figures(report, _SPREAD_COLUMNS, [_spread(result) for result in results])
    parts = [result["by_item_events"] for result in results]
    bounds = [part["from"] for part in parts[0]]
    names = [f"{low}-{high - 1}".removeprefix("0-") for low, high in pairwise(bounds)]
    _print_figures(
        report,
        {name: (name, ".4f") for name in [*names, f"{bounds[-1]}+"]},
        [
            {
                name: x["ndcg"]
                for name, x in zip([*names, f"{bounds[-1]}+"], own, strict=True)
                if x["scored"]
            }
            for own in parts
        ],
        "NDCG by the item's events",
    )
    for key, title, columns in (
        ("per_user", "by user", _PER_USER_COLUMNS),
        ("next_visit", "next visit", _NEXT_VISIT_COLUMNS),
    ):
        if key in results[0]:
            _print_figures(report, columns, [result[key] for result in results], title)
    for note in (result["note"] for result in results if "note" in result):
        print(f"\nNote: {note}.")
    if any(len(result["timeline"]) > 1 for result in results):
        print(f"\nNDCG@{report['k']} through the log")
        _print_curves([result["timeline"] for result in results])


def interval(difference: dict[str, Any]) -> str:
    bounds = "" if difference["low"] is None else " ({low:+.4f} to {high:+.4f})"
    return ("{ndcg:+.4f}" + bounds).format(**difference)


def _spread(result: dict[str, Any]) -> dict[str, Any]:
    groups = {key: result[key] for key in ("new_users", "returning_users")}
    figures = result | {key: x["ndcg"] if x["scored"] else None for key, x in groups.items()}
    return figures | ({"gap": interval(result["difference"])} if "difference" in result else {})


def _print_figures(
    report: dict[str, Any],
    known: dict[str, tuple[str, str]],
    figures: list[dict[str, Any]],
    title: str = "model",
) -> None:
    columns = {key: x for key, x in known.items() if any(key in found for found in figures)}
    headings = [heading.format(k=report["k"]) + ">" for heading, _ in columns.values()]
    rows = (
        [Text(f"{marker} {result['model']}", f"color({colour})")]
        + [
            "" if found.get(x) is None else format(found[x], spec)
            for x, (_, spec) in columns.items()
        ]
        for result, found, (marker, colour) in zip(report["results"], figures, cycle(_CURVES))
    )
    print()
    print_table([title, *headings], rows)


def _print_curves(timelines: list[list[dict[str, Any]]]) -> None:
    """Coloured lines on a terminal; elsewhere each model has its marker."""
    from plotext import figure, marker

    out = console()
    in_colour = out.color_system is not None and not (out.no_color or out.options.ascii_only)
    figure.clear()
    figure.theme("simple")
    figure.axes(not out.options.ascii_only)
    figure.plot_size(min(out.width, _CHART_WIDTH), _CHART_HEIGHT)
    quarters = [0, 25, 50, 75, 100]
    figure.ruler("x").lim(0, 100).ticks(quarters, [f"{share}%" for share in quarters])
    figure.ruler("y").lim(0, None)
    # The first model is drawn last, on top.
    for timeline, (symbol, colour) in reversed(list(zip(timelines, cycle(_CURVES)))):
        shares = [100 * (part + 0.5) / len(timeline) for part in range(len(timeline))]
        points = marker("braille" if in_colour else symbol, colour)
        curve = figure.signal(shares, [part["ndcg"] for part in timeline], marker=points)
        figure.draw(curve.lines(in_colour))
    out.print(Text.from_ansi(figure.build().string()), soft_wrap=True)
