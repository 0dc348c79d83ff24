"""Many ridge regressions that share their regressors, solved by conjugate gradients.

For each row x of `solved`, with y the rows of `fixed` that its cells name:

    (diag(penalties) + sum of weight y y^T) x = sum of target y

A step costs cells x factors, where elimination would cost cells x factors squared.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array, zeros
from driftrec.kernels.jit import core_count, inlined, threaded, unsigned
from driftrec.kernels.lanes import load, multiply_add, spread, store
from driftrec.kernels.vectors import dot
from driftrec.models.batch.cells import Rows

_RESIDUAL, _DIRECTION, _IMAGE = range(3)  # rows of scratch
_SOLVED = 1e-10  # the squared residual, as a share of the first, at which rounding takes over
_ROW_COST, _LEAST_SHARE = 4, 50_000  # in cells: of a row itself, and what is worth a thread


class System(NamedTuple):
    fixed: Array
    penalties: Array
    cells: Rows
    targets: Array  # by cell
    shares: Array  # scratch, for one row's cells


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


@inlined
def _apply(work: Array, system: System, row: int, less_targets: bool) -> None:
    """The image is the row's matrix times the direction, perhaps less the right-hand side."""
    fixed, penalties, cells, targets, shares = system
    start, count = cells.starts[row], cells.starts[row + 1] - cells.starts[row]
    for index in range(count):
        cell = unsigned(start + index)
        share = cells.values[cell] * dot(work, _DIRECTION, fixed, unsigned(cells.columns[cell]))
        shares[unsigned(index)] = share - targets[cell] if less_targets else share
    for column in range(0, work.shape[1], WIDTH):
        store(work, (_IMAGE, column), load(penalties, column) * load(work, (_DIRECTION, column)))
    add_rows(work, _IMAGE, fixed, cells.columns, start, count, shares)


@threaded
def _solve(solved: Array, system: System, work: Array, first: int, stop: int, steps: int) -> None:
    for row in range(first, stop):
        _copy(work, _DIRECTION, 1.0, solved, row)
        _apply(work, system, row, True)
        _copy(work, _RESIDUAL, -1.0, work, _IMAGE)
        _copy(work, _DIRECTION, -1.0, work, _IMAGE)
        squares = dot(work, _RESIDUAL, work, _RESIDUAL)
        least = _SOLVED * squares + 1e-30
        for _ in range(steps):
            _apply(work, system, row, False)
            curvature = dot(work, _DIRECTION, work, _IMAGE)
            if not (squares > least and 0 < curvature < np.inf):
                break
            _move(solved, row, 1.0, squares / curvature, work, _DIRECTION)
            _move(work, _RESIDUAL, 1.0, -squares / curvature, work, _IMAGE)
            before, squares = squares, dot(work, _RESIDUAL, work, _RESIDUAL)
            _move(work, _DIRECTION, squares / before, 1.0, work, _RESIDUAL)


def solve(
    solved: Array, fixed: Array, penalties: Array, cells: Rows, targets: Array, steps: int
) -> None:
    """Improve `solved` in place. The cells' values are their weights."""

    def run(first: int, stop: int) -> None:
        system = System(fixed, penalties, cells, targets, zeros(len(fixed)))
        _solve(solved, system, zeros((3, solved.shape[1])), first, stop, steps)

    costs = cells.starts + _ROW_COST * np.arange(len(cells.starts))
    threads = min(core_count(), 1 + costs[-1] // _LEAST_SHARE)
    edges = np.searchsorted(costs, np.linspace(0, costs[-1], threads + 1)).tolist()
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(run, edges[:-1], edges[1:]))
