"""Looks at the lists and scores that a model gives to a bounded sample of a log's users."""

from typing import Any

import numpy as np

from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.evaluation.dataset import Dataset
from driftrec.evaluation.metrics import mean
from driftrec.evaluation.passes import PAUSES
from driftrec.kernels.arrays import Array
from driftrec.kernels.ranking import Scorer
from driftrec.models.base import NEXT_ITEMS
from driftrec.models.batch.factors import UNFITTED

_LISTS = 1000
_LIST_LENGTH = 10
_POPULAR_SHARE = 0.01  # of the catalogue
_SCORES_A_LIST = 2000
_BINS = 60


def _prepared_scores(scorer: Scorer, items: Array) -> Array:
    slots = scorer.slots[items]
    bases = np.where(slots, scorer.bases[slots - 1], scorer.priors[items] * scorer.prior_weight)
    return np.asarray(bases + scorer.vectors[items] @ scorer.query_vector[0], np.float64)


class Sampler:
    """At each pause it asks for the lists of some users who had events since the last one."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._since = dataset, dataset.start
        self._random = np.random.default_rng(dataset.options.seed)
        self._lists: list[Array] = []
        self._points: list[dict[str, float]] = []
        self._scores: list[Array] = []  # of the latest pause

    def __call__(self, learner: Learner, position: int) -> None:
        dataset = self._dataset
        recent = self._since + np.flatnonzero(dataset.tested[self._since : position])
        share = (position - self._since) / max(1, len(dataset) - dataset.start)
        count = min(len(recent), max(_LISTS // PAUSES, round(_LISTS * share)))
        users = dataset.users[self._random.choice(recent, count, replace=False)]
        self._since, scores = position, []
        known = np.flatnonzero(learner.common.takers) if dataset.options.diagnostics else NONE
        known = known[learner.model.scorer.priors[known] != np.float32(UNFITTED)]
        some_items = known[:: 1 + len(known) // _SCORES_A_LIST]
        for user in users.tolist():
            if self._take_list(learner, user) and len(some_items):
                scores.append(_prepared_scores(learner.model.scorer, some_items))
        if scores:
            self._note(learner, position, scores)

    def _take_list(self, learner: Learner, user: int) -> bool:
        """Returns whether the list was the model's own."""
        options = self._dataset.options
        selection = Selection(user, NONE, NONE, NONE, options.include_seen, NEXT_ITEMS, 0.0)
        ask = learner.best if options.protocol == "live" else learner.answer
        items, _, is_own = ask(selection, _LIST_LENGTH)
        if len(items):
            self._lists.append(items)
        return is_own

    def _note(self, learner: Learner, position: int, scores: list[Array]) -> None:
        point = {
            "time": float(self._dataset.inputs.times[position - 1]),
            "score_variance": mean(np.var(scores, axis=1)),
        }
        if descent := getattr(learner.model, "descent", None):
            point |= descent.take_tally()
        self._points.append(point)
        self._scores = scores

    def variety(self) -> dict[str, float]:
        dataset, listed = self._dataset, np.concatenate([NONE, *self._lists])
        catalogue = len(dataset.log.item_ids)
        counts = np.bincount(dataset.inputs.items[dataset.learned], minlength=catalogue)
        most = max(_LIST_LENGTH, round(_POPULAR_SHARE * catalogue))
        return {
            "lists": len(self._lists),
            "coverage": len(np.unique(listed)) / max(1, catalogue),
            "popular_share": mean(np.isin(listed, np.argsort(-counts, kind="stable")[:most])),
        }

    def diagnostics(self) -> dict[str, Any]:
        scores = np.ravel(self._scores)
        centre, deviation = mean(scores), float(np.sqrt(mean((scores - mean(scores)) ** 2)))
        standard = np.clip((scores - centre) / (deviation or 1), -5, 5)
        counts, edges = np.histogram(standard, _BINS, (-5, 5))
        histogram = {"edges": edges.tolist(), "counts": counts.tolist()}
        return {
            "timeline": self._points,
            "histogram": {"mean": centre, "deviation": deviation, **histogram},
        }
