"""Scores lists that are made ahead of a visit, as a home page's or an e-mail's are."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from driftrec.engine.learners.learner import LEARN_ONLY
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.errors import InputError
from driftrec.evaluation.dataset import Dataset, first_of_pairs
from driftrec.evaluation.metrics import gains, mean
from driftrec.evaluation.passes import fit, new_learner, run_events
from driftrec.kernels.arrays import Array
from driftrec.models import Spec
from driftrec.models.base import HOUR, NEXT_ITEMS

_CUTS, _LENGTH = 5, 10
_BREAK = HOUR  # between two visits, at least
_GAINS = gains(np.arange(1, _LENGTH + 1))


class Visit(NamedTuple):
    user: int
    items: Array


class Cut(NamedTuple):
    position: int
    visits: list[Visit]


def cuts_of(dataset: Dataset) -> list[Cut]:
    """Evenly through the test part. Each has the users who come back before the next one."""
    options, users, times = dataset.options, dataset.users, dataset.inputs.times
    if dataset.log.times is None or options.split == "random":
        raise InputError("next visits need a log with times, in order", field="next_visit")
    order = np.argsort(users, kind="stable")
    previous = np.full(len(dataset), -1)  # the position of the user's event before
    is_same = users[order[1:]] == users[order[:-1]]
    previous[order[1:][is_same]] = order[:-1][is_same]
    opens = (previous < 0) | (times - times[previous] >= _BREAK)
    opening = np.empty(len(dataset), np.int64)  # the position of the first event of each's visit
    opening[order] = order[np.maximum.accumulate(np.arange(len(order)) * opens[order])]
    sought = dataset.tested
    if not options.include_seen:
        sought = sought & first_of_pairs(users, dataset.inputs.items, dataset.weights != 0)

    def visits(start: int, stop: int) -> Iterator[Visit]:
        last_before = previous[opening]
        is_return = (
            (start <= opening) & (opening < stop) & (last_before >= 0) & (last_before < start)
        )
        rows = order[(sought & is_return)[order]]
        for visit in np.split(rows, 1 + np.flatnonzero(np.diff(users[rows]))) if len(rows) else ():
            yield Visit(int(users[visit[0]]), np.unique(dataset.inputs.items[visit]))

    edges = np.linspace(len(dataset) * (1 - options.test_share), len(dataset), _CUTS + 1)
    return [Cut(start, [*visits(start, stop)]) for start, stop in pairwise(map(int, edges))]


def next_visit_figures(spec: Spec, dataset: Dataset, cuts: list[Cut]) -> dict[str, float]:
    learner, learned, ndcgs = new_learner(spec, dataset), 0, []
    for position, visits in cuts:
        run_events(learner, dataset, learned, position, LEARN_ONLY)
        learned = position
        if not spec.model.online:
            fit(learner, dataset, position)
        for user, items in visits:
            selection = Selection(
                user, NONE, NONE, NONE, dataset.options.include_seen, NEXT_ITEMS, 0.0
            )
            listed, _, _ = learner.best(selection, _LENGTH)
            ndcgs.append(
                _GAINS[: len(listed)] @ np.isin(listed, items) / _GAINS[: len(items)].sum()
            )
    return {"visits": len(ndcgs), "ndcg": mean(np.array(ndcgs))}
