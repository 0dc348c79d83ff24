"""A network with one hidden layer, which corrects the linear score of the best items.

Its loops take two rows at a time, which keeps four sums in flight and shares the loads.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array, Scratch, padded, zeros
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import (
    Lanes,
    load,
    maximum,
    multiply_add,
    spread,
    store,
    total,
    where_positive,
)
from driftrec.models.blend.features import CONTEXT_FEATURES, FIRST_CONTENT
from driftrec.models.blend.weights import Weights, add_gradient, new_weights

_UNITS = 2 * WIDTH
_OUTPUT = FIRST_CONTENT + CONTEXT_FEATURES  # a row of weights
CONTENT_ROWS = _OUTPUT + 1  # and the first of those for content, which come last


class Network(NamedTuple):
    weights: Weights
    context: Scratch
    hidden: Scratch


def new_network(rows: int) -> Network:
    initial = np.random.RandomState(0).normal(0, 0.2, (CONTENT_ROWS + WIDTH, _UNITS))
    initial[_OUTPUT] *= 0.1
    return Network(new_weights(initial), zeros(padded(CONTEXT_FEATURES)), zeros((rows, _UNITS)))


@inlined
def _output(network: Network, row: int, low: Lanes, high: Lanes) -> float:
    low, high, weights = maximum(low, 0.0), maximum(high, 0.0), network.weights.values
    store(network.hidden, (row, 0), low)
    store(network.hidden, (row, WIDTH), high)
    output: float = total(
        low * load(weights, (_OUTPUT, 0)) + high * load(weights, (_OUTPUT, WIDTH))
    )
    return output


@inlined
def _weights_for(column: int) -> int:
    return column if column < FIRST_CONTENT else column - FIRST_CONTENT + CONTENT_ROWS


@inlined
def correct(network: Network, features: Array, count: int, scores: Array, content: int) -> None:
    """Add the network's output for each row of features to its score.

    `content` is the number of the columns of content that are in use.
    """
    weights = network.weights.values
    low_start = high_start = spread(0.0)
    for index in range(CONTEXT_FEATURES):
        value = network.context[index]
        low_start = multiply_add(value, load(weights, (FIRST_CONTENT + index, 0)), low_start)
        high_start = multiply_add(value, load(weights, (FIRST_CONTENT + index, WIDTH)), high_start)
    for row in range(0, count, 2):
        low, high, next_low, next_high = low_start, high_start, low_start, high_start
        for index in range(FIRST_CONTENT + content):
            own = unsigned(_weights_for(index))
            to_low, to_high = load(weights, (own, 0)), load(weights, (own, WIDTH))
            value, next_value = features[row, index], features[row + 1, index]
            low, high = multiply_add(value, to_low, low), multiply_add(value, to_high, high)
            next_low = multiply_add(next_value, to_low, next_low)
            next_high = multiply_add(next_value, to_high, next_high)
        scores[row] += _output(network, row, low, high)
        scores[row + 1] += _output(network, row + 1, next_low, next_high)


@inlined
def _backpropagate_output(network: Network, count: int, errors: Array) -> None:
    """Replace each unit's activation with the gradient by its input."""
    for column in range(0, _UNITS, WIDTH):
        outputs = load(network.weights.values, (_OUTPUT, column))
        to_output = summed = spread(0.0)
        for row in range(count):
            activation = load(network.hidden, (row, column))
            to_output = multiply_add(errors[row], activation, to_output)
            delta = where_positive(activation, outputs * errors[row])
            store(network.hidden, (row, column), delta)
            summed += delta
        add_gradient(network.weights, _OUTPUT, column, to_output)
        for index in range(CONTEXT_FEATURES):
            add_gradient(
                network.weights, FIRST_CONTENT + index, column, summed * network.context[index]
            )


@inlined
def backpropagate(
    network: Network, features: Array, count: int, errors: Array, content: int
) -> None:
    """Add to the gradient, right after `correct` on the same features."""
    _backpropagate_output(network, count, errors)
    for index in range(0, FIRST_CONTENT + content, 2):
        following, own = index + 1, _weights_for(index)
        low = high = next_low = next_high = spread(0.0)
        for row in range(count):
            of_low, of_high = load(network.hidden, (row, 0)), load(network.hidden, (row, WIDTH))
            value, next_value = features[row, index], features[row, following]
            low, high = multiply_add(value, of_low, low), multiply_add(value, of_high, high)
            next_low = multiply_add(next_value, of_low, next_low)
            next_high = multiply_add(next_value, of_high, next_high)
        add_gradient(network.weights, own, 0, low)
        add_gradient(network.weights, own, WIDTH, high)
        add_gradient(network.weights, own + 1, 0, next_low)
        add_gradient(network.weights, own + 1, WIDTH, next_high)
