"""Weights that all items share, learned by RMSProp from the summed gradient of a few events."""

from typing import NamedTuple

from driftrec.kernels.arrays import WIDTH, Array, Fixed, zeros
from driftrec.kernels.jit import inlined
from driftrec.kernels.lanes import Lanes, load, root, spread, store
from driftrec.kernels.vectors import clamped, flushed

_EVENTS_A_STEP = 4
_STEPS_AVERAGED = 500  # in the squared gradient
_EARLY_EVENTS, _EARLY_BOOST = 20_000, 3  # steps are larger at first


class Weights(NamedTuple):
    values: Fixed
    gradient: Fixed
    squares: Fixed


def new_weights(initial: Array) -> Weights:
    weights = Weights(zeros(initial.shape), zeros(initial.shape), zeros(initial.shape))
    weights.values[:] = initial
    return weights


@inlined
def add_gradient(weights: Weights, row: int, column: int, gradient: Lanes) -> None:
    store(weights.gradient, (row, column), load(weights.gradient, (row, column)) + gradient)


@inlined
def step_if_due(weights: Weights, rate: float, events: int, rows: int) -> None:
    """Only the first rows may have a gradient."""
    if events % _EVENTS_A_STEP:
        return
    rate *= 1 + _EARLY_BOOST / (1 + events / _EARLY_EVENTS)
    freshness = 1 / min(events / _EVENTS_A_STEP, _STEPS_AVERAGED)
    for row in range(rows):
        for column in range(0, weights.values.shape[1], WIDTH):
            at = (row, column)
            gradient, squares = load(weights.gradient, at), load(weights.squares, at)
            squares = flushed(squares + (gradient * gradient - squares) * freshness)
            moved = load(weights.values, at) + gradient * rate / root(squares + 1e-6)
            store(weights.values, at, clamped(moved))
            store(weights.squares, at, squares)
            store(weights.gradient, at, spread(0.0))
