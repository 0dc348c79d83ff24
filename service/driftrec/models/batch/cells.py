"""A batch as a sparse matrix of the users and items that it holds."""

from typing import Any, NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array, Fixed
from driftrec.kernels.jit import inlined
from driftrec.models.base import MAX_RATING, Batch


class Rows(NamedTuple):
    """A sparse matrix as kernels read it. Each row's columns are in order."""

    starts: Fixed
    columns: Fixed  # with sixteen to spare, for vector loads
    values: Fixed


def rows_of(matrix: Any) -> Rows:
    matrix = matrix.tocsr()
    matrix.sort_indices()
    columns = np.pad(matrix.indices.astype(np.int32), (0, WIDTH))
    return Rows(matrix.indptr.astype(np.int64), columns, matrix.data.astype(np.float32))


def no_rows() -> Rows:
    return Rows(np.zeros(1, np.int64), np.zeros(WIDTH, np.int32), np.zeros(0, np.float32))


def sparse(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    """Repeated cells are summed, and zeros stay stored."""
    from scipy.sparse import csr_array  # slow to import, and the service never needs it

    return csr_array((values, (rows, columns)), shape)


def row_means(matrix: Any) -> Array:
    """The mean of each row's stored cells."""
    return np.asarray(matrix.sum(axis=1) / np.maximum(1, np.diff(matrix.tocsr().indptr)))


def centred(matrix: Any) -> Any:
    """Each stored cell less its row's mean."""
    matrix = matrix.tocsr(copy=True)
    matrix.data -= np.repeat(row_means(matrix), np.diff(matrix.indptr))
    return matrix


class Scale(NamedTuple):
    """Ratings are fitted in standard units, so that the same parameters suit any scale."""

    mean: float = 0.0
    deviation: float = 1.0
    lowest: float = np.inf
    highest: float = -np.inf


@inlined
def on_scale(scale: Scale, rating: float) -> float:
    """The rating within the range that was seen, or NaN if none was."""
    return min(max(rating, scale.lowest), scale.highest) if scale.lowest < np.inf else np.nan


class Cells(NamedTuple):
    matrix: Any  # a CSR array of users by items
    users: Array  # the slot of each row
    items: Array
    scale: Scale | None = None  # if the cells are ratings


def _present(slots: Array) -> tuple[Array, Array]:
    """The distinct slots, and each entry's place among them."""
    is_present = np.bincount(slots) > 0
    return np.flatnonzero(is_present), (np.cumsum(is_present, dtype=np.int32) - 1)[slots]


def _cells(users: Array, items: Array, values: Array) -> Cells:
    (users, rows), (items, columns) = _present(users), _present(items)
    return Cells(sparse(values, rows, columns, (len(users), len(items))), users, items)


def counts_of(batch: Batch) -> Cells:
    """Each pair's summed event weights."""
    return _cells(batch.users, batch.items, batch.weights)


def ratings_of(batch: Batch) -> Cells:
    """Each pair's latest rating. In a batch with none, log2(1 + count) stands in."""
    rated = np.flatnonzero(~np.isnan(batch.values))[::-1]
    if not len(rated):
        cells = counts_of(batch)
        cells.matrix.data = np.log2(1 + cells.matrix.data)
        return cells
    pairs = batch.users[rated].astype(np.int64) << 32 | batch.items[rated]
    latest = rated[np.unique(pairs, return_index=True)[1]]
    values = np.clip(batch.values[latest], -MAX_RATING, MAX_RATING)
    scale = Scale(*map(float, (values.mean(), values.std() or 1, values.min(), values.max())))
    cells = _cells(batch.users[latest], batch.items[latest], values)
    return cells._replace(scale=scale)


def standardised(cells: Cells) -> Any:
    matrix, scale = cells.matrix.copy(), cells.scale or Scale()
    matrix.data = (matrix.data - scale.mean) / scale.deviation
    return matrix
