"""Each metric against scikit-learn or SciPy, from the scores that the ranks came from."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from driftrec.evaluation import metrics

RANDOM = np.random.default_rng(0)
LISTS, ITEMS, K = 40, 30, 7
SCORES = RANDOM.random((LISTS, ITEMS))
RANKS = stats.rankdata(-SCORES, axis=1).astype(np.int32)
LISTED = RANKS <= K


def mean_auc(relevant):
    return np.mean([sk.roc_auc_score(*row) for row in zip(relevant, SCORES, strict=True)])


def test_figures_by_event():
    relevant = np.eye(ITEMS, dtype=bool)[RANDOM.integers(ITEMS, size=LISTS)]
    ranks = RANKS[relevant]
    found = metrics.top_k_figures(ranks, K)
    assert found["ndcg"] == pytest.approx(sk.ndcg_score(relevant, SCORES, k=K))
    assert found["recall"] == pytest.approx(sk.recall_score(relevant, LISTED, average="samples"))
    precision = sk.precision_score(relevant, LISTED, average="samples")
    assert found["precision"] == pytest.approx(precision)
    mrr = sk.label_ranking_average_precision_score(relevant, SCORES)
    assert metrics.top_k_figures(ranks, ITEMS)["mrr"] == pytest.approx(mrr)

    found = metrics.full_rank_figures(ranks, np.full(LISTS, ITEMS))
    assert found["auc"] == pytest.approx(mean_auc(relevant))
    assert found["full_ndcg"] == pytest.approx(sk.ndcg_score(relevant, SCORES))
    rows = zip(SCORES, relevant, strict=True)
    percentiles = [stats.percentileofscore(-row[~mine], -row[mine][0]) for row, mine in rows]
    assert found["mpr"] == pytest.approx(np.mean(percentiles) / 100)


def test_figures_by_user():
    grades = RANDOM.integers(1, 6, SCORES.shape) * (RANDOM.random(SCORES.shape) < 0.3)
    relevant, order = grades > 0, RANDOM.permutation(np.count_nonzero(grades))
    columns = (np.nonzero(grades)[0], RANKS[relevant], 1.0 * grades[relevant])
    found = metrics.per_user_figures(*(x[order] for x in columns), np.full(len(order), ITEMS), K)
    assert found == pytest.approx(
        {
            "users": LISTS,
            "ndcg": sk.ndcg_score(relevant, SCORES, k=K),
            "graded_ndcg": sk.ndcg_score(grades, SCORES, k=K),
            "full_ndcg": sk.ndcg_score(relevant, SCORES),
            "precision": sk.precision_score(relevant, LISTED, average="samples"),
            "recall": sk.recall_score(relevant, LISTED, average="samples"),
            "auc": mean_auc(relevant),
        }
    )


def test_an_item_that_cannot_be_listed_counts_as_the_last():
    found = metrics.full_rank_figures(np.array([1, 0]), np.array([5, 5]))
    assert found == {"auc": 0.5, "mpr": 0.5, "full_ndcg": 0.5, "unranked": 1}


def test_rmse():
    expected = sk.root_mean_squared_error(SCORES[0], SCORES[1])
    assert metrics.rmse(SCORES[0], SCORES[1]) == pytest.approx(expected)


@pytest.mark.parametrize("copies", [1, 5])
def test_the_interval_is_students_over_users_however_many_events_each_has(copies):
    gaps = SCORES[:, 0] - SCORES[:, 1]
    found = metrics.difference(np.repeat(3 * np.arange(LISTS), copies), np.repeat(gaps, copies))
    expected = stats.ttest_rel(SCORES[:, 0], SCORES[:, 1]).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected))


def test_a_timeline_by_day_and_by_week():
    times, gains = (np.array([10.5, 10.9, 11.1, 18.0]) * metrics.DAY, np.array([1, 0, 0.2, 0.8]))

    def rows(period):
        points = metrics.timeline(times, gains, period)
        return [(x["start"] / metrics.DAY, x["scored"], x["ndcg"], x["cumulative"]) for x in points]

    np.testing.assert_allclose(
        rows("day"), [(10, 2, 0.5, 0.5), (11, 1, 0.2, 0.4), (18, 1, 0.8, 0.5)]
    )
    np.testing.assert_allclose(rows("week"), [(10, 3, 0.4, 0.4), (17, 1, 0.8, 0.5)])
