"""Seeded logs with known structure, for the demo, the tests and the benchmarks.

Item `i7` belongs to taste `7 % tastes`, and so at first does user `u7`. Activity and popularity
are skewed. Events come in sessions, which stay within one taste and often step from an item to
the next of that taste (`i7`, then `i{7 + tastes}`). Two things drift: some users move on to
the next taste, and each taste's favourites give way to others.
"""

import numpy as np
from numpy.typing import NDArray

from driftrec.logfile.log import Log, renumber
from driftrec.schema.items import ItemChange

GENRES = (
    *("Jazz", "Techno", "Folk", "Metal", "Soul", "Ambient"),
    *("Punk", "Classical", "Reggae", "Hip-hop", "Country", "Disco"),
)
_LABELS = ("Harbour", "North Wind", "Paper Moon", "Red Kite", "Slow River", "Tin Roof", "Verge")
_FIRST_WORDS = (
    "Amber Broken Crimson Distant Electric Faded Golden Hollow Idle Jagged Kindred Lonely "
    "Midnight Northern Open Paper Quiet Restless Silver Tender Undone Velvet Wild"
)
_SECOND_WORDS = (
    "Avenue Bridges Compass Daylight Echoes Fever Gardens Harbour Islands Journey Kites Lanterns "
    "Mirrors Nights Orbit Parade Rivers Signals Thunder Umbrella Voices Weather Years Zenith Rain"
)

_SESSION_LENGTH = 6  # on average
_STAY_IN_TASTE = 0.85  # the share of sessions
_STEP_TO_NEXT = 0.35  # the share of a session's events
_TYPE_SHARES = {"play": 0.8, "like": 0.15, "purchase": 0.05}

Integers = NDArray[np.int64]


def generate_log(
    events: int,
    users: int,
    items: int,
    seed: int = 0,
    *,
    tastes: int = len(GENRES),
    drift: float = 0.3,
    every_item: bool = False,
    typed: bool = False,
    rated: bool = False,
    start: float = 1_700_000_000.0,
    days: float = 30.0,
) -> Log:
    """A log of `events` events among at most that many users and items.

    `drift` is the share of users who change taste, and of each taste's ranking that turns
    over. With `every_item` each item appears, and so does each user, given enough events.
    `typed` adds event types, and `rated` adds ratings, which are higher within one's taste.
    """
    random = np.random.default_rng(seed)
    tastes = min(tastes, items)
    elapsed = np.arange(events) / max(events, 1)

    opens_session = random.random(events) < 1 / _SESSION_LENGTH
    opens_session[:1] = True
    session = np.cumsum(opens_session) - 1
    sessions = np.count_nonzero(opens_session)
    visitor = _skewed(random, np.full(sessions, users), power=2)
    if every_item:
        _plant(random, visitor, users)

    changes_at = np.where(random.random(users) < drift, random.random(users), np.inf)
    own_taste = (visitor + (elapsed[opens_session] > changes_at[visitor])) % tastes
    stays = random.random(sessions) < _STAY_IN_TASTE
    taste = np.where(stays, own_taste, random.integers(tastes, size=sessions))[session]

    shelf = (items - taste + tastes - 1) // tastes  # how many items the taste has
    place = _skewed(random, shelf, power=3) - (elapsed * drift * np.sqrt(shelf)).astype(np.int64)
    place = _walk(place, jumps=opens_session | (random.random(events) >= _STEP_TO_NEXT))
    item = place % shelf * tastes + taste
    if every_item:
        _plant(random, item, items)

    types, type_names = np.zeros(events, np.int32), [""]
    if typed:
        drawn = random.choice(len(_TYPE_SHARES), events, p=list(_TYPE_SHARES.values()))
        types, type_names = renumber(drawn, list(_TYPE_SHARES))
    numbers = {}
    if rated:
        liking = np.where(item % tastes == own_taste[session], 4.2, 2.4)
        numbers["values"] = np.clip(np.round(random.normal(liking, 0.7)), 1, 5)

    user_codes, user_ids = renumber(visitor[session], [f"u{n}" for n in range(users)])
    item_codes, item_ids = renumber(item, [f"i{n}" for n in range(items)])
    times = start + elapsed * days * 86_400
    return Log(user_codes, item_codes, types, times, numbers, user_ids, item_ids, type_names)


def generate_catalogue(items: int) -> list[ItemChange]:
    """Made-up records for a generated log's items, with each default taste as a genre."""
    firsts, seconds = _FIRST_WORDS.split(), _SECOND_WORDS.split()
    catalogue = []
    for number in range(items):
        # The lists' lengths share no factor, so every pair is used before one returns.
        title = f"{firsts[number % len(firsts)]} {seconds[number * 7 % len(seconds)]}"
        volume = number // (len(firsts) * len(seconds))
        genre = GENRES[number % len(GENRES)]
        title += f", Vol. {volume + 1}" if volume else ""
        properties = {
            "label": _LABELS[number * 5 // 3 % len(_LABELS)],
            "price": 7.99 + number * 11 % 23,
            "year": 1970 + number * 13 % 56,
            "formats": ["download", "cd", "vinyl"][: 1 + number % 7 % 3],
            "sale": number % 11 == 0,
        }
        fields = {"title": f"{title} ({genre})", "categories": [genre], "properties": properties}
        catalogue.append({"item": f"i{number}", **fields})
    return catalogue


def _skewed(random: np.random.Generator, limits: Integers, power: float) -> Integers:
    """A number below each limit, the low ones most often."""
    return (random.random(len(limits)) ** power * limits).astype(np.int64)


def _walk(places: Integers, jumps: NDArray[np.bool_]) -> Integers:
    """Keep the places where `jumps` is set, and count up from each in between."""
    position = np.arange(len(places))
    last_jump = np.maximum.accumulate(np.where(jumps, position, 0))
    walked: Integers = places[last_jump] + position - last_jump
    return walked


def _plant(random: np.random.Generator, column: Integers, count: int) -> None:
    """Write each number below `count` over one random entry."""
    count = min(count, len(column))
    column[random.choice(len(column), count, replace=False)] = np.arange(count)
