"""Operations on the rows of float32 matrices whose width is a multiple of the vector width."""

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.draws import uniform
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import (
    Lanes,
    floor,
    fold_2,
    fold_4,
    fold_8,
    fold_16,
    from_pattern,
    load,
    maximum,
    minimum,
    multiply_add,
    pattern_of,
    prefetch,
    spread,
    store,
    total,
)

LIMIT = 1e3  # on every learned number, so that no input or parameter can lead to an overflow
_TINY = 1e-12  # adding and removing this flushes what would decay into slow denormals
_MANTISSA = float(1 << 23)


@inlined
def clamped(values: Lanes) -> Lanes:
    return minimum(maximum(values, -LIMIT), LIMIT)


@inlined
def flushed(values: Lanes) -> Lanes:
    return values + _TINY - _TINY


@inlined
def products(left: Array, left_row: int, right: Array, right_row: int) -> Lanes:
    """Lanes whose total is the dot product of two rows."""
    sums = load(left, (left_row, 0)) * load(right, (right_row, 0))
    for column in range(WIDTH, left.shape[1], WIDTH):
        sums = multiply_add(load(left, (left_row, column)), load(right, (right_row, column)), sums)
    return sums


@inlined
def dot(left: Array, left_row: int, right: Array, right_row: int) -> np.float32:
    return np.float32(total(products(left, left_row, right, right_row)))


@inlined
def _two_dots(query: Array, row: int, matrix: Array, rows: Array, start: int) -> Lanes:
    first, second = unsigned(rows[unsigned(start)]), unsigned(rows[unsigned(start + 1)])
    return fold_2(products(query, row, matrix, first), products(query, row, matrix, second))


@inlined
def _four_dots(query: Array, row: int, matrix: Array, rows: Array, start: int) -> Lanes:
    first = _two_dots(query, row, matrix, rows, start)
    return fold_4(first, _two_dots(query, row, matrix, rows, start + 2))


@inlined
def _eight_dots(query: Array, row: int, matrix: Array, rows: Array, start: int) -> Lanes:
    first = _four_dots(query, row, matrix, rows, start)
    return fold_8(first, _four_dots(query, row, matrix, rows, start + 4))


@inlined
def dots(query: Array, row: int, matrix: Array, rows: Array, start: int) -> Lanes:
    """`dot` of query[row] with each of the sixteen matrix[rows[start:]]."""
    first = _eight_dots(query, row, matrix, rows, start)
    return fold_16(first, _eight_dots(query, row, matrix, rows, start + 8))


@inlined
def norm(matrix: Array, row: int) -> np.float32:
    return np.float32(np.sqrt(dot(matrix, row, matrix, row)))


@inlined
def clear(matrix: Array, row: int) -> None:
    for column in range(0, matrix.shape[1], WIDTH):
        store(matrix, (row, column), spread(0.0))


@inlined
def add_scaled(target: Array, row: int, scale: float, source: Array, source_row: int) -> None:
    """target[row] += scale * source[source_row]"""
    for column in range(0, target.shape[1], WIDTH):
        moved = multiply_add(scale, load(source, (source_row, column)), load(target, (row, column)))
        store(target, (row, column), clamped(moved))


@inlined
def weighted_sum(target: Array, row: int, source: Array, rows: Array, weights: Array) -> None:
    """target[row] += the sum of weights[i] * source[rows[i]]"""
    for column in range(0, target.shape[1], WIDTH):
        sums = load(target, (row, column))
        for index in range(len(rows)):
            sums = multiply_add(weights[index], load(source, (unsigned(rows[index]), column)), sums)
        store(target, (row, column), clamped(sums))


@inlined
def randomise(matrix: Array, row: int, factors: int, size: float, stream: np.uint64) -> None:
    """Draw the first `factors` columns from U(-size, size). The padding stays zero."""
    for column in range(factors):
        matrix[row, column] = size * (2 * uniform(stream, column) - 1)


@inlined
def prefetch_row(matrix: Array, row: int) -> None:
    """Start loading a row of a large matrix, which is otherwise a long wait."""
    for column in range(0, matrix.shape[1], WIDTH):
        prefetch(matrix, (row, column))


@inlined
def exp2(powers: Lanes) -> Lanes:
    """2 ** powers within 0.01%, for powers cut off at -60 and 60."""
    powers = minimum(maximum(powers, -60.0), 60.0)
    whole = floor(powers)
    part = powers - whole
    cubic = multiply_add(multiply_add(0.0780245, part, 0.2260672), part, 0.6959083)
    return multiply_add(cubic, part, 1.0) * from_pattern((whole + 127.0) * _MANTISSA)


@inlined
def log2(values: Lanes) -> Lanes:
    """The logarithm of positive values, within 0.01."""
    rough = multiply_add(pattern_of(values), 1 / _MANTISSA, -127.0)
    part = rough - floor(rough)
    return multiply_add(0.3466 * part, 1.0 - part, rough)
