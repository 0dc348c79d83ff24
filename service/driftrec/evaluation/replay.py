"""Replays a log through models and reports how well each ranked it."""

import time
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from driftrec import __version__
from driftrec.engine.facts import spans, weights_by_type
from driftrec.engine.kernels.steps import UNSCORED, Trial
from driftrec.engine.kernels.world import Source, Stream
from driftrec.engine.learner import Learner
from driftrec.kernels.arrays import Array, finish
from driftrec.logfile.log import Log
from driftrec.models import DEFAULT_MODEL, Spec, parse_spec
from driftrec.records import DEFAULT_WEIGHTS

Progress = Callable[[str, int, int], None]  # the model, events done, events in all
_EVENTS_A_REPORT = 10_000
_TIMELINE_POINTS = 50


class ReplayOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    models: list[str] = Field([], max_length=32, description="SPECs; by default the usual four")
    k: int = Field(100, ge=1, le=1_000_000, description="A rank beyond this is a miss")
    protocol: Literal["live", "strict"] = "live"
    include_seen: bool = Field(False, description="Make seen items eligible, and score repeats")
    weights: dict[str, float] = Field(DEFAULT_WEIGHTS, description="Of each event type")
    seed: int = Field(0, ge=0, lt=2**63, description="Of every random draw")


def source_of(log: Log, options: ReplayOptions) -> Source:
    """The events that the protocol keeps. With no times, they are a second apart."""
    times = np.arange(len(log), dtype=np.float64) if log.times is None else log.times
    values = np.zeros(0) if log.values is None else log.values
    weights = weights_by_type(log.type_names, options.weights)
    kept = np.ones(len(log), np.bool_)
    if options.protocol == "strict":
        learned = np.flatnonzero(weights[log.types] > 0)
        pairs = log.users[learned].astype(np.int64) << 32 | log.items[learned]
        kept[learned] = False
        kept[learned[np.unique(pairs, return_index=True)[1]]] = True
    columns = (log.users, log.items, times, log.types, values)
    stream = Stream(*(column[kept[: len(column)]] for column in columns))
    return Source(stream, weights, np.zeros(len(log.item_ids)))


def rank_events(
    spec: Spec, log: Log, source: Source, options: ReplayOptions, progress: Progress | None = None
) -> tuple[Array, float]:
    """Each event's rank, and the seconds that the pass took."""
    ranks = np.full(len(source.stream.users), UNSCORED, np.int32)
    trial = Trial(ranks, options.k, options.include_seen, fallback=options.protocol == "live")
    learner = Learner(spec, options.seed)
    finish(learner.run(source, 0, 0, trial))  # compiles
    began = time.perf_counter()
    finish(learner.reserve(len(log.user_ids), len(log.item_ids)))
    for span in spans(len(ranks), _EVENTS_A_REPORT):
        finish(learner.run(source, span.start, span.stop, trial._replace(ranks=ranks[span])))
        if progress:
            progress(str(spec), span.stop, len(ranks))
    return ranks, time.perf_counter() - began


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else 0.0


def _result(spec: Spec, ranks: Array, seconds: float, times: Array, k: int) -> dict[str, Any]:
    scored = ranks != UNSCORED
    hits = np.where(ranks > 0, ranks, np.inf)[scored]
    gains = 1 / np.log2(hits + 1)
    parts = np.array_split(np.arange(len(gains)), _TIMELINE_POINTS)
    times = times[scored]
    return {
        "model": str(spec),
        "params": spec.params.model_dump(),
        "scored": len(gains),
        "ndcg": _mean(gains),
        "recall": _mean(gains > 0),
        "precision": _mean(gains > 0) / k,
        "mrr": _mean(1 / hits),
        "seconds": seconds,
        "events_per_second": len(ranks) / seconds,
        "timeline": [
            {"start": float(times[part[0]]), "scored": len(part), "ndcg": _mean(gains[part])}
            for part in parts
            if len(part)
        ],
    }


def replay_log(
    log: Log, options: ReplayOptions, progress: Progress | None = None
) -> dict[str, Any]:
    names = options.models or dict.fromkeys([DEFAULT_MODEL, "mf", "amf", "trending"])
    specs = [parse_spec(name) for name in names]
    source = source_of(log, options)
    results = []
    for spec in specs:
        ranks, seconds = rank_events(spec, log, source, options, progress)
        results.append(_result(spec, ranks, seconds, source.stream.times, options.k))
    return {
        "log": {"events": len(log), "users": len(log.user_ids), "items": len(log.item_ids)},
        **options.model_dump(exclude={"models"}),
        "version": __version__,
        "results": results,
    }
