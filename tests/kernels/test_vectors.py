import numba
import numpy as np
import pytest

from driftrec.errors import DriftrecError
from driftrec.kernels import draws, lanes, self_check, vectors

RANDOM = np.random.default_rng(0)


@numba.njit
def products(query, matrix, rows, weights):
    together, singly = np.zeros(16, np.float32), np.zeros(16, np.float32)
    lanes.store(together, 0, vectors.dots(query, 0, matrix, rows, 0))
    for index in range(16):
        singly[index] = vectors.dot(query, 0, matrix, rows[index])
    summed = query.copy()
    vectors.weighted_sum(summed, 0, matrix, rows, weights)
    vectors.add_scaled(summed, 0, 2.0, matrix, 3)
    return together, singly, summed[0], vectors.norm(matrix, 5)


@pytest.mark.parametrize("width", [16, 48])
def test_row_operations_match_numpy(width):
    query, matrix = (RANDOM.normal(size=(rows, width)).astype(np.float32) for rows in (1, 30))
    rows, weights = RANDOM.integers(30, size=16), RANDOM.normal(size=16).astype(np.float32)
    together, singly, summed, norm = products(query, matrix, rows, weights)
    np.testing.assert_array_equal(together, singly)  # ranks rely on the very same bits
    np.testing.assert_allclose(singly, matrix[rows] @ query[0], atol=1e-5)
    np.testing.assert_allclose(summed, query[0] + weights @ matrix[rows] + 2 * matrix[3], atol=1e-5)
    assert norm == pytest.approx(np.linalg.norm(matrix[5]))


@numba.njit
def elementwise(values):
    results = np.zeros((4, 16), np.float32)
    loaded = lanes.load(values, 0)
    lanes.store(results, (0, 0), vectors.exp2(loaded))
    lanes.store(results, (1, 0), vectors.log2(loaded * loaded))
    lanes.store(results, (2, 0), vectors.clamped(loaded * 1e38))
    count = lanes.pack(results, (3, 0), loaded, lanes.at_least(loaded, 0.0))
    return results, count, lanes.least(loaded)


def test_lane_functions_match_numpy():
    for _ in range(100):
        values = RANDOM.uniform(-40, 40, 16).astype(np.float32)
        (powers, logarithms, clamped, packed), count, least = elementwise(values)
        np.testing.assert_allclose(powers, np.exp2(values), rtol=2e-4)
        np.testing.assert_allclose(logarithms, np.log2(values**2), atol=0.01)
        np.testing.assert_array_equal(clamped, np.sign(values) * vectors.LIMIT)
        np.testing.assert_array_equal(packed[:count], values[values >= 0])
        assert least == values.min()


@numba.njit
def drawn(stream, count):
    return [
        (draws.below(stream, index, 10), draws.uniform(stream, index)) for index in range(count)
    ]


def test_draws_are_even_and_depend_on_the_stream():
    wholes, fractions = np.array(drawn(np.uint64(1), 20_000)).T
    np.testing.assert_allclose(np.bincount(wholes.astype(int)), 2000, rtol=0.07)
    np.testing.assert_allclose(np.quantile(fractions, [0, 0.3, 1]), [0, 0.3, 1], atol=0.01)
    assert drawn(np.uint64(1), 5) != drawn(np.uint64(2), 5)


def test_the_start_check_passes_here_and_would_notice_a_misordered_pack(monkeypatch):
    self_check.check_vector_operations()
    operate = self_check._operate

    def misordered(matrix, cells, raw, found, places):
        operate(matrix, cells, raw, found, places)
        places[:2] = places[1::-1]

    monkeypatch.setattr(self_check, "_operate", misordered)
    with pytest.raises(DriftrecError, match="'pack, of places' wrongly"):
        self_check.check_vector_operations()
