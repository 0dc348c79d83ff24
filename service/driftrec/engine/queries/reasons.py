"""Why each item is on a list, found by asking the model about one past item at a time."""

from typing import Any

import numpy as np

from driftrec.engine.facts.facts import Facts
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.kernels.arrays import Array
from driftrec.kernels.histories import latest_positive
from driftrec.models.base import NEXT_ITEMS, TOGETHER

_CAUSES_TRIED, _CAUSES_GIVEN = 20, 3
_TREND_SHARE = 0.25  # a trending item is put down to history only above this share of the top pull


def reasons_for(
    facts: Facts, learner: Learner, selection: Selection, items: Array
) -> dict[int, dict[str, Any]]:
    """The reason for each of the items, by slot."""
    slots: list[int] = items.tolist()
    if not slots:
        return {}
    causes = _recent_items(facts, learner, selection)
    pulls = np.array([_pull(learner, selection, cause, items) for cause in causes])
    trending = _scores(learner, selection, len(slots), trending=True)
    is_personal = bool(pulls.any())
    reasons: dict[int, dict[str, Any]] = {}
    for place, slot in enumerate(slots):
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


def _pull(learner: Learner, selection: Selection, cause: int, items: Array) -> list[float]:
    """How much more like the cause each item is than it is like nothing."""
    alone = Selection(-1, np.array([cause], np.int32), items, NONE, True, TOGETHER, selection.now)
    lifted = _scores(learner, alone, len(items))
    plain = _scores(learner, alone._replace(request_history=NONE), len(items))
    return [lifted.get(item, 0.0) - plain.get(item, 0.0) for item in items.tolist()]
