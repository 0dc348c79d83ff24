import json
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from driftrec.errors import InputError
from driftrec.evaluation import ReplayOptions, replay_log
from driftrec.evaluation.dataset import dataset_of
from driftrec.evaluation.passes import run_pass
from driftrec.logfile import generate_log
from driftrec.models import parse_spec
from tests.engines import replayed

LOG = generate_log(3000, 80, 200, tastes=4)
WEIGHTS = {"play": 1, "like": 0, "purchase": -1}  # one of each kind


def report(log=LOG, models=("popular",), **options):
    return replay_log(log, ReplayOptions(models=list(models), **options))


def plain_popular(dataset, start, is_frozen, baskets):
    """Each event's full rank under `popular`, and its number of choices."""
    counts, touched, waiting, found = Counter(), defaultdict(dict), [], []
    against = Counter()
    for position, event in enumerate(zip(dataset.users, *dataset.inputs[:3], strict=True)):
        user, item, time, kind = event
        is_tied = baskets and waiting and waiting[-1][2] == time
        if position <= start or not (is_frozen or is_tied):
            for who, what, _, how in waiting:
                if weight := dataset.inputs.weights[how]:
                    before = touched[who].get(what, 0)
                    if weight > 0:
                        counts[what] += 1
                    elif before >= 0:  # a dislike, which also takes back the user's own event
                        against[what] += 1 + before
                    touched[who][what] = weight
            waiting = []
        waiting.append(event)
        order = sorted(set(counts) - set(touched[user]), key=lambda x: (against[x] - counts[x], x))
        if position >= start and dataset.inputs.weights[kind] > 0:
            found.append((order.index(item) + 1 if item in order else 0, len(order)))
    return found


@pytest.mark.parametrize("baskets", [False, True])
@pytest.mark.parametrize("split", ["none", "time", "random", "online"])
def test_ranks_match_a_plain_replay(split, baskets):
    log = generate_log(1200, 30, 80, typed=True)
    log = replace(log, times=log.times // 20_000 * 20_000)
    options = ReplayOptions(
        protocol="strict", split=split, baskets=baskets, full_rank=True, weights=WEIGHTS
    )
    dataset = dataset_of(log, options)
    done = run_pass(parse_spec("popular"), dataset)
    expected = plain_popular(dataset, dataset.start, options.is_offline, baskets)
    assert np.column_stack([done.ranks, done.choices])[done.ranks >= 0].tolist() == [
        list(pair) for pair in expected
    ]
    ranks = replayed("popular", log, **dict(options) | {"k": 5, "full_rank": False})
    np.testing.assert_array_equal(ranks, np.where(done.ranks > 5, 0, done.ranks))


def test_a_random_split_is_a_seeded_partition():
    first, again, other = (
        dataset_of(LOG, ReplayOptions(split="random", seed=seed)).inputs.times for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(np.sort(first), LOG.times)
    assert first.tolist() == again.tolist() != other.tolist()
    assert np.flatnonzero(np.diff(first) < 0).tolist() == [2399]


@pytest.mark.parametrize("options", [{}, {"baskets": True}])
def test_a_repeat_is_not_scored_even_within_its_basket(options):
    found = report(replace(LOG, times=LOG.times // 86_400), **options)
    assert found["results"][0]["scored"] == len(set(zip(LOG.users, LOG.items, strict=True)))
    assert found["log"]["tied_share"] == 1


def test_everyone_getting_the_same_list_shows():
    popular, personal = report(models=["popular", "amf"], include_seen=True)["results"]
    assert 900 < popular["lists"] < 1100
    assert personal["coverage"] > 1.5 * popular["coverage"]
    assert popular["popular_share"] > 0.6 > personal["popular_share"]
    gap = personal["difference"]
    assert gap["low"] < gap["ndcg"] == pytest.approx(personal["ndcg"] - popular["ndcg"])


def test_new_and_returning_users_add_up():
    result = report(models=["mf"], protocol="strict")["results"][0]
    new, returning = result["new_users"], result["returning_users"]
    assert new == {"scored": len(LOG.user_ids), "ndcg": 0}
    assert returning["scored"] * returning["ndcg"] == pytest.approx(
        result["scored"] * result["ndcg"]
    )


def test_looking_at_a_model_does_not_change_it():
    options = ReplayOptions(models=["amf"], diagnostics=True, ranks=True)
    found = replay_log(LOG, options)
    ranks = replayed("amf", LOG)
    assert found["results"][0]["ranks"] == ranks[ranks >= 0].tolist()


def test_diagnostics_follow_the_scores():
    small, large = (
        result["diagnostics"]["timeline"][0]
        for result in report(
            models=[f"mf:learning_rate=1e-9,initial_size={size}" for size in (0.01, 0.1)],
            diagnostics=True,
        )["results"]
    )
    assert small["score_variance"] == pytest.approx(10 * (0.01**2 / 3) ** 2, rel=0.3)
    assert large["mean_score"] == pytest.approx(100 * small["mean_score"], rel=0.01)
    assert small["mean_gradient"] == pytest.approx(0.01, rel=0.3)  # a step of 1 in a hundred


def test_the_shape_of_a_log():
    shape = report(diagnostics=True)["log"]["shape"]
    assert sum(shape["days"]["events"]) == len(LOG)
    assert shape["days"]["items"][0] == len(set(LOG.items[: shape["days"]["events"][0]]))
    degrees = Counter(
        Counter(user for user, _ in set(zip(LOG.users, LOG.items, strict=True))).values()
    )
    assert dict(zip(shape["users"]["pairs"], shape["users"]["counts"], strict=True)) == degrees


def test_only_some_types_are_scored_and_all_are_learned():
    log = generate_log(1000, 30, 80, typed=True)
    every, some = (
        report(log, include_seen=True, ranks=True, score_types=types)["results"][0]["ranks"]
        for types in ("", "Like, purchase")
    )
    assert some == np.array(every)[log.types != log.type_names.index("play")].tolist()
    with pytest.raises(InputError, match="'buy'; its types are like, play, purchase"):
        report(log, score_types="buy")


def test_before_its_first_fit_a_model_predicts_the_mean_so_far():
    log = replace(generate_log(3, 2, 2), numbers={"values": np.array([4.0, 2.0, 5.0])})
    assert report(log, ["als"])["results"][0]["rmse"] == 2


def test_items_newer_than_the_fit_stay_out_of_the_diagnostics():
    result = report(models=["ials:refit_events=500"], diagnostics=True)["results"][0]
    assert 0 < max(point["score_variance"] for point in result["diagnostics"]["timeline"]) < 1


def test_days_need_times():
    with pytest.raises(InputError, match="no times"):
        report(replace(LOG, times=None), period="week")


@pytest.mark.parametrize("split", ["none", "time", "random", "online"])
@pytest.mark.parametrize(("events", "weight"), [(1, 1), (3, 1), (20, 0)])
def test_next_to_nothing_still_gives_a_valid_report(events, weight, split):
    log = generate_log(events, 2, 2, rated=True)
    everything = dict.fromkeys(["full_rank", "diagnostics", "ranks", "baskets"], True)
    weights = dict.fromkeys(["play"], weight)
    found = report(
        replace(log, type_names=["play"]), ["mf", "als"], split=split, weights=weights, **everything
    )
    assert json.loads(json.dumps(found, allow_nan=False)) == found
