"""Memory that the workers of one port share: what each has acknowledged, and its request counts.

A worker writes only its own cells, so nothing is locked.
"""

import ctypes
from bisect import bisect_left
from multiprocessing.sharedctypes import RawArray
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A request counts under the first word of its path, if that is listed: labels stay bounded.
ROUTES = (
    *("recommend", "similar", "trending", "events", "merge", "items", "users"),
    *("models", "experiments", "tokens", "settings", "replay", "export", "snapshot", "other"),
)
STATUS_CLASSES = ("2xx", "3xx", "4xx", "5xx")
LATENCY_BOUNDS = tuple(
    round(step * 10.0**power, 6) for power in range(-5, 1) for step in (2.5, 5, 10)
)

_BUCKETS = len(LATENCY_BOUNDS) + 1
_WIDTH = _BUCKETS + len(STATUS_CLASSES) + 1  # of a route's row, which ends with the total time


class Traffic(NamedTuple):
    """Counts since the start, with a row for each route."""

    latencies: NDArray[np.float64]
    statuses: NDArray[np.float64]
    seconds: NDArray[np.float64]


def shared_memory(workers: int) -> Any:
    return RawArray(ctypes.c_double, workers * (1 + len(ROUTES) * _WIDTH))


class SharedCounters:
    def __init__(self, memory: Any, worker: int, workers: int) -> None:
        cells = np.frombuffer(memory)
        self._worker = worker
        self._acknowledged = cells[:workers].data  # a memoryview is quicker for one cell
        self._traffic = cells[workers:].reshape(workers, len(ROUTES), _WIDTH)
        self._rows: dict[str, Any] = {
            route: row.data for route, row in zip(ROUTES, self._traffic[worker], strict=True)
        }

    def acknowledge(self, sequence: int) -> None:
        self._acknowledged[self._worker] = sequence

    def acknowledged(self) -> int:
        """The last entry that any worker has told a client about."""
        return int(max(self._acknowledged))

    def forget_beyond(self, sequence: int) -> None:
        """After a fork, an entry that this worker acknowledged may be gone."""
        self.acknowledge(min(int(self._acknowledged[self._worker]), sequence))

    def count(self, route: str, status: int, seconds: float) -> None:
        row = self._rows.get(route) or self._rows["other"]
        row[bisect_left(LATENCY_BOUNDS, seconds)] += 1
        row[_BUCKETS + status // 100 - 2] += 1
        row[-1] += seconds

    def traffic(self) -> Traffic:
        total = self._traffic.sum(axis=0)
        return Traffic(total[:, :_BUCKETS], total[:, _BUCKETS:-1], total[:, -1])
