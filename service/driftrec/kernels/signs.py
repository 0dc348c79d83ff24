"""A bound on a dot product from the item's norm and the signs of its first 32 columns.

Columns whose signs differ can only lower the product. So it is at most the item's norm times the
root of S, the sum of the query's squares over the other columns. S is counted in bit planes, and
its root is replaced by a tangent, which lies above it.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.jit import inlined, wide
from driftrec.kernels.lanes import (
    Lanes,
    agreements,
    at_least,
    floor,
    least,
    load,
    minimum,
    multiply_add,
    spread,
    total,
)
from driftrec.kernels.vectors import norm

_COLUMNS = 2 * WIDTH
_PLANES = 4
_ROUNDING = 1.0001  # keeps the bound above a dot product that was rounded up
_TANGENT_AT = 0.8  # of the query's norm, about where items that come close to a list lie


class SignBound(NamedTuple):
    """The most that a query can gain from a vector of norm 1: `base` + `unit` x its level."""

    signs: int
    planes: tuple[int, int, int, int]  # each holds one bit of every column's level
    base: np.float32
    unit: np.float32
    most: np.float32  # whatever the signs: the query's norm


@inlined
def signs_of(matrix: Array, row: int) -> int:
    signs = 0
    for column in range(0, min(_COLUMNS, matrix.shape[1]), WIDTH):
        signs |= at_least(load(matrix, (row, column)), 0.0) << column
    return signs


@inlined
def _squares(query: Array, column: int) -> Lanes:
    values = load(query, (0, column)) if column < query.shape[1] else spread(0.0)
    return values * values


@inlined
def _plane(low: Lanes, high: Lanes, bit: int) -> int:
    """One bit of each of 32 whole numbers."""
    low, high = low * (0.5 / bit), high * (0.5 / bit)
    return wide(at_least(low - floor(low), 0.5) | at_least(high - floor(high), 0.5) << WIDTH)


@inlined
def sign_bound_of(query: Array) -> SignBound:
    """For the query in row 0."""
    length = _ROUNDING * float(norm(query, 0)) if query.shape[1] else 0.0
    low, high = _squares(query, 0), _squares(query, WIDTH)
    unit = 1e-30 - least(minimum(0.0 - low, 0.0 - high)) / (2**_PLANES - 1)
    lows, highs = floor(low / unit + 0.5), floor(high / unit + 0.5)
    counted = total(minimum(low, lows * unit) + minimum(high, highs * unit))
    planes = (
        _plane(lows, highs, 1),
        _plane(lows, highs, 2),
        _plane(lows, highs, 4),
        _plane(lows, highs, 8),
    )
    touch = _TANGENT_AT * length + 1e-15
    base, unit = touch / 2 + (length**2 - counted) / (2 * touch), unit / (2 * touch)
    return SignBound(
        signs_of(query, 0), planes, np.float32(base), np.float32(unit), np.float32(length)
    )


@inlined
def bounds_from(bound: SignBound, signs: Array, first: int) -> Lanes:
    """For sixteen items from the first."""
    most = spread(bound.base)
    for plane in range(_PLANES):
        agreeing = agreements(signs, first, bound.signs, bound.planes[plane])
        most = multiply_add(agreeing, bound.unit * np.float32(1 << plane), most)
    return most
