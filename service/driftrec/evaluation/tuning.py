"""Chooses parameters on the earlier part of a log, and reports on the later part."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from driftrec.errors import InputError
from driftrec.evaluation.dataset import Dataset, dataset_of
from driftrec.evaluation.options import ReplayOptions
from driftrec.evaluation.passes import Progress, run_pass
from driftrec.evaluation.replay import Figures, difference_of, figures_of
from driftrec.evaluation.space import MAX_TRIALS, grid_points, search_space, varied
from driftrec.evaluation.workers import judging
from driftrec.kernels.jit import core_count
from driftrec.logfile.log import Log
from driftrec.models import DEFAULT_MODEL, parse_spec

Losses = Callable[[Iterable[str]], Iterator[float]]
_SIGNS = {"ndcg": -1, "rmse": 1}  # turn a figure into a loss and back


class TuneOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str = DEFAULT_MODEL
    grid: list[str] = []
    search: list[str] = []
    trials: int = Field(40, ge=1, le=MAX_TRIALS)
    metric: Literal["ndcg", "rmse"] | None = None  # RMSE where the model and the log have one
    jobs: int = Field(default_factory=core_count, ge=1, le=1024)


def _loss(metric: str, dataset: Dataset, text: str) -> float:
    spec = parse_spec(text)
    figures = figures_of(spec, dataset, run_pass(spec, dataset))
    if not figures["scored"] or figures.get(metric) is None:
        raise InputError(f"the earlier part of the log gives {spec.name} no {metric.upper()}")
    return float(_SIGNS[metric] * figures[metric])


def _parts(log: Log, options: ReplayOptions) -> tuple[Dataset, Dataset]:
    """The earlier part alone, and the whole log with only the later part scored."""
    split = "time" if options.is_offline else "online"
    later = dataset_of(log, options.model_copy(update={"split": split}))
    return later.select(slice(later.start)).under(options), later


def _grid(options: TuneOptions, losses: Losses) -> Iterator[tuple[Figures, float]]:
    points = grid_points(options.model, options.grid)
    return zip(points, losses(str(varied(options.model, x)) for x in points), strict=True)


def _search(options: TuneOptions, losses: Losses, seed: int) -> Iterator[tuple[Figures, float]]:
    """In rounds of one trial a job, so that a run can be repeated."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space = search_space(options.model, options.search)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed % 2**32))
    for done in range(0, options.trials, options.jobs):
        trials = [study.ask(space) for _ in range(min(options.jobs, options.trials - done))]
        points = [{name: _short(x) for name, x in trial.params.items()} for trial in trials]
        found = losses(str(varied(options.model, point)) for point in points)
        for trial, point, loss in zip(trials, points, found, strict=True):
            study.tell(trial, loss)
            yield point, loss


def _short(value: Any) -> Any:
    return float(f"{value:.3g}") if isinstance(value, float) else value


def count_trials(options: TuneOptions) -> int:
    """Also refuses whatever is wrong with the options, which need not wait for the log."""
    if options.grid and options.search:
        raise InputError("give --grid or --search, not both")
    if options.grid:
        return len(grid_points(options.model, options.grid))
    search_space(options.model, options.search)
    return options.trials


def tune_log(
    log: Log, replay: ReplayOptions, options: TuneOptions, progress: Progress | None = None
) -> Figures:
    total, (earlier, later) = count_trials(options), _parts(log, replay)
    start = str(spec := parse_spec(options.model))
    metric = options.metric or ("rmse" if spec.model.rates and earlier.is_rated else "ndcg")
    judge, sign, trials = partial(_loss, metric), _SIGNS[metric], list[Figures]()
    # The starting point runs here first, which leaves its kernels compiled for the workers.
    best, least = start, (start_loss := judge(earlier, start))
    with judging(judge, earlier, min(options.jobs, total)) as losses:
        tried = _grid(options, losses) if options.grid else _search(options, losses, replay.seed)
        for point, loss in tried:
            text = str(varied(options.model, point))
            trials.append({"model": text, "params": point, metric: sign * loss})
            if loss < least:
                best, least = text, loss
            if progress:
                progress("Trials", len(trials), total)
    passes = {text: run_pass(parse_spec(text), later) for text in (start, best)}

    def summary(text: str, loss: float) -> Figures:
        figures = figures_of(parse_spec(text), later, passes[text])
        return {"model": text, "earlier": sign * loss, "later": figures.get(metric)}

    return {
        "metric": metric,
        "method": "grid" if options.grid else "search",
        "events": {"earlier": len(earlier), "later": len(later) - later.start},
        "trials": trials,
        "start": summary(start, start_loss),
        "best": summary(best, least),
        "difference": difference_of(later, passes[best], passes[start]),
    }
