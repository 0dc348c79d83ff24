"""The experiments of Kelen, Online Recommendation Systems (2016), chapter 4, on any log."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from driftrec.evaluation import plots
from driftrec.evaluation.dataset import Dataset, dataset_of
from driftrec.evaluation.options import ReplayOptions
from driftrec.evaluation.passes import Progress, run_pass
from driftrec.evaluation.replay import Figures, figures_of
from driftrec.evaluation.sampler import Sampler
from driftrec.evaluation.shape import shape_of
from driftrec.evaluation.space import varied
from driftrec.evaluation.workers import judging
from driftrec.logfile.log import Log
from driftrec.models import parse_spec

_NDCG, _MSRE = "mf:objective=ndcg", "amf:objective=msre"
# Steps on negatives as MSRE's regulariser does. On a positive at 0, MSRE's step is 1.4 of its own.
_LINEAR = "amf:learning_rate=0.2,negatives=500"


class Comparison(NamedTuple):
    """Models side by side, with a panel for each figure."""

    models: dict[str, str]  # by label
    figures: Sequence[str] = ("cumulative",)


class Sweep(NamedTuple):
    model: str
    parameter: str
    values: Sequence[float]

    @property
    def models(self) -> dict[str, str]:
        changes = ({self.parameter: value} for value in self.values)
        return {str(spec := varied(self.model, change)): str(spec) for change in changes}


def experiments(events: int) -> dict[str, list[Comparison | Sweep]]:
    """By the name of their plot."""
    baselines = {"mf": "mf", "amf": "amf"}
    quick = f"{_NDCG},learning_rate=0.3"  # on a sparse log, 0.1 is slow to leave its start
    rescaled = {
        "ndcg": quick,
        "rescaled to 0.1": f"{quick},rescale_every=10000",
        "rescaled to 1": f"{quick},rescale_every=10000,rescale_norm=1",
    }
    refitted = {
        f"ials, {fits} fits": f"ials:factors=10,l2=10,refit_events={max(1, events // fits)}"
        for fits in (10, 50, 250)
    }
    return {
        "baselines": [  # figures 4.4 to 4.6, and 2.2
            Comparison(baselines, ["ndcg"]),
            *(Sweep(x, "learning_rate", (0.05, 0.11, 0.2, 0.35, 0.5)) for x in baselines),
            Comparison({"mf": "mf"} | refitted),
            *(Sweep(x, "negatives", (10, 30, 100, 300)) for x in baselines),
        ],
        "ndcg-parameters": [  # figures 4.7 and 4.9 to 4.11
            Sweep(_NDCG, "learning_rate", (0.003, 0.01, 0.03, 0.1, 0.3, 1)),
            Sweep(f"{_NDCG},negative_weight=1", "negatives", (1, 3, 10, 30)),
            Sweep(f"{_NDCG},negative_weight=0.1", "negatives", (1, 3, 10, 30)),
            Sweep(_NDCG, "negative_weight", (0.001, 0.01, 0.1, 1)),
            Sweep(f"{_NDCG},negatives=0,score_l2_on=all", "score_l2", (0.001, 0.01, 0.1, 1)),
            Comparison(
                {
                    "ndcg": _NDCG,
                    "recent sigma": f"{_NDCG},sigma_from=recent",
                    "quadratic Phi": f"{_NDCG},phi=quadratic",
                }
            ),
        ],
        "ndcg-fading": [  # figures 4.8 and 4.12 to 4.15
            Comparison(rescaled | {"mf": "mf"}, ["ndcg", "cumulative"]),
            Comparison(rescaled, ["score_variance", "mean_gradient", "mean_score"]),
        ],
        "msre": [  # figures 4.16 to 4.18
            Comparison(baselines | {"msre": _MSRE}, ["ndcg"]),
            Comparison({"amf": "amf", "msre": _MSRE}, ["histogram"]),
            Sweep(_MSRE, "learning_rate", (0.05, 0.1, 0.2, 0.4)),
            Sweep(_MSRE, "negatives", (30, 110, 500)),
            Sweep(_MSRE, "positive_weight", (2, 7, 20)),
            Sweep(_MSRE, "negative_weight", (0.001, 0.01, 0.1)),
        ],
        "msre-cause": [
            Comparison(
                {
                    "msre": _MSRE,
                    "no rank term on negatives": f"{_MSRE},negative_weight=0",
                    "nor saturation": f"{_LINEAR},positive_weight=1.4",
                    "mse, light negatives": "amf:negatives=500,negative_weight=0.01",
                    "amf": "amf",
                }
            ),
            Sweep(f"{_MSRE},negative_weight=0", "sigma", (0.003, 0.01, 0.03, 0.1, 0.3, 1, 10)),
            Sweep(_LINEAR, "positive_weight", (0.3, 0.7, 1.4, 3, 7)),
        ],
    }


def _replay(dataset: Dataset, text: str) -> Figures:
    spec, sampler = parse_spec(text), Sampler(dataset)
    figures = figures_of(spec, dataset, run_pass(spec, dataset, watcher=sampler))
    return figures | {"diagnostics": sampler.diagnostics()}


def _panels(experiment: Comparison | Sweep, by_spec: dict[str, Figures]) -> list[plots.Panel]:
    results = {label: by_spec[str(parse_spec(x))] for label, x in experiment.models.items()}
    if isinstance(experiment, Sweep):
        line = (experiment.values, [result["ndcg"] for result in results.values()])
        title = experiment.model.replace("objective=", "")
        return [plots.Panel(title, experiment.parameter, {"": line}, "o-", log_x=True)]
    return [
        plots.histogram_panel(results) if x == "histogram" else plots.curve_panel(results, x)
        for x in experiment.figures
    ]


def _specs(chapter: list[Comparison | Sweep]) -> list[str]:
    texts = (text for experiment in chapter for text in experiment.models.values())
    return list(dict.fromkeys(str(parse_spec(text)) for text in texts))


def rerun(
    log: Log, folder: Path, seed: int, jobs: int, progress: Progress | None = None
) -> dict[str, list[Figures]]:
    """Draw every plot into the folder, and give the results behind each."""
    dataset = dataset_of(log, ReplayOptions(protocol="strict", diagnostics=True, seed=seed))
    chapters, by_spec = experiments(len(dataset)), {}
    specs = _specs([experiment for chapter in chapters.values() for experiment in chapter])
    with judging(_replay, dataset, min(jobs, len(specs))) as replay_all:
        for done, result in enumerate(replay_all(specs), 1):
            by_spec[result["model"]] = result
            if progress:
                progress("Experiments", done, len(specs))
    plots.save(plots.shape_panels(shape_of(log)), folder / "log.png")
    for name, chapter in chapters.items():
        panels = [panel for experiment in chapter for panel in _panels(experiment, by_spec)]
        plots.save(panels, folder / f"{name}.png")
    return {name: [by_spec[x] for x in _specs(chapter)] for name, chapter in chapters.items()}
