import numba
import numpy as np
import pytest

from driftrec.kernels import keys, ranking, scan, signs
from driftrec.kernels.arrays import finish, grown
from driftrec.kernels.bitmaps import ALL, bitmap_of, words_for
from driftrec.kernels.histories import SEEN, SeenSet
from driftrec.kernels.lanes import store

NOBODY = SeenSet(np.zeros(0, np.int32), 0, 0, False, 0, 0)
NONE = np.zeros(0, np.int32)


@numba.njit
def best(scorer, only, own_items, own_bases, among, wanted):
    for index in range(len(own_items)):
        scorer.bases[ranking.add_candidate(scorer, own_items[index])] = own_bases[index]
    found = np.zeros(len(scorer.priors), np.int64)
    count = scan.collect_best(scorer, only, found, wanted, among)
    return [(keys.item_of(key), keys.score_of(key)) for key in np.sort(found[:count])[::-1]]


@pytest.mark.parametrize("seed", range(40))
def test_the_pruned_scan_equals_sorting_everything(seed):
    random = np.random.default_rng(seed)
    count, wanted = int(random.choice([1, 16, 100, 5000])), int(random.choice([1, 10, 150]))
    scorer = finish(grown(ranking.new_scorer(20, 0), "item", count))
    # Small whole numbers: every sum is exact, and there are many ties.
    scorer.priors[:count] = random.integers(-30, 30, count)
    scorer.vectors[:count] = random.integers(-2, 3, (count, 32)) * (random.random((count, 1)) < 0.3)
    ranking.refresh_all_bounds(scorer)
    scorer.query_vector[0], scorer.prior_weight[0] = random.integers(-1, 2, 32), 2
    size = len(scorer.priors)
    known, excluded = (
        (np.arange(size) < count) & (random.random(size) < 0.9),
        random.random(size) < 0.1,
    )
    expiry = random.choice([0.0, -1.0, 5.0, 20.0], size)
    takers, catalogued = known * random.integers(1, 5, size, np.uint8), random.random(size) < 0.5
    known &= catalogued | (takers >= (least := 1 + seed % 3))
    published, allowed = random.choice([0.0, 10.0, 11.0], size), random.random(size) < 0.7
    allowed[64:200] = False
    bitmaps = [bitmap_of(flags, words_for(count)) for flags in (catalogued, allowed)]
    only = scan.Filter(
        NOBODY,
        SEEN,
        takers,
        bitmaps[0],
        least,
        excluded,
        expiry,
        published,
        bitmaps[1],
        10.0,
        count,
    )
    own_items = random.permutation(count)[: count // 3]
    own_bases = random.integers(-90, 90, len(own_items)).astype(np.float32)
    among = random.permutation(count)[: count // 2 * (seed % 2)].astype(np.int32)

    known[own_items[takers[own_items] == 0]] = True  # put forward for their content
    bases = 2 * scorer.priors
    bases[own_items] = own_bases
    scores = bases + scorer.vectors @ scorer.query_vector[0]
    eligible = np.flatnonzero(
        known & allowed & (published <= 10) & ~excluded & np.isin(expiry, [0, 20])
    )
    eligible = np.intersect1d(eligible, among) if len(among) else eligible
    expected = eligible[np.argsort(-scores[eligible], kind="stable")][:wanted]
    found = best(scorer, only, own_items, own_bases, among, wanted)
    assert found == list(zip(expected, scores[expected], strict=True))


def test_a_guess_that_is_too_high_costs_no_item():
    count = 8192
    scorer = finish(grown(ranking.new_scorer(20, 0), "item", count))
    scorer.priors[:], scorer.prior_weight[0] = np.random.default_rng(0).permutation(count), 1
    scorer.priors[512:576] += count  # the first run that is sampled
    ranking.refresh_all_bounds(scorer)
    known = np.ones(count, np.bool_)
    only = scan.Filter(
        NOBODY,
        SEEN,
        known.view(np.uint8),
        ALL,
        1,
        ~known,
        np.zeros(0),
        np.zeros(0),
        ALL,
        0.0,
        count,
    )
    found = best(scorer, only, NONE, np.zeros(0, np.float32), NONE, 150)
    assert [item for item, _ in found] == np.argsort(-scorer.priors)[:150].tolist()


@numba.njit
def bounds(scorer):
    found, bound = np.zeros_like(scorer.norms), signs.sign_bound_of(scorer.query_vector)
    for first in range(0, len(found), 16):
        store(found, first, signs.bounds_from(bound, scorer.signs, first))
    return found * scorer.norms


@pytest.mark.parametrize("factors", [10, 32, 50])
def test_the_sign_bound_holds_and_is_tighter_than_the_norms(factors):
    random = np.random.default_rng(factors)
    scorer = finish(grown(ranking.new_scorer(factors, 0), "item", 2000))
    for scale in [0, 1e-12, 1e3, *[1] * 30]:
        query = scale * random.normal(size=factors) ** random.choice([1, 3])
        scorer.query_vector[0, :factors] = query
        scorer.vectors[:, :factors] = random.normal(size=(2000, factors))
        # The worst case: the query itself, in just the columns whose signs agree.
        kept = random.random((1000, factors)) < random.random((1000, 1))
        scorer.vectors[:1000, :factors] = query * np.where(kept, 1, -1e-6)
        ranking.refresh_all_bounds(scorer)
        assert (bounds(scorer) >= scorer.vectors @ scorer.query_vector[0]).all()
    assert np.mean(bounds(scorer)[1000:] / scorer.norms[1000:]) < 0.9 * np.linalg.norm(query)
