"""What a model is: parameters, a state, and a few compiled functions of that state.

The state is a named tuple (see `kernels.arrays`) with a field `scorer`. Its class name must be
unique, since numba tells tuples apart by name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from driftrec.kernels.arrays import Array, Scratch, zeros
from driftrec.kernels.histories import SeenSet
from driftrec.kernels.jit import specialisable

HOUR, DAY = 3600.0, 86_400.0
MAX_HISTORY, MAX_DISLIKES = 4096, 32
MOST_NEW = 150  # items with no events that one request may ask to have scored
NEXT_ITEMS, ALIKE, TOGETHER = range(3)  # what a list is of
MAX_RATING = 1e15  # a larger value counts as this, so that its square stays finite


class Params(BaseModel):
    """A model's parameters. Each field has a default, bounds and a description."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )
    searched: ClassVar[tuple[str, ...]] = ()  # what `tune` varies; if empty, most positive numbers

    def changed(self) -> dict[str, Any]:
        """The fewest settings that give these parameters."""
        return self.model_dump(exclude_defaults=True)


class Batch(NamedTuple):
    """The learned events so far, for a model that is fitted to all of them at once."""

    users: Array
    items: Array
    weights: Array
    values: Array  # NaN where an event has none
    seed: int


@dataclass(frozen=True)
class Model:
    name: str
    summary: str
    params: type[Params]
    new_state: Callable[[Any], Any]  # from its parameters, with no users or items
    online: bool = True  # learns from each event, so that the service can run it
    # From a state with room for the batch's users and items, parameters and a batch, to a state.
    # An online model's `fit` follows its pass over the training part of an offline split.
    fit: Callable[[Any, Any, Batch], Any] | None = None
    rates: bool = False  # reads ratings, and has a `predict`
    # For a model that reads content: from its state, an item and some others, to the one of those
    # that it is most like in one field, the chief term that they share there, and their likeness.
    shared_term: Callable[[Any, int, list[int]], tuple[int, int, float]] | None = None
    scores_counts: bool = False  # a boost multiplies these, and is added to any others as its log2
    layout: int = 1  # raise it when the state's arrays change shape or meaning; services rebuild

    @property
    def reads_content(self) -> bool:
        """Whether it has a `describe`, and may list items with no events."""
        return self.shared_term is not None


class Past(NamedTuple):
    """The user's latest events, newest first."""

    items: Scratch
    times: Scratch
    weights: Scratch
    praises: Scratch  # how high a rating is, as in `praise_of`
    repeats: Scratch  # whether the user had already seen the item
    disliked: Scratch  # the items of their latest dislikes
    dislike_weights: Scratch  # below 0


def new_past() -> Past:
    return Past(
        items=zeros(MAX_HISTORY, np.int32),
        times=zeros(MAX_HISTORY, np.float64),
        weights=zeros(MAX_HISTORY),
        praises=zeros(MAX_HISTORY),
        repeats=zeros(MAX_HISTORY, np.bool_),
        disliked=zeros(MAX_DISLIKES, np.int32),
        dislike_weights=zeros(MAX_DISLIKES),
    )


class Query(NamedTuple):
    """Whom a list is for."""

    user: int  # -1 for a guest
    past: Past
    length: int  # of `past`, at most the scorer's `history_length`
    from_request: int  # how many of the first entries came with the request, at an infinite time
    events: int  # in the whole history
    dislikes: int  # the length of `past.disliked`, for a model that reads times
    purpose: int  # NEXT_ITEMS, or else `past` holds only the item that the list is about


class Earlier(NamedTuple):
    """What an event's user has already done with its item."""

    weight: float  # of the heaviest such event
    seconds: float  # since the latest
    quick_weight: float  # of the heaviest within a day
    quick_repeats: int  # how many there were within a day


class Event(NamedTuple):
    item: int
    time: float
    now: float  # the present, by the events so far
    age: float  # 0, unless the event is so far behind the present that it is history
    weight: float  # by its type and rating; above 0
    praise: float
    popularity_weight: float  # its weight, or less for one user's quick repeats
    earlier: Earlier
    events_that_day: int  # of its user; 0 for only a few
    value: float  # NaN where it has none
    is_repeat: bool
    is_new_item: bool
    number: int  # of events learned before it
    stream: np.uint64  # for its random draws


class Pool(NamedTuple):
    """Where negative samples come from."""

    items: Array  # the known items, in the order in which they were first learned
    size: int
    seen: SeenSet  # the user's


def prepare(state: Any, query: Query) -> bool:
    """Fill in the scorer's query vector and candidates, and say whether the model has a list."""
    return True


def rescore(state: Any, query: Query, keys: Array, count: int) -> None:
    """Replace the keys of the shortlist with final ones."""


def learn(state: Any, query: Query, event: Event, pool: Pool) -> None:
    """Learn one event. `prepare` has just run, and the history does not hold the event yet."""


def unlearn(state: Any, user: int, event: Event, pool: Pool) -> None:
    """Count an event against its item: a dislike, or a learned one that is taken back.

    Only a dislike can have a value. Its item may be one that the model has not learned of.
    """


def describe(state: Any, item: int, terms: Array, known: int) -> None:
    """Take an item's content, as a row of `kernels.terms`. `known` items have had an event."""


def predict(state: Any, query: Query, item: int) -> float:
    """The rating that the user would give, even to an unknown item; NaN before it knows any.

    `prepare` has just run.
    """
    return np.nan


def expect(state: Any, item: int) -> None:
    """Start loading the rows of an item that the next event names or recalls."""


describes = specialisable(describe)
expects = specialisable(expect)
predicts = specialisable(predict)
prepares = specialisable(prepare)
rescores = specialisable(rescore)
learns = specialisable(learn)
unlearns = specialisable(unlearn)
