"""Figures about a log itself (Kelen 2016, figures 4.1 to 4.3)."""

from typing import Any

import numpy as np

from driftrec.evaluation.metrics import mean
from driftrec.kernels.arrays import Array
from driftrec.logfile.log import Log
from driftrec.models.base import DAY


def tied_share(log: Log) -> float:
    """The share of events that have the time of another."""
    if log.times is None:
        return 0.0
    gaps = np.diff(log.times, prepend=-np.inf, append=np.inf)
    return mean((gaps[:-1] == 0) | (gaps[1:] == 0))


def _degrees(owners: Array) -> dict[str, list[int]]:
    pairs, counts = np.unique(np.bincount(owners), return_counts=True)
    return {"pairs": pairs.tolist(), "counts": counts.tolist()}


def shape_of(log: Log) -> dict[str, Any]:
    """Events, and users and items so far, by day; and how many have each number of pairs."""
    days = np.zeros(len(log)) if log.times is None else log.times // DAY
    numbers, events = np.unique(days, return_counts=True)
    lasts = np.cumsum(events) - 1
    pairs = np.unique(log.users.astype(np.int64) << 32 | log.items)
    return {
        "days": {
            "start": (numbers * DAY).tolist(),
            "events": events.tolist(),
            "users": (np.maximum.accumulate(log.users)[lasts] + 1).tolist(),
            "items": (np.maximum.accumulate(log.items)[lasts] + 1).tolist(),
        },
        "users": _degrees(pairs >> 32),
        "items": _degrees(pairs & 0xFFFFFFFF),
    }
