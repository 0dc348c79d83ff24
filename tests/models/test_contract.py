"""What every model in the registry must do."""

import numpy as np
import pytest
from annotated_types import Ge, Gt, Le

from driftrec import Recommender
from driftrec.engine.saving import capture, restore
from driftrec.errors import InputError
from driftrec.evaluation import ReplayOptions
from driftrec.evaluation.dataset import dataset_of
from driftrec.evaluation.passes import run_pass
from driftrec.logfile import generate_log
from driftrec.models import MODELS, parse_spec
from driftrec.schema.events import Events
from driftrec.schema.records import Configure
from tests.engines import (
    all_lists,
    apply,
    ask,
    engine_of,
    events,
    events_of,
    listed,
    ndcg,
    ranks_by_asking,
    replayed,
)

LOG = generate_log(3000, users=80, items=400, tastes=4, typed=True, rated=True)
every_model = pytest.mark.parametrize("name", MODELS)
online_models = pytest.mark.parametrize("name", [name for name in MODELS if MODELS[name].online])
batch_models = pytest.mark.parametrize("name", [x for x in MODELS if not MODELS[x].online])
rating_models = pytest.mark.parametrize("name", [x for x in MODELS if MODELS[x].rates])


@every_model
def test_parameters_are_described_and_checked(name):
    assert all(field.description for field in MODELS[name].params.model_fields.values())
    assert str(parse_spec(f" {name} : ")) == name
    with pytest.raises(InputError, match=f"{name} has no parameter 'colour'"):
        parse_spec(f"{name}:colour=red")


@every_model
def test_replay_is_repeatable_and_cannot_see_the_future(name):
    ranks = replayed(name, LOG)
    changed = generate_log(3000, users=80, items=400, tastes=4, typed=True, rated=True)
    changed.items[2500:] = changed.items[:500]
    np.testing.assert_array_equal(replayed(name, changed)[:2500], ranks[:2500])
    first_events = np.unique(LOG.items, return_index=True)[1]
    assert not ranks[first_events].any()
    assert ndcg(ranks) > 0


@online_models
@pytest.mark.parametrize("include_seen", [False, True])
def test_replay_gives_the_ranks_that_the_lists_had(name, include_seen):
    ranks = replayed(name, LOG, k=200, include_seen=include_seen)[:1500]
    asked = ranks_by_asking(engine_of(name), LOG, stop=1500, k=200, include_seen=include_seen)
    np.testing.assert_array_equal(asked[ranks >= 0], ranks[ranks >= 0])


@online_models
def test_lists_are_full_ordered_and_unseen(name):
    engine = engine_of(name, events_of(LOG))
    for user in range(0, len(LOG.user_ids), 9):
        seen = {LOG.item_ids[item] for item in LOG.items[LOG.users == user]}
        entries = ask(engine, LOG.user_ids[user], n=1000).items
        assert sorted(entry.item for entry in entries) == sorted(set(LOG.item_ids) - seen)
        scores = [entry.score for entry in entries]
        assert scores == sorted(scores, reverse=True)
        assert ask(engine, LOG.user_ids[user], n=7).items == entries[:7]


@online_models
def test_the_scans_bounds_follow_what_is_learned(name):
    learner = engine_of(name, events_of(LOG)).models.learner_of("default")
    for scorer in learner.model.scorer, learner.common.trending.scorer:
        np.testing.assert_allclose(scorer.norms, np.linalg.norm(scorer.vectors, axis=1), 1e-5)
        for peaks, values in (scorer.prior_peaks, scorer.priors), (scorer.norm_peaks, scorer.norms):
            assert (peaks[np.arange(len(values)) // 16] >= values).all()


@online_models
def test_batches_reads_snapshots_and_builds_change_nothing(name):
    whole = engine_of(name, events_of(LOG))
    pieces = engine_of(name)
    for start, stop in [(0, 1), (1, 17), (17, 1200), (1200, 1201), (1201, 3000)]:
        all_lists(pieces, LOG.user_ids[:5], explain=True)
        pieces = restore(capture(pieces))
        apply(pieces, events_of(LOG, start, stop))
    built = engine_of("trending:half_life=1", events_of(LOG), Configure(name))
    for engine in (pieces, built):
        assert all_lists(engine, LOG.user_ids) == all_lists(whole, LOG.user_ids)


@online_models
def test_a_new_user_and_a_new_item_count_at_once(name):
    engine = engine_of(name, events_of(LOG), events("newcomer novelty", values=[4.0]))
    assert ask(engine, "newcomer").source == "model"
    assert "novelty" in listed(engine, LOG.user_ids[0], n=1000)
    assert "novelty" not in listed(engine, "newcomer", n=1000)


@online_models
def test_one_user_cannot_flood_the_lists(name):
    flood = Events(["bot"] * 20_000, ["spam"] * 20_000, [LOG.times[-1]] * 20_000)
    flood.values = [5.0] * 20_000
    engine = engine_of(name, events_of(LOG), flood)
    lists = [listed(engine, user, n=5) for user in [*LOG.user_ids, "stranger"]]
    assert np.mean(["spam" in items for items in lists]) < 0.1


def extreme_specs(name):
    """Each number at its greatest, then at its least. Sizes are left to the defaults."""
    for kinds in ((Le,), (Ge, Gt)):
        extremes = [
            f"{key}={getattr(bound, type(bound).__name__.lower()) + 1e-30 * isinstance(bound, Gt)}"
            for key, field in MODELS[name].params.model_fields.items()
            for bound in field.metadata
            if isinstance(bound, kinds) and key != "factors"
        ]
        yield f"{name}:{','.join(extremes)}"


@online_models
def test_every_number_stays_finite(name):
    random, count = np.random.default_rng(0), 400
    wild = Events(
        [f"u{user}" for user in random.integers(5, size=count)],
        [f"i{item}" for item in random.integers(60, size=count)],
        random.choice([-2e9, 0, 1.7e9, 1.7e9 + 1, 4e9], count).tolist(),
        random.choice(["heavy", "light", "", "dislike"], count).tolist(),
        random.choice([-1e6, 0, 1e6, None], count).tolist(),
    )
    for spec in (name, *extreme_specs(name)):
        engine = engine_of(spec, wild, weights={"heavy": 100, "light": 1e-30, "dislike": -1})
        for path, array in capture(engine).arrays.items():
            assert path.startswith("facts.") or np.isfinite(array).all(), (spec, path)
        lists = all_lists(engine, ["u0", "u1"], include_seen=True, history=["i1"])
        assert np.isfinite([entry.score for listing in lists for entry in listing.items]).all()


@batch_models
def test_a_batch_model_says_why_it_cannot_be_served(name):
    with pytest.raises(InputError, match="batches"):
        Recommender(name)


@batch_models
def test_a_batch_model_has_lists_from_its_first_fit(name):
    ranks = replayed(f"{name}:refit_events=1000", LOG, protocol="strict")
    assert not ranks[:1000].any()
    assert ranks[1000:1020].any()


@rating_models
def test_a_rating_is_predicted_within_the_scale_and_before_it_is_read(name):
    def predicted(log):
        return run_pass(parse_spec(name), dataset_of(log, ReplayOptions())).predictions

    changed = generate_log(3000, users=80, items=400, tastes=4, typed=True, rated=True)
    changed.numbers["values"][2000:] = 1
    first, second = predicted(LOG), predicted(changed)
    assert 1 <= first[100:].min() < first[100:].max() <= 5
    np.testing.assert_array_equal(first[:2001], second[:2001])
    assert second[2500:].mean() < first[2500:].mean() - 0.2
