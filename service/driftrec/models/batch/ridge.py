"""Many ridge regressions that share their regressors, solved by conjugate gradients.

For each row x of `solved`, with y the rows of `fixed` that its cells name:

    (shared + sum of weight y y^T) x = sum of target y

A step costs cells x factors, where elimination would cost cells x factors squared.
"""

from typing import Any

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array, padded, zeros
from driftrec.kernels.jit import inlined, kernel, unsigned
from driftrec.kernels.lanes import load, multiply_add, spread, store
from driftrec.kernels.vectors import clear, dot, dots
from driftrec.models.batch.cells import Rows

_RESIDUAL, _DIRECTION, _IMAGE = range(3)  # rows of scratch
_SOLVED = 1e-10  # the squared residual, as a share of the first, at which rounding takes over


@inlined
def add_rows(
    target: Array, row: int, source: Array, rows: Array, start: int, count: int, shares: Array
) -> None:
    """target[row] += the sum of shares[i] x source[rows[start + i]], with no clamping."""
    for column in range(0, target.shape[1], WIDTH):
        even, odd = load(target, (row, column)), spread(0.0)  # two sums, to hide their latency
        for index in range(0, count - 1, 2):
            first, second = unsigned(start + index), unsigned(start + index + 1)
            part = load(source, (unsigned(rows[first]), column))
            even = multiply_add(shares[unsigned(index)], part, even)
            part = load(source, (unsigned(rows[second]), column))
            odd = multiply_add(shares[unsigned(index + 1)], part, odd)
        if count % 2:
            odd += shares[count - 1] * load(source, (rows[start + count - 1], column))
        store(target, (row, column), even + odd)


@inlined
def _move(target: Array, row: int, keep: Any, scale: Any, source: Array, other: int) -> None:
    for column in range(0, target.shape[1], WIDTH):
        kept = keep * load(target, (row, column))
        store(target, (row, column), multiply_add(scale, load(source, (other, column)), kept))


@inlined
def _copy(target: Array, row: int, scale: float, source: Array, other: int) -> None:
    for column in range(0, target.shape[1], WIDTH):
        store(target, (row, column), scale * load(source, (other, column)))


@kernel
def _solve(
    solved: Array,
    fixed: Array,
    shared: Array,
    cells: Rows,
    targets: Array,
    steps: int,
    work: Array,
    shares: Array,
    every_row: Array,
) -> None:
    for row in range(len(solved)):
        start, count = cells.starts[row], cells.starts[row + 1] - cells.starts[row]
        _copy(work, _DIRECTION, 1.0, solved, row)
        squares = least = np.float32(0)
        for step in range(steps + 1):  # the first finds the residual of the starting point
            for group in range(0, count, WIDTH):
                products = dots(work, _DIRECTION, fixed, cells.columns, start + group)
                products *= load(cells.values, start + group)
                store(shares, group, products if step else products - load(targets, start + group))
            clear(work, _IMAGE)
            add_rows(work, _IMAGE, fixed, cells.columns, start, count, shares)
            add_rows(work, _IMAGE, shared, every_row, 0, len(shared), work[_DIRECTION])
            if step == 0:
                _copy(work, _RESIDUAL, -1.0, work, _IMAGE)
            else:
                curvature = dot(work, _DIRECTION, work, _IMAGE)
                if not 0 < curvature < np.inf:
                    break
                _move(solved, row, 1.0, squares / curvature, work, _DIRECTION)
                _move(work, _RESIDUAL, 1.0, -squares / curvature, work, _IMAGE)
            before, squares = squares, dot(work, _RESIDUAL, work, _RESIDUAL)
            least = least if step else np.float32(_SOLVED * squares + 1e-30)
            if not squares > least:
                break
            _move(work, _DIRECTION, squares / before if step else 0.0, 1.0, work, _RESIDUAL)


def solve(
    solved: Array, fixed: Array, shared: Array, cells: Rows, targets: Array, steps: int
) -> None:
    """Improve `solved` in place. The cells' values are their weights."""
    width = solved.shape[1]
    aligned = zeros((width, width))
    aligned[:] = shared
    cells = cells._replace(values=np.pad(cells.values, (0, WIDTH)))
    targets = np.pad(targets.astype(np.float32), (0, WIDTH))
    shares, every_row = zeros(padded(len(fixed))), np.arange(width, dtype=np.int32)
    _solve(solved, fixed, aligned, cells, targets, steps, zeros((3, width)), shares, every_row)
