"""The events of a replay in the order in which models meet them, and which of them count."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftrec.engine.facts.catalogue import Catalogue
from driftrec.engine.learners.inputs import Weighting, inputs_from
from driftrec.engine.loops.weights import Inputs, weigh
from driftrec.errors import InputError
from driftrec.evaluation.options import ReplayOptions
from driftrec.kernels.arrays import Array
from driftrec.logfile.log import Log
from driftrec.models.base import MAX_RATING, Batch
from driftrec.schema.event_types import are_among
from driftrec.schema.events import COLUMNS, OPTIONAL_NUMBERS
from driftrec.schema.fields import parse_type


def first_of_pairs(users: Array, items: Array, among: Array) -> Array:
    """Of the flagged events, those that are the first with their user and item."""
    positions = np.flatnonzero(among)
    pairs = users[positions].astype(np.int64) << 32 | items[positions]
    first = np.zeros(len(users), np.bool_)
    first[positions[np.unique(pairs, return_index=True)[1]]] = True
    return first


def training_length(events: int, test_share: float) -> int:
    return round(events * (1 - test_share))


def _values(values: Array, ratings: Array) -> Array:
    """Each event's value, or else its rating. Either column may be empty."""
    if not (len(values) and len(ratings)):
        return values if len(values) else ratings
    return np.where(np.isnan(values), ratings, values)


@dataclass(frozen=True)
class Dataset:
    log: Log  # for its ids; the events are those below
    users: Array
    inputs: Inputs
    options: ReplayOptions

    def __len__(self) -> int:
        return len(self.users)

    def select(self, rows: Array | slice) -> "Dataset":
        columns = self.inputs._asdict().items()
        selected = {name: cells[rows] for name, cells in columns if name in COLUMNS and len(cells)}
        return replace(self, users=self.users[rows], inputs=self.inputs._replace(**selected))

    def under(self, options: ReplayOptions) -> "Dataset":
        """The events that these options' protocol keeps, with their test part last."""
        rows = np.arange(len(self))
        if options.protocol == "strict":
            rows = rows[first_of_pairs(self.users, self.inputs.items, self.learned) | ~self.learned]
        if options.split == "random":
            shuffled = np.random.default_rng(options.seed).permutation(rows)
            parts = np.split(shuffled, [training_length(len(rows), options.test_share)])
            rows = np.concatenate([np.sort(part) for part in parts])
        return replace(self.select(rows), options=options)

    @property
    def start(self) -> int:
        """The events before this one are only learned."""
        options = self.options
        return 0 if options.split == "none" else training_length(len(self), options.test_share)

    @cached_property
    def weights(self) -> Array:
        weights = np.empty(len(self))
        weigh(self.inputs, weights)
        return weights

    @cached_property
    def learned(self) -> Array:
        """The positive events."""
        return self.weights > 0

    @cached_property
    def rated(self) -> Array:
        """The events that the rating models learn, dislikes among them."""
        return np.asarray((self.weights != 0) & np.isfinite(self.values))

    @cached_property
    def tested(self) -> Array:
        return np.asarray(self.learned & self.in_test)

    @cached_property
    def in_test(self) -> Array:
        """The events in the test part that are of a scored type."""
        tested = np.arange(len(self)) >= self.start
        names = self.log.type_names
        wanted = set(map(parse_type, self.options.score_types.split(","))) - {""}
        if missing := [name for name in sorted(wanted) if not any(are_among(names, [name]))]:
            found = ", ".join(sorted(filter(None, names))[:20]) or "none"
            message = f"the log has no event of type {missing[0]!r}; its types are {found}"
            raise InputError(message, field="score_types")
        if wanted:
            tested &= np.array(are_among(names, wanted))[self.inputs.types]
        return tested

    @cached_property
    def scorable(self) -> Array:
        """As `tested`, less the repeats that the loop misses where it ranks ahead of learning."""
        options = self.options
        if options.include_seen or not (options.baskets or options.is_offline):
            return self.tested
        return self.tested & first_of_pairs(self.users, self.inputs.items, self.tested)

    @cached_property
    def horizons(self) -> Array:
        """For each event, how many events have been learned when it is ranked."""
        positions = np.arange(len(self))
        if self.options.is_offline:
            return np.minimum(positions, self.start)
        if self.options.baskets:
            opens = np.diff(self.inputs.times, prepend=-np.inf) != 0
            opens |= positions == self.start
            return np.maximum.accumulate(positions * opens)
        return positions

    @cached_property
    def by_stranger(self) -> Array:
        """Whether nothing had been learned of each event's user when it was ranked."""
        users, first = self.users, np.full(len(self.log.user_ids), len(self))
        np.minimum.at(first, users[self.learned], np.flatnonzero(self.learned))
        return np.asarray(first[users] >= self.horizons)

    @cached_property
    def earlier_events(self) -> Array:
        """For each event, how many with its item had been learned when it was ranked."""
        items = self.inputs.items.astype(np.int64) << 32
        learned = np.sort((items | np.arange(len(self)))[self.learned])
        return np.asarray(learned.searchsorted(items | self.horizons) - learned.searchsorted(items))

    @cached_property
    def values(self) -> Array:
        values = _values(self.inputs.values, self.inputs.ratings)
        return values if len(values) else np.full(len(self), np.nan)

    @cached_property
    def mean_ratings(self) -> Array:
        """For each event, the mean of the ratings learned by then, or NaN."""
        rated = self.rated
        values = np.where(rated, np.clip(self.values, -MAX_RATING, MAX_RATING), 0)
        sums, counts = (np.append(0, np.cumsum(x))[self.horizons] for x in (values, rated))
        return np.asarray(sums / np.where(counts, counts, np.nan))

    @property
    def is_rated(self) -> bool:
        return bool(self.rated.any())

    def batch(self, stop: int, with_dislikes: bool) -> Batch:
        rows = np.flatnonzero((self.learned | (self.rated & with_dislikes))[:stop])
        weights, seed = np.abs(self.weights[rows]), self.options.seed
        return Batch(self.users[rows], self.inputs.items[rows], weights, self.values[rows], seed)


def dataset_of(log: Log, options: ReplayOptions) -> Dataset:
    if log.times is None and options.period != "auto":
        raise InputError(f"the log has no times, so it has no {options.period}s", field="period")
    times = np.arange(len(log), dtype=np.float64) if log.times is None else log.times  # 1 s apart
    numbers = dict.fromkeys(OPTIONAL_NUMBERS, np.zeros(0)) | log.numbers
    columns: dict[str, Array] = {"items": log.items, "times": times, "types": log.types, **numbers}
    if options.protocol == "strict":  # a rating is only a value there
        columns |= {
            "values": _values(columns["values"], columns["ratings"]),
            "ratings": np.zeros(0),
        }
    weighting = Weighting(options.weights, log.rating_scale)
    inputs = inputs_from(columns, log.type_names, weighting, Catalogue())
    if log.described:
        inputs = inputs._replace(**log.described._asdict())
    return Dataset(log, log.users, inputs, options).under(options)
