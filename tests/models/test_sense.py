"""The default lists make sense to a person who reads them."""

import numpy as np
import pytest

from driftrec.engine.saving import capture, restore
from driftrec.logfile import generate_log
from driftrec.schema.events import Events
from driftrec.schema.records import ItemChanges
from tests.engines import apply, ask, engine_of, events, events_of, listed, ndcg, ranks_by_asking

GENRES, FILMS, USERS, RATED = 6, 40, 500, 16
START, END = 1.7e9, 1.7e9 + USERS * 600
COUNTING = ["blend", "trending", "popular", "habit"]


def film_club():
    """Each user rates some hits and some films of one genre. Film `2-0` is genre 2's hit."""
    random, rows = np.random.default_rng(0), []
    fame = 1 / np.arange(2, FILMS + 2)
    for user in range(USERS):
        genres = np.where(
            random.random(RATED) < 0.7, user % GENRES, random.integers(GENRES, size=RATED)
        )
        films = {f"{genre}-{random.choice(FILMS, p=fame / fame.sum())}": 0 for genre in genres}
        rows += [(f"u{user}", film, START + 600 * user + turn) for turn, film in enumerate(films)]
    ratings = random.choice([3.0, 3.5, 4, 4, 5], len(rows)).tolist()
    return Events(*map(list, zip(*rows, strict=True)), ratings=ratings)


@pytest.fixture(scope="module")
def saved_club():
    return capture(engine_of("blend", film_club()))


@pytest.fixture
def club(saved_club):
    return restore(saved_club._replace(arrays={k: x.copy() for k, x in saved_club.arrays.items()}))


def of_genre(genre, films):
    return sum(film.startswith(f"{genre}-") for film in films)


def opinions(user, genre, kind="", rating=None, count=8):
    rows = (f"{user} {genre}-{film} {kind}" for film in range(count))
    return events(*rows, time=END, ratings=[rating] * count)


@pytest.mark.parametrize("genre", range(3))
def test_high_ratings_bring_a_genre_and_low_ones_keep_it_away(club, genre):
    apply(club, opinions("fan", genre, rating=5), opinions("foe", genre, rating=0.5))
    assert of_genre(genre, listed(club, "fan")) >= 8
    assert of_genre(genre, listed(club, "foe", n=30)) == 0
    assert of_genre(genre, listed(club, n=30)) > 0


def test_a_dislike_pushes_its_like_down_for_that_user_alone(club):
    mixed = [f"{genre}-{film}" for film in (9, 10) for genre in (0, 1)]
    apply(club, *(events(*(f"{user} {film}" for film in mixed), time=END) for user in "ab"))
    apply(club, opinions("a", 0, "thumbs_down", count=4))
    disliked = [f"0-{film}" for film in range(4)]
    picky, other = (listed(club, user, n=20, exclude=disliked) for user in "ab")
    assert of_genre(0, picky) < of_genre(0, other) > 4


def test_no_reason_cites_a_disliked_item(club):
    apply(club, events("a 0-0", "a 0-1", "a 1-0", time=END), opinions("a", 0, rating=1, count=2))
    reasons = [entry.reason for entry in ask(club, "a", explain=True).items]
    assert {item for reason in reasons for item in reason.get("items", ())} == {"1-0"}


def test_alike_keeps_to_the_genre_and_a_user_only_hides_what_they_saw(club):
    for film in "0-0", "0-20":
        assert of_genre(0, listed(club, similar_to=film)) >= 9
    alike = listed(club, similar_to="0-0", n=11)
    apply(club, events(f"a {alike[0]} impression", "b 3-0", f"b {alike[0]} dislike", time=END))
    assert listed(club, "a", similar_to="0-0")[0] == alike[0]
    assert alike[0] not in listed(club, "b", similar_to="0-0")
    assert of_genre(0, listed(club, "b", similar_to="0-0")) >= 9


def test_together_gives_what_is_taken_next_and_alike_its_kind():
    rows = []
    for user in range(300):
        kind = ("phone", "kettle", "tent")[user % 3]
        rows += [f"u{user} {kind}-{user // 3 % 4}", f"u{user} {kind}-cover"]
    engine = engine_of("blend", events(*rows))
    assert listed(engine, similar_to="phone-1", kind="together")[0] == "phone-cover"
    alike = listed(engine, similar_to="phone-1", n=4)
    assert all(item.startswith("phone") for item in alike)


@pytest.mark.parametrize("spec", COUNTING)
@pytest.mark.parametrize(
    ("taken", "undone"),
    [
        ("purchase", "Order Refunded"),
        ("transaction", "return"),
        ("addtocart", "remove_from_cart"),
        ("Product Added", "Product Removed"),
        ("view", "thumbs_down"),
    ],
)
def test_what_is_taken_back_stops_counting(spec, taken, undone):
    users = [f"u{user}" for user in range(7)]
    items, times = ["sent-back"] * 4 + ["kept"] * 3, [START] * 7
    engine = engine_of(spec, Events(users, items, times, [taken.lower()] * 7))
    assert listed(engine)[0] == "sent-back"
    apply(engine, Events(users[:2], items[:2], [START + 60] * 2, [undone.lower()] * 2))
    assert listed(engine)[0] == "kept"
    assert "sent-back" not in listed(engine, "u0")


def test_a_refund_takes_back_one_purchase_and_nothing_else():
    engine = engine_of("popular", events("a x view", "b x cart", "c x purchase", "d y"))
    before = ask(engine, "d").items[0].score
    apply(engine, events("a x refund", "b x refund", "stranger x refund"))
    assert ask(engine, "d").items[0].score == before == 1 + 2 + 3
    apply(engine, events("c x refund", "c x refund"))
    assert ask(engine, "d").items[0].score == 1 + 2


@pytest.mark.parametrize("spec", COUNTING)
def test_dislikes_count_against_an_item_but_each_person_once(spec):
    rows = [f"u{user} {item}" for user, item in enumerate("xxxxxxyyy")]
    engine = engine_of(spec, events(*rows, *["hater x dislike"] * 20))
    assert listed(engine) == ["x", "y"]
    apply(engine, events(*(f"v{user} x dislike" for user in range(4))))
    assert listed(engine) == ["y", "x"]


def test_one_person_does_not_steer_what_is_trending(club):
    before = listed(club)
    rare = [f"{genre}-{film}" for genre in range(GENRES) for film in range(30, FILMS)]
    for day in range(3):
        apply(club, events(*(f"eager {film} purchase" for film in rare * 5), time=END + day * 9e4))
    assert len(set(before) - set(listed(club))) <= 2


def test_a_test_event_today_does_not_top_a_loaded_history(club):
    before = listed(club), listed(club, "u7")
    apply(club, events("tester test-item", time=END + 3e8))
    assert listed(club) == before[0]
    assert "test-item" not in listed(club, "u7")
    assert len(set(before[1]) - set(listed(club, "u7"))) <= 2


def test_trending_fits_its_window_to_the_traffic():
    def after_a_new_hit(seconds_between):
        items = [f"hit-{n // 400}" if n % 2 else f"i{n % 50}" for n in range(4200)]
        times = (START + seconds_between * np.arange(4200)).tolist()
        return listed(engine_of("trending", Events([f"u{n}" for n in range(4200)], items, times)))

    assert after_a_new_hit(60)[0] == after_a_new_hit(20_000)[0] == "hit-10"


def test_an_id_outside_the_catalogue_needs_three_users(club):
    films = [f"{genre}-{film}" for genre in range(GENRES) for film in range(FILMS)]
    apply(club, ItemChanges([{"item": film} for film in films]))
    for user in "aaabc":
        assert all("typo" not in listed(club, reader, n=1000) for reader in (None, "u1"))
        apply(club, events(f"{user} typo", time=END))
    assert all("typo" in listed(club, reader, n=1000) for reader in (None, "u1"))


def test_a_few_titles_cast_no_doubt_on_the_other_ids(club):
    apply(club, ItemChanges([{"item": "0-0", "title": "The hit"}]), events("a new", time=END))
    assert "new" in listed(club, n=1000)


def test_a_crawler_costs_the_others_little():
    log = generate_log(13_000, 300, 2000, tastes=5)
    past = events_of(log, 0, 12_000)
    items = np.random.default_rng(0).permutation(sorted(set(past.items))).tolist()
    crawl = Events(["crawler"] * len(items), items, [past.times[-1]] * len(items))
    clean, crawled = (
        ndcg(ranks_by_asking(engine_of("blend", *records), log, 12_000))
        for records in ([past], [past, crawl])
    )
    assert crawled > 0.97 * clean


def test_a_big_basket_counts_in_full_for_its_buyer():
    basket = [f"i{item}" for item in range(400)]
    engine = engine_of("blend", events(*(f"a {item} purchase" for item in basket), "b other"))
    assert listed(engine, "a", n=1000) == ["other"]
    assert set(listed(engine, "b", n=1000)) == set(basket)
