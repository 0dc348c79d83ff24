"""Takes one model through a dataset: ranking, learning and refitting, each in its turn."""

import time
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from driftrec.engine.learners.learner import LEARN_ONLY, Learner
from driftrec.engine.loops.learning import UNSCORED, Plan
from driftrec.evaluation.dataset import Dataset
from driftrec.kernels.arrays import Array, finish
from driftrec.models import Spec
from driftrec.models.batch.schedule import BatchParams, refit_positions

Progress = Callable[[str, int, int], None]  # the model, events done, events in all
Watcher = Callable[[Learner, int], None]  # looks at the model after this many events, untimed
PAUSES = 50  # for the watcher, in the test part
_LEAST_STRETCH = 100  # events between two pauses
_EVENTS_A_REPORT = 20_000
_WARM_UP_EVENTS = 50
_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


class Pass(NamedTuple):
    """What a model made of each event."""

    ranks: Array  # beyond k only with `full_rank`
    choices: Array  # the number of eligible items; empty without `full_rank`
    predictions: Array  # empty unless the model predicts ratings and the log has some
    seconds: float


def new_learner(spec: Spec, dataset: Dataset) -> Learner:
    learner = Learner(spec, dataset.inputs, dataset.options.seed)
    finish(learner.reserve(len(dataset.log.user_ids), len(dataset.log.item_ids)))
    if dataset.log.described and spec.model.reads_content:
        finish(learner.reserve_content())
    return learner


def fit(learner: Learner, dataset: Dataset, stop: int) -> None:
    spec = learner.spec
    if spec.model.fit and len((batch := dataset.batch(stop, spec.model.rates)).users):
        # On such thin matrices BLAS's threads mostly spin, and beside a busy core they stall.
        with _thread_pools().limit(limits=1, user_api="blas"):
            learner.model = spec.model.fit(learner.model, spec.params, batch)


def run_events(learner: Learner, dataset: Dataset, start: int, stop: int, plan: Plan) -> None:
    finish(learner.run(np.arange(start, stop, dtype=np.int32), dataset.users[start:stop], plan))


def _compile(spec: Spec, dataset: Dataset, plan: Plan) -> None:
    learner = new_learner(spec, dataset)
    fit(learner, dataset, int(np.searchsorted(np.cumsum(dataset.learned), _WARM_UP_EVENTS)))
    run_events(learner, dataset, 0, 0, plan)


def _refits(spec: Spec, dataset: Dataset) -> Array:
    if dataset.options.is_offline:
        return np.array([dataset.start])
    if not isinstance(spec.params, BatchParams):
        return np.zeros(0, np.int64)
    refits = dataset.horizons[refit_positions(spec.params, dataset.inputs.times)]
    return refits[max(0, int(np.searchsorted(refits, dataset.start, "right")) - 1) :]


def _edges(dataset: Dataset) -> tuple[Array, Array]:
    """Where the loop must stop, and where among those the watcher looks."""
    start, end, horizons = dataset.start, len(dataset), dataset.horizons
    count = min(PAUSES, 1 + (end - start) // _LEAST_STRETCH)
    pauses = np.linspace(start, end, count + 1).astype(np.int64)[1:]
    edges = np.arange(0, end, _EVENTS_A_REPORT)
    if dataset.options.baskets and not dataset.options.is_offline:
        whole = np.append(horizons, end)  # no basket is cut
        tied = np.flatnonzero(whole != np.arange(end + 1))
        pauses = whole[pauses]
        edges = np.concatenate([whole[edges], whole[tied], whole[tied + 1]])
    return np.concatenate([edges, pauses, [start]]), pauses


def run_pass(
    spec: Spec, dataset: Dataset, progress: Progress | None = None, watcher: Watcher | None = None
) -> Pass:
    options, length, scorable = dataset.options, len(dataset), dataset.scorable
    plan = Plan(
        ranks=np.full(length, UNSCORED, np.int32),
        k=len(dataset.log.item_ids) if options.full_rank else options.k,
        include_seen=options.include_seen,
        fallback=options.protocol == "live",
        predictions=np.full(length if spec.model.rates and dataset.is_rated else 0, np.nan),
        choices=np.zeros(length if options.full_rank else 0, np.int32),
    )
    _compile(spec, dataset, plan)
    (edges, pauses), refits = _edges(dataset), _refits(spec, dataset)
    watched, refitted = set(pauses.tolist()), set(refits.tolist())
    learner, seconds, reported = new_learner(spec, dataset), 0.0, 0
    for start, stop in pairwise(np.union1d(edges, refits).tolist()):
        began = time.perf_counter()
        if start in refitted:
            fit(learner, dataset, start)
        is_tested = start >= dataset.start
        learns_at_once = not options.is_offline and dataset.horizons[stop - 1] == stop - 1
        if is_tested:
            stretch = plan._replace(ranks=plan.ranks[start:stop], learn=bool(learns_at_once))
            run_events(learner, dataset, start, stop, stretch)
        if not is_tested or not (learns_at_once or options.is_offline):
            run_events(learner, dataset, start, stop, LEARN_ONLY)
        seconds += time.perf_counter() - began
        if watcher and stop in watched:
            watcher(learner, stop)
        if progress and (stop in watched or stop >= reported + _EVENTS_A_REPORT):
            progress(str(spec), reported := stop, length)
    plan.ranks[~scorable] = UNSCORED
    return Pass(plan.ranks, plan.choices, plan.predictions, seconds)
