"""The service's measure of itself: the NDCG of live events, ranked before they are learned."""

import math
import random
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftrec.engine.kernels.steps import UNSCORED, Trial
from driftrec.engine.kernels.world import Source
from driftrec.engine.learner import Learner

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


class LiveNdcg:
    """It only reads the model, and its figures belong to one process and are not stored."""

    def __init__(self) -> None:
        self._points: deque[_Point] = deque(maxlen=_POINTS)
        self._ranks = np.zeros(1, np.int32)
        self._cost = 1e-4  # seconds a sample, smoothed
        self._budget, self._refilled = _BURST_SECONDS, time.monotonic()

    def choose(self, start: int, stop: int) -> list[int]:
        """As many random positions as the time budget pays for."""
        now = time.monotonic()
        earned = (now - self._refilled) * _TIME_SHARE
        self._budget = min(max(_BURST_SECONDS, self._cost), self._budget + earned)
        self._refilled = now
        count = min(stop - start, int(self._budget / self._cost))
        return sorted(random.sample(range(start, stop), count)) if count > 0 else []

    def judge(self, learner: Learner, source: Source, position: int) -> None:
        began, gains = time.monotonic(), []
        trial = Trial(self._ranks, learn=False, now=time.time())
        for trending in (False, True):
            rank = learner.rank(source, position, trial, trending)
            gains.append(1 / math.log2(rank + 1) if rank > 0 else 0.0)
        if rank != UNSCORED:
            point = self._open_point(trial.now)
            point.scored += 1
            point.model += gains[0]
            point.trending += gains[1]
        spent = min(time.monotonic() - began, 10 * self._cost)  # a stall is no price of ours
        self._budget -= spent
        self._cost += 0.1 * (spent - self._cost)

    def _open_point(self, now: float) -> _Point:
        last = self._points[-1] if self._points else None
        if not last or (last.scored >= _POINT_EVENTS and now >= last.start + _POINT_SECONDS):
            self._points.append(_Point(now))
        return self._points[-1]

    def figures(self) -> dict[str, Any]:
        recent = list(self._points)[-_ROLLING_POINTS:]
        scored = sum(point.scored for point in recent)
        return {
            "online_ndcg": sum(point.model for point in recent) / scored if scored else None,
            "trending_ndcg": sum(point.trending for point in recent) / scored if scored else None,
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
