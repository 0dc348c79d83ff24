"""Each row's most similar rows (Kelen 2016, equations 1.1 to 1.6), one row at a time.

A missing cell is 0, and a distance d counts as the similarity 1 / (1 + d). Every measure follows
from sums over single rows and one sum over the cells that two rows share, so the work is that of
a sparse product. Rows that share no cell are never neighbours.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined, kernel, unsigned
from driftrec.kernels.keys import item_of, key_of, move_best_first, score_of
from driftrec.models.batch.cells import Rows, rows_of, sparse

Similarity = Literal["cosine", "pearson", "manhattan", "euclidean", "minkowski", "hamming"]
_POWERS = {"manhattan": 1.0, "euclidean": 2.0, "hamming": 0.0}


class Measure(NamedTuple):
    is_distance: bool
    power: float
    sizes: Array  # by row: the sum of `_size` over its cells; for a correlation, 1 / its norm
    offsets: Array  # by row: what centring takes off a product, as a factor
    space: Array  # dense rows to measure in place of the sparse ones; or no columns


class Work(NamedTuple):
    sums: Array  # by row
    met_by: Array  # by row: 1 + the last row that shared a cell with it
    keys: Array


@inlined
def _size(value: float, power: float) -> float:
    if power == 0:
        return 1.0 if value else 0.0
    return value * value if power == 2 else abs(value) if power == 1 else abs(value) ** power


@inlined
def _shared_term(measure: Measure, x: float, y: float) -> float:
    if not measure.is_distance:
        return x * y
    return _size(x - y, measure.power) - _size(x, measure.power) - _size(y, measure.power)


@inlined
def _similarity(measure: Measure, row: int, other: int, shared: float) -> float:
    sizes, power = measure.sizes, measure.power
    if not measure.is_distance:
        covariance = shared - measure.offsets[row] * measure.offsets[other]
        return float(covariance * sizes[row] * sizes[other])
    total = max(0.0, sizes[row] + sizes[other] + shared)
    return float(1 / (1 + (total if power <= 1 else total ** (1 / power))))


@kernel
def _nearest(
    rows: Rows, columns: Rows, measure: Measure, work: Work, best: Array, similarities: Array
) -> None:
    sums, met_by, keys, space = work.sums, work.met_by, work.keys, measure.space
    for row in range(len(best)):
        count, met_by[row] = 0, row + 1
        for cell in range(rows.starts[row], rows.starts[row + 1]):
            column, x = rows.columns[cell], np.float64(rows.values[cell])
            for entry in range(columns.starts[column], columns.starts[column + 1]):
                other = unsigned(columns.columns[unsigned(entry)])
                keys[unsigned(count)] = other
                count += met_by[other] != row + 1
                met_by[other] = row + 1
                sums[other] += _shared_term(measure, x, np.float64(columns.values[unsigned(entry)]))
        for index in range(count):
            other = unsigned(keys[index])
            shared, sums[other] = 0.0 if space.shape[1] else sums[other], 0.0
            for axis in range(space.shape[1]):
                shared += _shared_term(measure, space[row, axis], space[other, axis])
            keys[index] = key_of(np.float32(_similarity(measure, row, other, shared)), other)
        sums[row] = 0.0
        if count > best.shape[1]:
            move_best_first(keys, count, best.shape[1])
        for place in range(min(count, best.shape[1])):
            best[row, place], similarities[row, place] = item_of(keys[place]), score_of(keys[place])


def _measure(matrix: Any, kind: Similarity, power: float, space: Array | None) -> Measure:
    measured = matrix.astype(np.float32).astype(np.float64) if space is None else space
    dense = np.zeros((0, 0)) if space is None else np.ascontiguousarray(space)
    if kind in ("cosine", "pearson"):
        offsets = measured.sum(axis=1) / math.sqrt(measured.shape[1]) * (kind == "pearson")
        squares = (measured**2).sum(axis=1)
        varies = squares - offsets**2 > 1e-9 * squares
        sizes = varies / np.sqrt(np.where(varies, squares - offsets**2, 1))
        return Measure(False, 2.0, sizes, offsets, dense)
    power = float(_POWERS.get(kind, power))
    sizes = (abs(measured) ** power if power else measured != 0).sum(axis=1)
    return Measure(True, power, sizes.astype(np.float64), np.zeros(0), dense)


def nearest(
    matrix: Any, count: int, kind: Similarity, power: float = 2.0, space: Array | None = None
) -> Any:
    """A sparse matrix with the similarities of each row's `count` nearest rows."""
    size = matrix.shape[0]
    best = np.zeros((size, min(count, size)), np.int32)
    similarities = np.zeros(best.shape, np.float32)
    work = Work(np.zeros(size), np.zeros(size, np.int32), np.zeros(size, np.int64))
    measure = _measure(matrix, kind, power, space)
    _nearest(rows_of(matrix), rows_of(matrix.T), measure, work, best, similarities)
    rows, places = np.nonzero(similarities)
    return sparse(similarities[rows, places], rows, best[rows, places], (size, size))
