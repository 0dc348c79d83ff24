"""Reports as image files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from driftrec.models.base import DAY

Figures = dict[str, Any]
Line = tuple[Sequence[Any], Sequence[float]]
FORMATS = (".png", ".svg", ".pdf")
_COLUMNS, _PANEL_INCHES, _DOTS_AN_INCH = 3, (4.0, 2.9), 72
_MOST_TICKS = 8
_TITLES = {
    "ndcg": "NDCG",
    "cumulative": "Cumulative NDCG",
    "score_variance": "Variance of a user's scores",
    "mean_gradient": "Mean gradient size",
    "mean_score": "Mean size of a trained score",
}


class Panel(NamedTuple):
    title: str
    x_label: str
    lines: dict[str, Line]  # by label, which may be empty
    style: str = "-"  # matplotlib's format string
    log_x: bool = False
    log_y: bool = False


def save(panels: Sequence[Panel], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter

    columns, rows = min(_COLUMNS, len(panels)), -(-len(panels) // _COLUMNS)
    size = (_PANEL_INCHES[0] * max(columns, 1.5), _PANEL_INCHES[1] * max(rows, 1.2))
    figure = Figure(size, layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        for label, (xs, ys) in panel.lines.items():
            axes.plot(xs, ys, panel.style, label=label, markersize=4, linewidth=1.3)
        axes.set(title=panel.title, xlabel=panel.x_label)
        axes.grid(alpha=0.3)
        if panel.log_x:
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
            if len(ticks := {x for xs, _ in panel.lines.values() for x in xs}) <= _MOST_TICKS:
                axes.set_xticks(list(ticks), [f"{x:g}" for x in ticks])
        if panel.log_y and any(y > 0 for _, ys in panel.lines.values() for y in ys):
            axes.set_yscale("log")
        if any(panel.lines):
            axes.legend(fontsize="small").set_in_layout(False)  # a long SPEC must not crush it
    figure.savefig(path, dpi=_DOTS_AN_INCH)


def _days(times: Sequence[float]) -> list[float]:
    return [(time - times[0]) / DAY for time in times]


def shape_panels(shape: Figures) -> list[Panel]:
    """Figures 4.1 to 4.3."""
    days, sides = _days(shape["days"]["start"]), ("users", "items")
    growth: dict[str, Line] = {side: (days, shape["days"][side]) for side in sides}
    degrees: dict[str, Line] = {x: (shape[x]["pairs"], shape[x]["counts"]) for x in sides}
    return [
        Panel("Seen so far", "day", growth),
        Panel("How many have so many pairs", "pairs", degrees, ".", log_x=True, log_y=True),
        Panel("Events a day", "day", {"": (days, shape["days"]["events"])}),
    ]


def curve_panel(results: dict[str, Figures], figure: str) -> Panel:
    """One figure of the timeline or of the diagnostics, for results by label."""
    is_accuracy = figure in ("ndcg", "cumulative")
    lines: dict[str, Line] = {}
    for label, result in results.items():
        timeline = (result if is_accuracy else result["diagnostics"])["timeline"]
        if points := [point for point in timeline if figure in point]:
            times = [point["start" if is_accuracy else "time"] for point in points]
            origin = result["timeline"][0]["start"] if result["timeline"] else times[0]
            lines[label] = (_days([origin, *times])[1:], [point[figure] for point in points])
    return Panel(_TITLES[figure], "day", lines, log_y=not is_accuracy)


def histogram_panel(results: dict[str, Figures]) -> Panel:
    lines: dict[str, Line] = {}
    for label, result in results.items():
        edges, counts = (
            np.array(result["diagnostics"]["histogram"][x]) for x in ("edges", "counts")
        )
        middles, density = (edges[1:] + edges[:-1]) / 2, counts / max(1, counts.sum())
        lines[label] = (middles.tolist(), (density / np.diff(edges)).tolist())
    lines["normal"] = (middles.tolist(), (np.exp(-(middles**2) / 2) / np.sqrt(2 * np.pi)).tolist())
    return Panel("Density of scores at the end", "standard deviations", lines)


def trial_panels(trials: list[Figures], metric: str, is_grid: bool) -> list[Panel]:
    """The metric against each parameter. A grid has a line for each setting of the others."""
    panels = []
    for name in trials[0]["params"]:
        groups: dict[str, list[tuple[Any, float]]] = {}
        for trial in trials:
            others = (f"{key}={x}" for key, x in trial["params"].items() if key != name and is_grid)
            groups.setdefault(",".join(others), []).append((trial["params"][name], trial[metric]))
        lines: dict[str, Line] = {
            label: ([x for x, _ in sorted(points)], [y for _, y in sorted(points)])
            for label, points in groups.items()
        }
        values = [trial["params"][name] for trial in trials]
        is_wide = not isinstance(values[0], str) and 0 < 10 * min(values) <= max(values)
        panels.append(Panel(metric.upper(), name, lines, "o-" if is_grid else "o", is_wide))
    return panels


def plot_report(report: Figures, folder: Path) -> None:
    """Draw a replay's report that has diagnostics."""
    results = {result["model"]: result for result in report["results"]}
    curves = {figure: curve_panel(results, figure) for figure in _TITLES}
    save(shape_panels(report["log"]["shape"]), folder / "log.png")
    save([curves.pop("ndcg"), curves.pop("cumulative")], folder / "accuracy.png")
    save([*curves.values(), histogram_panel(results)], folder / "scores.png")
