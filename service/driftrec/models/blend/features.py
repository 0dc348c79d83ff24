"""Every feature of `blend`, by name.

To add one, add a line to FEATURES and raise the model's layout. `scoring.py` fills in each `Match`,
and `context.py` each `Context`. The other kinds need no code.
"""

from collections import namedtuple
from typing import Any, NamedTuple, TypeVar

import numpy as np

from driftrec.kernels.arrays import padded
from driftrec.kernels.terms import CATEGORIES, DESCRIPTION, EMBEDDING, PROPERTIES, TITLE
from driftrec.models.base import DAY, HOUR

NEVER = np.inf
Kind = TypeVar("Kind")


class Count(NamedTuple):
    """Of an item: a count of its events that fades."""

    events: float = NEVER  # the half-life, in everybody's events
    seconds: float = NEVER  # the half-life in time
    added: float = 1  # by each event
    first: float = 0  # what a new item starts with
    weight: float = 0.7  # in the linear score, before anything is learned
    is_sampled: bool = False  # negatives are drawn by it; such counts come first


class Match(NamedTuple):
    """Of an item and a query: one number that `scoring.py` works out."""

    weight: float = 0


# What a sum adds up for each past event: the item's share of its neighbours in any session, in
# this session or in earlier ones; their strength over the root of its mass; the item's share of
# what followed it; or the past event itself, if it is with this item.
NEAR, NEAR_NOW, NEAR_BEFORE, NEAR_RAW, NEXT, OWN = SUMMANDS = range(6)


class Sum(NamedTuple):
    """Of an item and a query: a sum over the user's past events, in which older ones fade."""

    summand: int
    scale: float
    events: float = NEVER  # the half-life, in the user's events
    seconds: float = NEVER
    skipped: int = 0  # latest events that are left out
    weight: float = 1


class Likeness(NamedTuple):
    """Of an item and a query: the item's mean likeness to the past, in one kind of content."""

    kind: int
    events: float  # the half-life, in the user's events
    scale: float = 30
    weight: float = 1


class Resemblance(NamedTuple):
    """Of an item and a query: a sum over the past items that have it among their most alike."""

    events: float
    scale: float = 10
    weight: float = 1


class Context(NamedTuple):
    """Of a query, whatever the item. Only the network reads it."""


FEATURES: dict[str, Count | Match | Sum | Likeness | Resemblance | Context] = {
    "count_200_events": Count(events=200, is_sampled=True),
    "count_2000_events": Count(events=2000, is_sampled=True),
    "count_20000_events": Count(events=20_000, is_sampled=True),
    "count_20_events": Count(events=20, weight=1.5),
    "count_year": Count(seconds=365 * DAY),
    "count_15_minutes": Count(seconds=HOUR / 4, weight=0.2),
    "count_3_hours": Count(seconds=3 * HOUR, weight=0.2),
    "count_day": Count(seconds=DAY, weight=0.2),
    "count_4_days": Count(seconds=4 * DAY, weight=0.2),
    "count_20_days": Count(seconds=20 * DAY, weight=0.2),
    "novelty_12_hours": Count(seconds=DAY / 2, added=0, first=1000, weight=0),
    "novelty_10_days": Count(seconds=10 * DAY, added=0, first=1000, weight=0),
    "novelty_3000_events": Count(events=3000, added=0, first=1000, weight=0),
    "personal_score": Match(),  # the linear score less the prior, for the network alone
    "brief_affinity": Match(weight=2),
    "long_affinity": Match(weight=2),
    "near_last": Sum(NEAR, 120, events=0.01),
    "near_second_last": Sum(NEAR, 120, events=0.01, skipped=1),
    "near_last_few": Sum(NEAR, 120, events=1.2),
    "near_recent": Sum(NEAR, 60, events=4.3),
    "near_this_session": Sum(NEAR_NOW, 60, events=30),
    "near_earlier_sessions": Sum(NEAR_BEFORE, 60, events=30),
    "near_strength": Sum(NEAR_RAW, 4, events=8),
    "after_last": Sum(NEXT, 120, events=0.01),
    "after_second_last": Sum(NEXT, 120, events=0.01, skipped=1),
    "after_earlier": Sum(NEXT, 120, events=4, skipped=2),
    "own_ever": Sum(OWN, 4, weight=0.5),
    "own_last_few": Sum(OWN, 4, events=1, weight=0.5),
    "own_recent": Sum(OWN, 4, events=32, weight=0.5),
    "own_hour": Sum(OWN, 4, seconds=HOUR, weight=0.5),
    "own_week": Sum(OWN, 4, seconds=7 * DAY, weight=0.5),
    "own_60_days": Sum(OWN, 4, seconds=60 * DAY, weight=0.5),
    "title_like_last_few": Likeness(TITLE, 0.7),
    "title_like_recent": Likeness(TITLE, 6),
    "title_like_all": Likeness(TITLE, 40, scale=100),
    "description_like_last_few": Likeness(DESCRIPTION, 1),
    "description_like_all": Likeness(DESCRIPTION, 40, scale=100),
    "embedding_like_last_few": Likeness(EMBEDDING, 1),
    "embedding_like_all": Likeness(EMBEDDING, 40, scale=100),
    "categories_like_last_few": Likeness(CATEGORIES, 0.7),
    "categories_like_recent": Likeness(CATEGORIES, 6),
    "categories_like_all": Likeness(CATEGORIES, 40, scale=100),
    "properties_like_last_few": Likeness(PROPERTIES, 0.7),
    "properties_like_recent": Likeness(PROPERTIES, 6),
    "properties_like_all": Likeness(PROPERTIES, 40, scale=100),
    "resembles_last_few": Resemblance(0.7),
    "resembles_recent": Resemblance(6),
    "resembles_all": Resemblance(40),
    "bias": Context(),
    "has_no_history": Context(),
    "time_away": Context(),
    "is_active": Context(),
    "history_length": Context(),
    "last_item_popularity": Context(),
    "last_was_repeat": Context(),
    "last_gap": Context(),
    "session_length": Context(),
    "liking_for_hits": Context(),
    "liking_for_news": Context(),
    "liking_for_repeats": Context(),
    "steps_were_next": Context(),
    "steps_were_near": Context(),
    "last_step_was_next": Context(),
    "last_step_was_near": Context(),
}


def _of_kind(kind: type[Kind]) -> dict[str, Kind]:
    return {name: feature for name, feature in FEATURES.items() if isinstance(feature, kind)}


COUNTS, MATCHES, SUMS = _of_kind(Count), _of_kind(Match), _of_kind(Sum)
LIKENESSES, RESEMBLANCES = _of_kind(Likeness), _of_kind(Resemblance)
_OF_ITEMS, _OF_QUERIES = [*COUNTS, *MATCHES, *SUMS], [*_of_kind(Context)]

# Each feature's column in an item's row, or in the query's. Kernels read these as constants.
_Columns = namedtuple("_Columns", _OF_ITEMS + _OF_QUERIES)  # type: ignore[misc]
COLUMN: Any = _Columns(*range(len(_OF_ITEMS)), *range(len(_OF_QUERIES)))
CONTEXT_FEATURES = len(_OF_QUERIES)
FIRST_SUM = len(COUNTS) + len(MATCHES)
# Counts and sums are worked out a vector at a time, and the lanes beyond the last stay zero.
COUNT_LANES, SUM_LANES = padded(len(COUNTS)), padded(len(SUMS))
FIRST_CONTENT = padded(FIRST_SUM + SUM_LANES)  # these columns are in use only with a catalogue


def in_lanes(rows: Any) -> np.ndarray:
    """Rows of a number for each count or each sum, filled up with zeros to whole vectors."""
    rows = np.asarray(rows, np.float32)
    return np.pad(rows, ((0, 0), (0, padded(rows.shape[1]) - rows.shape[1])))
