"""What `blend` promises beyond the contract."""

from dataclasses import replace

import numpy as np

from driftrec.evaluation import ReplayOptions, replay_log
from driftrec.logfile import generate_log
from driftrec.schema.events import Events
from tests.engines import apply, ask, engine_of, events, events_of, listed, ndcg, ranks_by_asking

LOG = generate_log(20_000, users=600, items=1500)
END, YEAR = LOG.times[-1], 365 * 86_400


def scores(log, *models, **options):
    report = replay_log(log, ReplayOptions(models=list(models), **options))
    return [result["ndcg"] for result in report["results"]]


def share_listing(engine, item, n=10):
    return np.mean([item in listed(engine, user, n=n) for user in LOG.user_ids[:100]])


def test_it_beats_the_other_models_on_planted_tastes():
    blend, *others = scores(LOG, "blend", "mf", "amf", "trending")
    assert blend > 1.3 * max(others)


def test_it_beats_habit_where_people_repeat_themselves():
    blend, habit = scores(LOG, "blend", "habit", include_seen=True)
    assert blend > 1.15 * habit


def test_a_busy_site_does_as_well_as_a_quiet_one():
    quiet, copies = generate_log(3000, users=100, items=500), 20
    busy = replace(
        quiet,
        users=(quiet.users[:, None] * copies + np.arange(copies)).ravel().astype(np.int32),
        user_ids=list(map(str, range(len(quiet.user_ids) * copies))),
        **{name: getattr(quiet, name).repeat(copies) for name in ("items", "times", "types")},
    )
    assert scores(busy, "blend") > scores(quiet, "blend")


def test_a_new_item_that_takes_off_is_soon_listed():
    engine = engine_of("blend", events_of(LOG))
    apply(engine, events(*(f"{user} scoop" for user in LOG.user_ids[-8:]), time=END))
    assert share_listing(engine, "scoop", n=20) > 0.5


def test_a_backfill_does_not_trend():
    engine = engine_of("blend", events_of(LOG))
    apply(engine, events(*(f"old{user} relic" for user in range(3000)), time=END - YEAR))
    assert "relic" not in listed(engine, n=100)
    assert share_listing(engine, "relic") < 0.05


def test_history_that_is_sent_after_live_events_costs_nothing():
    starts = [15_000, *range(0, 15_000, 500)]
    late = engine_of("blend", *(events_of(LOG, start, start + 500) for start in starts))
    clean = engine_of("blend", events_of(LOG, 0, 15_500))
    late, clean = (ndcg(ranks_by_asking(engine, LOG, 15_500, 17_500)) for engine in (late, clean))
    assert late > 0.99 * clean


def test_a_flood_does_not_undo_what_was_learned():
    flood = Events(["bot"] * 100_000, ["spam", "i0"] * 50_000, [LOG.times[18_000]] * 100_000)
    clean, flooded = (engine_of("blend", events_of(LOG, 0, 18_000)) for _ in range(2))
    apply(flooded, flood)
    assert share_listing(flooded, "spam") < 0.05
    clean, flooded = (ndcg(ranks_by_asking(engine, LOG, 18_000)) for engine in (clean, flooded))
    assert flooded > 0.97 * clean


def test_a_guest_is_served_like_a_user():
    engine = engine_of("blend", events_of(LOG), events("ann i12", "ann i24", time=END))
    assert ask(engine, history=["i12", "i24"]).items == ask(engine, "ann").items


def test_a_purchase_moves_the_list_more_than_a_view():
    def share_of_its_taste(kind):
        engine = engine_of("blend", events_of(LOG), events("ann i5", f"ann i6 {kind}", time=END))
        return np.mean([int(item[1:]) % 12 == 6 for item in listed(engine, "ann", n=30)])

    assert share_of_its_taste("purchase") > share_of_its_taste("view")


def test_similar_items_and_reasons_stay_within_a_taste():
    engine = engine_of("blend", events_of(LOG))
    assert np.mean([int(item[1:]) % 12 == 3 for item in listed(engine, similar_to="i15")]) >= 0.8
    for entry in ask(engine, history=["i15", "i16"], explain=True).items:
        if (taste := int(entry.item[1:]) % 12) in (3, 4):
            assert entry.reason["items"][0] == f"i{12 + taste}"
