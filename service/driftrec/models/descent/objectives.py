"""Objectives. Each is the length of the step that raises a score: minus its loss's slope.

They differ in nothing else (Kelen 2016, section 3.4). The Gaussian ones take an item's rank to be
items x (1 - Phi(z)), where z is its score in standard units. A target is 1 for the event's item
and 0 for a negative.
"""

import math
from typing import NamedTuple, get_args

import numpy as np

from driftrec.kernels.jit import inlined
from driftrec.models.descent.params import Objective

MSE, LOGISTIC, BPR, NDCG, AUC, MSRE, RRE = range(len(get_args(Objective)))
_ROOT_6 = math.sqrt(6)  # gives the quadratic Phi a variance of 1


class Rule(NamedTuple):
    """How a score becomes a step. The defaults are plain squared error."""

    objective: int = MSE
    positive_weight: float = 1.0
    negative_weight: float = 1.0
    positive_score_l2: float = 0.0
    negative_score_l2: float = 0.0
    l2: float = 0.0
    is_quadratic: bool = False
    rre_power: float = 1.0


class Frame(NamedTuple):
    """What stays frozen during the steps of one event."""

    mean: float
    sigma: float
    items: int
    positives: int  # the user's items, the event's included
    anchor: float  # the score of the event's item


@inlined
def sigmoid(score: float) -> float:
    return 1 / (1 + math.exp(-score))


@inlined
def normal(z: float, is_quadratic: bool) -> tuple[float, float]:
    """1 - Phi(z) and phi(z), exactly or by equation 4.3."""
    if is_quadratic:
        rest = max(0.0, 1 - abs(z) / _ROOT_6)
        return (rest * rest / 2 if z > 0 else 1 - rest * rest / 2), rest / _ROOT_6
    return math.erfc(z * math.sqrt(0.5)) / 2, math.exp(-z * z / 2) * math.sqrt(0.5 / math.pi)


@inlined
def _ndcg(above: float, density: float, target: int, frame: Frame) -> float:
    """Equation 3.21: ln 2 times the slope of 1 / log2(rank + 1)."""
    rank = max(1.0, frame.items * above)
    slope = frame.items * density / (frame.sigma * (rank + 1) * math.log2(rank + 1) ** 2)
    return (2 * target - 1) * slope


@inlined
def _auc(density: float, target: int, frame: Frame) -> float:
    """Equation 3.28."""
    pairs = frame.positives * max(1, frame.items - frame.positives)
    return (2 * target - 1) * frame.items * density / (frame.sigma * pairs)


@inlined
def _rank_error(above: float, target: int) -> float:
    """(rank - true rank) / items, where the true rank is the first or the last."""
    return above - (1 - target)


@inlined
def _objective_step(rule: Rule, frame: Frame, score: float, target: int) -> float:
    if rule.objective == LOGISTIC:
        return target - sigmoid(score)
    if rule.objective == BPR:  # the event's item takes the opposite steps, once they are known
        return (target - 1) * sigmoid(score - frame.anchor)
    above, density = normal((score - frame.mean) / frame.sigma, rule.is_quadratic)
    if rule.objective == NDCG:
        return _ndcg(above, density, target, frame)
    if rule.objective == AUC:
        return _auc(density, target, frame)
    error = _rank_error(above, target)
    if rule.objective == MSRE:  # equation 3.32 less 1 / (items x sigma), with which it diverges
        return error * density
    return error if rule.rre_power == 1 else math.copysign(abs(error) ** rule.rre_power, error)


@inlined
def step_length(rule: Rule, frame: Frame, score: np.float32, target: int) -> np.float32:
    if rule.objective == MSE:  # kept in single precision, since each step waits for the last
        length = np.float32(1) - score if target else -score
    else:
        length = np.float32(_objective_step(rule, frame, float(score), target))
    length *= np.float32(rule.positive_weight if target else rule.negative_weight)
    if pull := rule.positive_score_l2 if target else rule.negative_score_l2:
        length -= np.float32(pull) * score
    return length
