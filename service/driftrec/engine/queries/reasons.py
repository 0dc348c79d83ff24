"""Why each item is on a list: what it shares with a past item, or how far one lifts its score."""

from typing import Any

import numpy as np

from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.terms import source_of
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.kernels.arrays import Array
from driftrec.kernels.histories import latest_positive
from driftrec.models.base import NEXT_ITEMS, TOGETHER

Reason = dict[str, Any]

_CAUSES_TRIED, _CAUSES_GIVEN = 20, 3
_TREND_SHARE = 0.25  # a trending item is put down to history only above this share of the top pull
_TELLING_LIKENESS = 0.4  # in one field; less is given as a reason only where events give none


def reasons_for(
    facts: Facts, learner: Learner, selection: Selection, slots: list[int]
) -> list[Reason]:
    """A slot below zero is a candidate that the service does not know."""
    items = np.array([slot for slot in slots if slot >= 0], np.int32)
    causes = _recent_items(facts, learner, selection)
    learned = items[learner.common.takers[items] > 0]
    by_events = _by_events(facts, learner, selection, learned, causes) if len(learned) else {}
    reasons = []
    for slot in slots:
        least = _TELLING_LIKENESS if slot in by_events else 0.0
        shared = slot >= 0 and _by_content(facts, learner, slot, causes, least)
        reasons.append(shared or by_events.get(slot, {"kind": "new"}))
    return reasons


def _by_content(
    facts: Facts, learner: Learner, item: int, causes: list[int], least: float
) -> Reason | None:
    find, others = learner.spec.model.shared_term, [cause for cause in causes if cause != item]
    if not (find and learner.has_content and others and item in facts.catalogue.items):
        return None
    other, term, likeness = find(learner.model, item, others)
    if likeness <= least or not (source := source_of(term, facts.catalogue.described([item])[0])):
        return None
    return {"kind": "content", "items": [facts.items.names[other]], **source}


def _by_events(
    facts: Facts, learner: Learner, selection: Selection, items: Array, causes: list[int]
) -> dict[int, Reason]:
    pulls = _pulls(learner, items, causes, selection.now)
    trending = _scores(learner, selection, len(items), trending=True)
    is_personal = bool(pulls.any())
    reasons: dict[int, Reason] = {}
    for place, slot in enumerate(items.tolist()):
        pull = pulls[:, place] if is_personal else np.zeros(1)
        least = _TREND_SHARE * pulls.max(initial=0) if slot in trending else 0.0
        if pull.max() > least:
            strongest = np.argsort(-pull, kind="stable")[:_CAUSES_GIVEN]
            cited = [causes[index] for index in strongest if pull[index] > pull.max() / 2]
            reasons[slot] = {
                "kind": "history",
                "items": [facts.items.names[item] for item in cited],
            }
        else:
            reasons[slot] = {
                "kind": "profile" if is_personal and slot not in trending else "trending"
            }
    return reasons


def _recent_items(facts: Facts, learner: Learner, selection: Selection) -> list[int]:
    user = selection.user if selection.purpose == NEXT_ITEMS else -1
    positions = latest_positive(learner.common.histories, user, 4 * _CAUSES_TRIED)
    recent = dict.fromkeys(
        [*selection.request_history[::-1].tolist(), *learner.inputs.items[positions].tolist()]
    )
    return [item for item in recent if facts.catalogue.is_listable(item, selection.now)][
        :_CAUSES_TRIED
    ]


def _scores(
    learner: Learner, selection: Selection, n: int, trending: bool = False
) -> dict[int, float]:
    items, scores, _ = learner.answer(selection._replace(as_stranger=True), n, trending)
    return dict(zip(items.tolist(), scores.tolist(), strict=True))


def _pulls(learner: Learner, items: Array, causes: list[int], now: float) -> Array:
    """By cause and item: how much more like the cause the item is than it is like nothing."""

    def scores_after(history: Array) -> list[float]:
        alone = Selection(-1, history, items, NONE, True, TOGETHER, now)
        scores = _scores(learner, alone, len(items))
        return [scores.get(item, 0.0) for item in items.tolist()]

    plain = scores_after(NONE)
    return np.array([np.subtract(scores_after(np.array([x], np.int32)), plain) for x in causes])
