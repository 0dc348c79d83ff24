"""Intervals and tests that stay valid however often people look at them, and whenever they stop.

Both mix a likelihood ratio over the possible effects, which makes it a martingale: by Ville's
inequality it ever reaches 1 / alpha with a chance of alpha at most.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from driftrec.kernels.arrays import Array

ALPHA, SPLIT_ALPHA = 0.05, 0.001
_USUAL_EFFECT = 0.2  # as a logarithm of a ratio; intervals are narrowest for lifts of about this


class Sample(NamedTuple):
    count_: int
    total: float
    squares: float

    @classmethod
    def of(cls, values: Array) -> "Sample":
        return cls(len(values), float(values.sum()), float((values * values).sum()))


def lift(control: Sample, arm: Sample, comparisons: int) -> dict[str, float | None]:
    """The arm's mean over the control's, less 1. All the intervals hold together at 95%."""
    total = control.total + arm.total
    if min(control.count_, arm.count_) < 1 or min(control.total, arm.total) < 0 or total == 0:
        return dict.fromkeys(["value", "low", "high"])
    usual = (control.squares + arm.squares) / total  # of a value that is not zero
    logs, variance = [], 0.0
    for count, summed, squares in control, arm:  # with two made-up users, for means near zero
        count, summed, squares = count + 2, summed + usual / 2, squares + usual**2 / 2
        logs.append(math.log(summed / count))
        variance += squares / summed**2 - 1 / count
    widening = 1 + variance / _USUAL_EFFECT**2
    evidence = math.log(widening * _USUAL_EFFECT**2 / variance) + 2 * math.log(comparisons / ALPHA)
    reach = min(math.sqrt(variance * widening * evidence), 30.0)
    low, high = (math.expm1(logs[1] - logs[0] + side * reach) for side in (-1, 1))
    if not control.total:
        return {"value": None, "low": low, "high": high}
    value = arm.total / arm.count_ / (control.total / control.count_) - 1
    return {"value": value, "low": min(low, value), "high": max(high, value)}


def is_uneven(counts: Sequence[int], weights: Sequence[float]) -> bool:
    """Whether so many users in each arm are too far from the shares asked for to be chance."""
    shares, strength = [weight / sum(weights) for weight in weights], 100.0
    odds = math.lgamma(strength) - math.lgamma(strength + sum(counts))
    for count, share in zip(counts, shares, strict=True):
        prior = strength * share
        odds += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    return odds > -math.log(SPLIT_ALPHA)
