"""How the service is doing: recent rates for /stats, and totals for Prometheus."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from driftrec.runtime.counters import (
    LATENCY_BOUNDS,
    ROUTES,
    STATUS_CLASSES,
    SharedCounters,
    Traffic,
)
from driftrec.runtime.replica import Replica
from driftrec.schema.models import ModelStatus

_LATENCY_SECONDS = 60
_RATE_SECONDS = 5

# Each is the field of /stats with that name.
_GAUGES = {
    "events": "Events held",
    "users_in_memory": "Users that are not parked in the store",
    "users": "Users held",
    "items": "Items held",
    "online_ndcg": "Rolling NDCG of sampled live events, ranked before they were learned",
    "trending_ndcg": "What trending would have scored on the same events",
    "backlog": "Events waiting to be stored",
    "lag_entries": "Log entries that this replica has yet to learn",
    "lag_seconds": "How much newer the log's head is than this replica",
    "log_entries": "Entries in the log",
    "snapshot_age_seconds": "Age of the newest snapshot, or of the process if there is none",
    "snapshot_bytes": "Size of the newest snapshot",
}
_COUNTERS = {
    "events_followed": "Events read from the log since the start, duplicates included",
    "reloads": "Reloads after a fork or after falling behind the trim",
    "snapshot_failures": "Periodic snapshots that failed",
}
_EARNINGS = {  # gauges, since refunds and erasure lower them
    "lists": "Lists given",
    "clicks": "Items taken from lists",
    "purchases": "Purchases credited to lists",
    "revenue": "Money credited to lists, less refunds",
}
_MODEL_GAUGES: list[tuple[str, str, Callable[[ModelStatus], float | None]]] = [
    ("online_ndcg", "Rolling NDCG of each model", lambda model: model.online_ndcg),
    ("building", "1 while the model is being built", lambda model: model.state == "building"),
    ("failed", "1 if the model's last build failed", lambda model: model.error is not None),
]


class _Sample(NamedTuple):
    time: float
    events: int
    latencies: NDArray[np.float64]


class Monitor:
    def __init__(self, counters: SharedCounters, replica: Replica) -> None:
        self._counters = counters
        self._replica = replica
        self._started = time.monotonic()
        self._samples: deque[_Sample] = deque(maxlen=_LATENCY_SECONDS)

    async def run(self) -> None:
        while True:
            self._samples.append(self._sample())
            await asyncio.sleep(1)

    def recent(self) -> dict[str, Any]:
        now = self._sample()
        samples = self._samples or [now]
        lately = samples[-min(_RATE_SECONDS, len(samples))]
        seconds = max(now.time - lately.time, 1)
        latencies = zip(ROUTES, now.latencies - samples[0].latencies, strict=True)
        return {
            "uptime_seconds": now.time - self._started,
            "events_followed": now.events,
            "events_per_second": (now.events - lately.events) / seconds,
            "requests_per_second": float((now.latencies - lately.latencies).sum()) / seconds,
            "latency_ms": {route: _quantiles(row) for route, row in latencies if row.any()},
        }

    def prometheus_text(self, stats: Mapping[str, Any]) -> bytes:
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        if stats["snapshot_age_seconds"] is None:  # or no alert could tell that none is ever taken
            stats = {**stats, "snapshot_age_seconds": stats["uptime_seconds"]}
        registry.register(_Scrape(stats, self._counters.traffic()))
        return generate_latest(registry)

    def _sample(self) -> _Sample:
        latencies = self._counters.traffic().latencies
        return _Sample(time.monotonic(), self._replica.events_followed, latencies)


def _quantiles(buckets: NDArray[np.float64]) -> dict[str, float]:
    """Interpolated within a bucket, as Prometheus does."""
    edges = np.array([0, *LATENCY_BOUNDS, LATENCY_BOUNDS[-1]]) * 1000
    shares = np.concatenate([[0], buckets.cumsum() / buckets.sum()])
    found = {f"p{rank}": float(np.interp(rank / 100, shares, edges)) for rank in (50, 90, 99)}
    return {"requests": int(buckets.sum()), **found}


@dataclass(eq=False)
class _Scrape:
    stats: Mapping[str, Any]
    traffic: Traffic

    def collect(self) -> Iterator[Metric]:
        for table, kind in (_GAUGES, GaugeMetricFamily), (_COUNTERS, CounterMetricFamily):
            for name, meaning in table.items():
                if self.stats[name] is not None:
                    yield kind(f"driftrec_{name}", meaning, self.stats[name])
        following = self.stats["store_error"] is None
        yield GaugeMetricFamily(
            "driftrec_store_up", "1 while the log is followed and takes writes", following
        )

        for name, meaning, value_of in _MODEL_GAUGES:
            family = GaugeMetricFamily(f"driftrec_model_{name}", meaning, labels=["model"])
            for model in self.stats["models"]:
                if (value := value_of(model)) is not None:
                    family.add_metric([model.name], value)
            yield family

        for name, meaning in _EARNINGS.items():
            family = GaugeMetricFamily(f"driftrec_{name}", meaning, labels=["model", "placement"])
            for row in self.stats["earnings"].totals:
                family.add_metric([row.model, row.placement or ""], getattr(row, name))
            yield family

        requests = CounterMetricFamily(
            "driftrec_requests", "Requests answered", labels=["route", "status"]
        )
        durations = HistogramMetricFamily(
            "driftrec_request_seconds", "Time to answer a request", labels=["route"]
        )
        bounds = [*map(str, LATENCY_BOUNDS), "+Inf"]
        for route, latencies, statuses, seconds in zip(ROUTES, *self.traffic, strict=True):
            durations.add_metric(
                [route], list(zip(bounds, latencies.cumsum(), strict=True)), seconds
            )
            for status, count in zip(STATUS_CLASSES, statuses, strict=True):
                requests.add_metric([route, status], count)
        yield from (requests, durations)
