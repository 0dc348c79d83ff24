"""The service's measure of itself: the NDCG of live events, ranked before they are learned.

It only reads the models, and its figures belong to one process and are not stored.
"""

import math
import random
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftrec import host_clock
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.learning import UNSCORED, Plan
from driftrec.kernels.arrays import Array

_TIME_SHARE = 0.03  # of the clock on the wall; a quiet service can afford every event
_BURST_SECONDS = 0.003
_POINT_EVENTS, _POINT_SECONDS = 200, 2.0  # a point of the curve holds at least these
_POINTS, _ROLLING_POINTS = 360, 10


@dataclass
class _Point:
    start: float
    scored: int = 0
    model: float = 0.0
    trending: float = 0.0


class Curve:
    """One model's gains over time, beside those of trending."""

    def __init__(self) -> None:
        self._points: deque[_Point] = deque(maxlen=_POINTS)

    def add(self, now: float, model: float, trending: float) -> None:
        last = self._points[-1] if self._points else None
        if not last or (last.scored >= _POINT_EVENTS and now >= last.start + _POINT_SECONDS):
            self._points.append(last := _Point(now))
        last.scored += 1
        last.model += model
        last.trending += trending

    def rolling(self) -> tuple[float, float] | tuple[None, None]:
        recent = list(self._points)[-_ROLLING_POINTS:]
        if not (scored := sum(point.scored for point in recent)):
            return None, None
        model, trending = sum(p.model for p in recent), sum(p.trending for p in recent)
        return model / scored, trending / scored

    def figures(self) -> dict[str, Any]:
        model, trending = self.rolling()
        return {
            "online_ndcg": model,
            "trending_ndcg": trending,
            "online_timeline": [
                {
                    "start": point.start,
                    "scored": point.scored,
                    "ndcg": point.model / point.scored,
                    "trending_ndcg": point.trending / point.scored,
                }
                for point in self._points
            ],
        }


class Sampler:
    """Picks the events to judge, within one budget of time for all models."""

    def __init__(self) -> None:
        self._ranks = np.zeros(1, np.int32)
        self._cost = 1e-4  # seconds a sample, smoothed
        self._budget, self._refilled = _BURST_SECONDS, time.monotonic()

    def choose(self, events: int) -> list[int]:
        """As many random indices of a batch as the budget pays for."""
        now = time.monotonic()
        earned = (now - self._refilled) * _TIME_SHARE
        self._budget = min(max(_BURST_SECONDS, self._cost), self._budget + earned)
        self._refilled = now
        count = min(events, int(self._budget / self._cost))
        return sorted(random.sample(range(events), count)) if count > 0 else []

    def judge(
        self, models: Iterable[tuple[Learner | None, Curve]], position: Array, user: Array
    ) -> None:
        began, plan = time.monotonic(), Plan(self._ranks, learn=False, now=host_clock.now())
        for learner, curve in models:
            if learner is None:
                continue
            gains = []
            for trending in (False, True):
                learner.rank(position, user, plan, trending)
                rank = int(self._ranks[0])
                gains.append(1 / math.log2(rank + 1) if rank > 0 else 0.0)
            if rank != UNSCORED:
                curve.add(plan.now, *gains)
        spent = min(time.monotonic() - began, 10 * self._cost)  # a stall is no price of ours
        self._budget -= spent
        self._cost += 0.1 * (spent - self._cost)
