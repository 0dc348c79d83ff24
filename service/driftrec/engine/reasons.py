"""Why each item is on a list, found by asking the model about one past item at a time."""

from typing import Any

import numpy as np

from driftrec.engine.facts import Facts
from driftrec.engine.kernels.lists import NONE, Question
from driftrec.engine.kernels.world import Source
from driftrec.engine.learner import Learner
from driftrec.kernels.arrays import Array
from driftrec.kernels.histories import latest_positive

_CAUSES_TRIED, _CAUSES_GIVEN = 20, 3
_TREND_SHARE = 0.25  # a trending item is put down to history only above this share of the top pull


def reasons_for(
    facts: Facts, learner: Learner, source: Source, question: Question, items: Array
) -> dict[int, dict[str, Any]]:
    """The reason for each of the items, by slot."""
    slots: list[int] = items.tolist()
    if not slots:
        return {}
    causes = _recent_items(facts, learner, question)
    pulls = np.array([_pull(learner, source, question, cause, items) for cause in causes])
    trending = _scores(learner, source, question, len(slots), trending=True)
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


def _recent_items(facts: Facts, learner: Learner, question: Question) -> list[int]:
    positions = latest_positive(learner.world.histories, question.user, 4 * _CAUSES_TRIED)
    recent = dict.fromkeys([*question.lent[::-1].tolist(), *facts.stream.items[positions].tolist()])
    return [item for item in recent if facts.catalogue.is_listable(item, question.now)][
        :_CAUSES_TRIED
    ]


def _scores(
    learner: Learner, source: Source, question: Question, n: int, trending: bool = False
) -> dict[int, float]:
    items, scores, _ = learner.answer(source, question._replace(as_stranger=True), n, trending)
    return dict(zip(items.tolist(), scores.tolist(), strict=True))


def _pull(
    learner: Learner, source: Source, question: Question, cause: int, items: Array
) -> list[float]:
    """How much more like the cause each item is than it is like nothing."""
    alone = Question(-1, np.array([cause], np.int32), items, NONE, True, True, question.now)
    lifted = _scores(learner, source, alone, len(items))
    plain = _scores(learner, source, alone._replace(lent=NONE), len(items))
    return [lifted.get(item, 0.0) - plain.get(item, 0.0) for item in items.tolist()]
