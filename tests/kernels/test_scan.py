import numba
import numpy as np
import pytest

from driftrec.kernels import keys, ranking, scan
from driftrec.kernels.arrays import finish, grown
from driftrec.kernels.histories import SEEN, Touched


@numba.njit
def sketch(scorer):
    for item in range(len(scorer.norms)):
        ranking.refresh_bounds(scorer, item)


@numba.njit
def best(scorer, only, own_items, own_bases, among, wanted):
    for index in range(len(own_items)):
        scorer.bases[ranking.single_out(scorer, own_items[index])] = own_bases[index]
    found = np.zeros(len(scorer.priors), np.int64)
    limits = scan.NO_FLOOR, scan.NO_CEILING
    count = scan.collect(scorer, only, among, found, wanted, limits[0], limits[1])
    return [(keys.item_of(key), keys.score_of(key)) for key in np.sort(found[:count])[::-1]]


@pytest.mark.parametrize("seed", range(40))
def test_the_pruned_scan_equals_sorting_everything(seed):
    random = np.random.default_rng(seed)
    count, wanted = int(random.choice([1, 16, 100, 5000])), int(random.choice([1, 10, 150]))
    scorer = finish(grown(ranking.new_scorer(20, 0, sketched=seed % 4 < 2), "item", count))
    # Small whole numbers: every sum is exact, and there are many ties.
    scorer.priors[:count] = random.integers(-30, 30, count)
    scorer.vectors[:count] = random.integers(-2, 3, (count, 32)) * (random.random((count, 1)) < 0.3)
    scorer.norms[:] = np.linalg.norm(scorer.vectors, axis=1)
    if scorer.sketches.size:
        sketch(scorer)
    scorer.query[0], scorer.prior_weight[0] = random.integers(-1, 2, 32), 2
    size = len(scorer.priors)
    known, excluded = (
        (np.arange(size) < count) & (random.random(size) < 0.9),
        random.random(size) < 0.1,
    )
    expiry = random.choice([0.0, -1.0, 5.0, 20.0], size)
    only = scan.Filter(
        Touched(np.zeros(0, np.int32), 0, 0, False), SEEN, known, excluded, expiry, 10.0, count
    )
    own_items = random.permutation(count)[: count // 3]
    own_bases = random.integers(-90, 90, len(own_items)).astype(np.float32)
    among = random.permutation(count)[: count // 2 * (seed % 2)].astype(np.int32)

    bases = 2 * scorer.priors
    bases[own_items] = own_bases
    scores = bases + scorer.vectors @ scorer.query[0]
    eligible = np.flatnonzero(known & ~excluded & np.isin(expiry, [0, 20]))
    eligible = np.intersect1d(eligible, among) if len(among) else eligible
    expected = eligible[np.argsort(-scores[eligible], kind="stable")][:wanted]
    found = best(scorer, only, own_items, own_bases, among, wanted)
    assert found == list(zip(expected, scores[expected], strict=True))
