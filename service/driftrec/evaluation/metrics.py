"""Figures from ranks. A rank starts at 1, and 0 is a miss."""

from typing import Any

import numpy as np

from driftrec.evaluation.options import Period
from driftrec.kernels.arrays import Array
from driftrec.models.base import DAY

_TIMELINE_POINTS = 50
_LARGEST_VALUE = 1e150  # its square is finite


def mean(values: Array) -> float:
    return float(values.mean()) if len(values) else 0.0


def _cut(ranks: Array, k: float) -> Array:
    return np.where((ranks > 0) & (ranks <= k), ranks, np.inf)


def gains(ranks: Array, k: float = np.inf) -> Array:
    return np.asarray(1 / np.log2(_cut(ranks, k) + 1))


def top_k_figures(ranks: Array, k: int) -> dict[str, float]:
    """Means over events, each of which has one relevant item."""
    places = _cut(ranks, k)
    recall = mean(places <= k)
    ndcg = mean(gains(ranks, k))
    return {"ndcg": ndcg, "recall": recall, "precision": recall / k, "mrr": mean(1 / places)}


def full_rank_figures(ranks: Array, choices: Array) -> dict[str, float]:
    """An item that could not be listed counts as the last."""
    percentiles = np.where(ranks > 0, (ranks - 1) / np.maximum(choices - 1, 1), 1.0)
    return {
        "auc": mean(1 - percentiles),
        "mpr": mean(percentiles),
        "full_ndcg": mean(gains(ranks)),
        "unranked": int(np.count_nonzero(ranks == 0)),
    }


def rmse(predictions: Array, values: Array) -> float | None:
    errors = np.clip(predictions - values, -_LARGEST_VALUE, _LARGEST_VALUE)
    return float(np.sqrt(mean(errors**2 / len(errors)) * len(errors))) if len(errors) else None


def _ideal_gains(owners: Array, relevance: Array, k: float) -> Array:
    """Each event's gain if every user's list were in order of relevance."""
    order = np.lexsort((-relevance, owners))
    places = np.empty(len(order), np.int64)
    places[order] = 1 + np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    return gains(places, k)


def per_user_figures(
    users: Array, ranks: Array, values: Array, choices: Array | None, k: int
) -> dict[str, Any]:
    """Means over users, each with one list in which all of their distinct test items are sought."""
    _, owners, sought = np.unique(users, return_inverse=True, return_counts=True)

    def by_user(weights: Array) -> Array:
        return np.bincount(owners, weights, len(sought))

    def ndcg(relevance: Array, cutoff: float) -> float:
        ideal = by_user(relevance * _ideal_gains(owners, relevance, cutoff))
        return mean(by_user(relevance * gains(ranks, cutoff)) / np.where(ideal > 0, ideal, 1))

    hits, alike = by_user(_cut(ranks, k) <= k), np.ones(len(ranks))
    figures = {
        "users": len(sought),
        "ndcg": ndcg(alike, k),
        "recall": mean(hits / sought),
        "precision": mean(hits / k),
    }
    if np.isfinite(values).any():
        figures["graded_ndcg"] = ndcg(np.clip(np.nan_to_num(values), 0, _LARGEST_VALUE), k)
    if choices is not None:
        listed = by_user(ranks > 0)
        others = by_user(choices) / sought - listed
        inversions = by_user(ranks) - listed * (listed + 1) / 2  # equation 3.10
        auc = (listed - inversions / np.maximum(others, 1)) / sought
        figures |= {"auc": mean(auc), "full_ndcg": ndcg(alike, np.inf)}
    return figures


def difference(users: Array, gaps: Array) -> dict[str, float | None]:
    """The mean of paired gaps with its 95% interval. A user's events are not independent, so
    the standard error treats each user as one draw."""
    from scipy.special import stdtrit  # slow to import, and most replays have one model

    centre, count = mean(gaps), np.count_nonzero(np.bincount(users))
    if count < 2:
        return {"ndcg": centre, "low": None, "high": None}
    squares = np.sum(np.bincount(users, gaps - centre) ** 2) * count / (count - 1)
    margin = float(stdtrit(count - 1, 0.975) * np.sqrt(squares) / len(gaps))
    return {"ndcg": centre, "low": centre - margin, "high": centre + margin}


def timeline(times: Array, scores: Array, period: Period) -> list[dict[str, float]]:
    """The mean gain in each period that has events, and up to its end. Days are UTC's."""
    if not len(times):
        return []
    if period == "auto":
        firsts = np.unique(np.arange(_TIMELINE_POINTS) * len(times) // _TIMELINE_POINTS)
        starts = times[firsts]
    else:
        midnight, length = times[0] // DAY * DAY, DAY * (7 if period == "week" else 1)
        numbers, firsts = np.unique((times - midnight) // length, return_index=True)
        starts = midnight + numbers * length
    counts, sums = np.diff(firsts, append=len(times)), np.add.reduceat(scores, firsts)
    columns = (starts, counts, sums / counts, np.cumsum(sums) / np.cumsum(counts))
    return [
        {"start": start, "scored": scored, "ndcg": ndcg, "cumulative": cumulative}
        for start, scored, ndcg, cumulative in zip(*(c.tolist() for c in columns), strict=True)
    ]
