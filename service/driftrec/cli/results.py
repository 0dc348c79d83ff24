"""A replay's report as a table and a chart."""

from itertools import cycle
from typing import Any

from rich.text import Text

from driftrec.cli.terminal import console, count, print_table

# Result key -> heading and format. A column shows where any model has its key.
_COLUMNS = {
    "ndcg": ("NDCG@{k}", ".4f"),
    "recall": ("recall", ".4f"),
    "mrr": ("MRR", ".4f"),
    "rmse": ("RMSE", ".4f"),
    "scored": ("scored", ","),
    "events_per_second": ("events/s", ",.0f"),
}
_CURVES = (("*", 6), ("o", 3), ("x", 5), ("+", 2), ("#", 4), ("@", 1))  # marker, ANSI colour
_CHART_WIDTH, _CHART_HEIGHT = 100, 18


def print_report(report: dict[str, Any]) -> None:
    log, results = report["log"], report["results"]
    sizes = ", ".join(count(log[f"{noun}s"], noun) for noun in ("event", "user", "item"))
    print(f"{sizes}; {report['protocol']} protocol\n")

    columns = {key: x for key, x in _COLUMNS.items() if any(key in result for result in results)}
    headings = [heading.format(k=report["k"]) + ">" for heading, _ in columns.values()]
    rows = (
        [Text(f"{marker} {result['model']}", f"color({colour})")]
        + [format(result[key], spec) if key in result else "" for key, (_, spec) in columns.items()]
        for result, (marker, colour) in zip(results, cycle(_CURVES))
    )
    print_table(["model", *headings], rows)
    if any(len(result["timeline"]) > 1 for result in results):
        print(f"\nNDCG@{report['k']} through the log")
        _print_curves([result["timeline"] for result in results])


def _print_curves(timelines: list[list[dict[str, Any]]]) -> None:
    """Coloured lines on a terminal; elsewhere each model has its marker."""
    from plotext import figure, marker

    out = console()
    in_colour = out.color_system is not None and not out.no_color
    figure.clear()
    figure.theme("simple")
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
