"""`omf` and the batch models, against their dense twins."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from driftrec.evaluation import ReplayOptions
from driftrec.evaluation.dataset import dataset_of
from driftrec.evaluation.passes import run_pass
from driftrec.evaluation.replay import figures_of
from driftrec.kernels.arrays import finish, grown
from driftrec.logfile import Log, generate_log
from driftrec.models import parse_spec
from driftrec.models.base import Batch
from driftrec.models.batch.cells import rows_of
from driftrec.models.batch.factors import random_vectors
from driftrec.models.batch.lmf import slopes_of
from driftrec.models.batch.schedule import refit_positions
from driftrec.models.batch.similarity import nearest
from tests.reference import ratings as plain

USERS, ITEMS = 23, 37
RANDOM = np.random.default_rng(0)
IS_RATED = RANDOM.random((USERS, ITEMS)) < 0.5
RATINGS = np.where(IS_RATED, RANDOM.uniform(1, 5, IS_RATED.shape), np.nan)
COUNTS = IS_RATED * RANDOM.integers(1, 4, IS_RATED.shape)
SIMILARITIES = ["cosine", "pearson", "manhattan", "euclidean", "minkowski", "hamming"]


def fit(text):
    spec, cells = parse_spec(text), np.nonzero(IS_RATED)
    state = finish(grown(finish(grown(spec.new_state(), "user", USERS)), "item", ITEMS))
    return spec.model.fit(state, spec.params, Batch(*cells, 1.0 * COUNTS[cells], RATINGS[cells], 0))


def held_out(text):
    """The pass over a log that trains on the ratings and tests on every other cell."""
    users, items = np.hstack([np.nonzero(IS_RATED), np.nonzero(~IS_RATED)]).astype(np.int32)
    names = [list(map(str, range(count))) for count in IS_RATED.shape]
    values = np.nan_to_num(RATINGS[users, items])
    log = Log(users, items, 0 * users, None, {"values": values}, *names, [""])
    options = ReplayOptions(split="time", test_share=np.mean(~IS_RATED))
    done = run_pass(parse_spec(text), dataset_of(log, options))
    return done.predictions[IS_RATED.sum() :], done.ranks[IS_RATED.sum() :]


def figures(text, log, **options):
    spec, dataset = parse_spec(text), dataset_of(log, ReplayOptions(**options))
    return figures_of(spec, dataset, run_pass(spec, dataset))


@pytest.mark.parametrize("settings", ["link=identity", "link=sigmoid", "method=averaging"])
def test_omf_matches_its_twin(settings):
    log, spec = generate_log(400, 15, 30, tastes=3, rated=True), parse_spec(f"omf:{settings}")
    expected = plain.omf_predictions(spec.params, log.users, log.items, log.numbers["values"])
    predictions = run_pass(spec, dataset_of(log, ReplayOptions(seed=0))).predictions
    np.testing.assert_allclose(predictions, expected, atol=1e-4)


def test_als_ends_on_the_ridge_solution_for_its_users():
    state = fit("als:factors=4,l2=2,bias_l2=3,solver_steps=20")
    scale, scorer = state.scale, state.scorer
    targets = (RATINGS - scale.mean) / scale.deviation - state.user_biases[:USERS, None]
    regressors = np.column_stack([state.user_vectors[:USERS, :4], np.ones(USERS)])
    expected = plain.ridge(regressors, IS_RATED.T, np.nan_to_num(targets).T, [2, 2, 2, 2, 3])
    found = np.column_stack([scorer.vectors[:ITEMS, :4], scorer.priors[:ITEMS]])
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert abs(found[:, :4]).max() > 0.1


@pytest.mark.parametrize("factors", [4, 40])
def test_ials_ends_on_the_solution_over_all_cells(factors):
    state = fit(f"ials:factors={factors},l2=2,alpha=3,solver_steps=100")
    users = state.user_vectors[:USERS, :factors].astype(float)
    expected = plain.ridge(users, 1 + 3 * COUNTS.T, IS_RATED.T, [2] * factors)
    np.testing.assert_allclose(state.scorer.vectors[:ITEMS, :factors], expected, atol=1e-3)
    assert abs(expected).max() > 0.1


def test_lmf_climbs_the_numerical_gradient_and_its_sample_is_unbiased():
    params, random = (
        parse_spec("lmf:factors=3,l2=0.7,negatives=100").params,
        np.random.default_rng(1),
    )
    users, items = (random_vectors(rows, 5, 0, random) * 80 for rows in COUNTS.shape)
    expected = np.zeros(users.shape)
    for index in np.ndindex(USERS, 5):
        nudge = np.zeros(users.shape)
        nudge[index] = 1e-5
        low, high = (plain.lmf_objective(users + h, items, COUNTS, 0.7, 3) for h in (-nudge, nudge))
        expected[index] = (high - low) / 2e-5
    cells = rows_of(csr_array(COUNTS))
    np.testing.assert_allclose(slopes_of(users, items, cells, params, 0), expected, atol=5e-3)
    few = params.model_copy(update={"negatives": 1})
    samples = [slopes_of(users, items, cells, few, seed) for seed in range(500)]
    assert np.std(samples, axis=0).max() > 1
    np.testing.assert_allclose(np.mean(samples, axis=0), expected, atol=0.5)


def test_svd_predicts_as_the_dense_filled_matrix_does():
    expected = np.clip(plain.svd_ratings(RATINGS, 3), np.nanmin(RATINGS), np.nanmax(RATINGS))
    predictions, _ = held_out("svd:factors=3,iterations=40")
    np.testing.assert_allclose(predictions, expected[~IS_RATED], atol=1e-4)


@pytest.mark.parametrize("has_space", [False, True])
@pytest.mark.parametrize("kind", SIMILARITIES)
def test_each_similarity_agrees_with_scipy(kind, has_space):
    space = np.random.default_rng(2).normal(size=(USERS, 5)) if has_space else None
    found = nearest(csr_array(1.0 * COUNTS), USERS, kind, 3.0, space).toarray()
    expected = plain.similarities(COUNTS if space is None else space, kind, 3.0)
    np.testing.assert_allclose(found, expected * (1 - np.eye(USERS)), atol=1e-6)


@pytest.mark.parametrize("settings", ["centre=true", "centre=false,similarity=euclidean"])
@pytest.mark.parametrize("model", ["user-knn", "item-knn"])
def test_knn_predicts_and_ranks_as_its_twin(model, settings):
    text = f"{model}:neighbours=6,{settings}"
    turn = np.transpose if model == "item-knn" else np.asarray
    expected, scores = map(turn, plain.user_knn(turn(RATINGS), parse_spec(text).params))
    means = np.nanmean(RATINGS, 0) + np.nanmean(RATINGS, 1)[:, None] - np.nanmean(RATINGS)
    expected = np.where(np.isnan(expected), means, expected)
    predictions, ranks = held_out(text)
    expected = np.clip(expected[~IS_RATED], np.nanmin(RATINGS), np.nanmax(RATINGS))
    np.testing.assert_allclose(predictions, expected, atol=1e-4)
    order = np.argsort(np.where(IS_RATED, np.inf, -scores), kind="stable")
    np.testing.assert_array_equal(ranks, 1 + np.argsort(order)[~IS_RATED])


@pytest.mark.parametrize(
    "model", ["omf", "als:l2=3", "svd", "user-knn", "item-knn", "item-knn:svd_factors=6"]
)
def test_rating_models_beat_the_mean_on_any_scale(model):
    log = generate_log(8000, 100, 120, tastes=3, drift=0, rated=True)
    log = replace(
        log,
        numbers={
            "values": np.where(log.users % 3 == log.items % 3, 2, 0) + log.numbers["values"] / 2
        },
    )
    options = {"split": "random", "protocol": "strict", "seed": 0}
    spread = np.std(dataset_of(log, ReplayOptions(**options)).values)
    rmse = figures(model, log, **options)["rmse"]
    assert rmse < 0.9 * spread
    scaled = figures(
        model, replace(log, numbers={"values": 32 * log.numbers["values"]}), **options
    )["rmse"]
    assert scaled == pytest.approx(32 * rmse, rel=0.01)


@pytest.mark.parametrize("model", ["ials:l2=10", "lmf", "svd:factors=4", "user-knn", "item-knn"])
def test_batch_models_find_tastes_in_a_log_with_no_ratings(model):
    log = generate_log(8000, 300, 240, tastes=4, drift=0)
    found, popular = (figures(x, log, split="random", k=20)["ndcg"] for x in (model, "popular"))
    assert found > 1.3 * popular


@pytest.mark.parametrize(
    "values", [[0.0], [3.0], [1e308, -1e308, 1], [np.nan, 2, 1e-300], [np.nan]]
)
@pytest.mark.parametrize(
    "model",
    [
        "omf:learning_rate=1,l2=10,link=sigmoid",
        "omf:learning_rate=1,l2=0",
        "als:l2=1e-6,bias_l2=1e-6,solver_steps=50",
        "ials:l2=1e-6,alpha=1e4,solver_steps=50",
        "lmf:alpha=1e4,l2=1e6,learning_rate=10",
        "svd",
        "user-knn:similarity=minkowski,power=8",
        "item-knn:similarity=pearson,svd_factors=3",
    ],
)
def test_figures_stay_finite_for_any_ratings_and_parameters(model, values):
    for events, users, items in ((2, 1, 1), (150, 9, 14)):
        log = replace(
            generate_log(events, users, items), numbers={"values": np.resize(values, events)}
        )
        found = figures(model, log, split="random", test_share=0.5, include_seen=True)
        assert np.isfinite([found["ndcg"], found.get("rmse") or 0]).all()


def test_refits_follow_events_time_or_growth():
    times = np.array([0, 1, 2, 30, 31, 100, 101, 102]) * 3600.0

    def positions(settings, times):
        return refit_positions(parse_spec(f"ials:{settings}").params, times).tolist()

    assert positions("refit_events=3", times) == [3, 6]
    assert positions("refit_hours=24", times) == [3, 5]
    assert positions("", np.zeros(140)) == [100, 110, 121, 133]
