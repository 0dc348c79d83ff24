"""A model with the arrays that it is learned beside. All of it is derived from the facts."""

import time
from typing import Any

import numpy as np

from driftrec.engine.kernels.lists import NO_LIST, Question, answer, items_of_types, without_events
from driftrec.engine.kernels.steps import Trial, refile, run
from driftrec.engine.kernels.world import Source, Stream, new_world
from driftrec.kernels.arrays import WIDTH, Array, Steps, arrays_of, grown
from driftrec.kernels.histories import (
    COUNT,
    POSITIVE,
    Histories,
    event_count,
    forget,
    last_position,
    positions_of,
)
from driftrec.kernels.jit import Pinned
from driftrec.models import Spec

LAYOUT = 2  # raise it whenever derived arrays change shape or meaning; services then relearn
DEFAULT_SEED = 1
LEARN_ONLY = Trial(np.zeros(0, np.int32))
_SLICE_SECONDS = 0.0005  # of learning between two pauses


def _with_more_cells(histories: Histories) -> Steps[Histories]:
    return grown(histories, "cell", len(histories.cells) + 64 * WIDTH)


def refiled(histories: Histories, source: Source, positions: Array) -> Steps[Histories]:
    """The histories with these events added, and grown if need be."""
    while len(positions := positions[refile(histories, source, positions) :]):
        histories = yield from _with_more_cells(histories)
    return histories


class Learner:
    def __init__(self, spec: Spec, seed: int = DEFAULT_SEED) -> None:
        self.spec = spec
        self.model: Any = spec.new_state()
        self.world = new_world(seed)
        # Each kernel, for the model and for trending.
        self._runs, self._answers = (Pinned(run), Pinned(run)), (Pinned(answer), Pinned(answer))
        self._without_events, self._items_of_types = Pinned(without_events), Pinned(items_of_types)
        self._slice = 16  # events

    def answer(
        self, source: Source, question: Question, n: int, trending: bool = False
    ) -> tuple[Array, Array, bool]:
        """Up to n items, their scores, and whether the model has a list for this query."""
        items, scores = np.empty(n, np.int32), np.empty(n, np.float32)
        model = self.world.trending if trending else self.model
        count = self._answers[trending].call(model, self.world, source, question, items, scores)
        return items[: max(count, 0)], scores[: max(count, 0)], count != NO_LIST

    def best(self, source: Source, question: Question, n: int) -> tuple[Array, Array, bool]:
        """The same, but that a stranger gets what is trending."""
        items, scores, is_personal = self.answer(source, question, n)
        if not is_personal:
            items, scores, _ = self.answer(source, question._replace(as_stranger=True), n, True)
        return items, scores, is_personal

    def without_events(self, source: Source, question: Question, turn: int, n: int) -> list[int]:
        items = np.empty(n, np.int32)
        count = self._without_events.call(self.world, source, question, turn, items)
        return items[:count].tolist()  # type: ignore[no-any-return]

    def items_of_types(self, stream: Stream, user: int, is_wanted: Array) -> Array:
        histories = self.world.histories
        items = np.empty(event_count(histories, user), np.int32)
        return items[: self._items_of_types.call(histories, stream, user, is_wanted, items)]

    def rank(self, source: Source, position: int, trial: Trial, trending: bool) -> int:
        """The rank of one event, which is not learned."""
        model = self.world.trending if trending else self.model
        self._runs[trending].call(model, self.world, source, position, position + 1, trial)
        return int(trial.ranks[0])

    def reserve(self, users: int, items: int) -> Steps[None]:
        """Make room for these totals."""
        if users > len(self.world.histories.blocks):
            self.model = yield from grown(self.model, "user", users)
            self.world = yield from grown(self.world, "user", users)
        if items > len(self.world.known):
            self.model = yield from grown(self.model, "item", items)
            self.world = yield from grown(self.world, "item", items)

    def run(self, source: Source, start: int, stop: int, trial: Trial) -> Steps[None]:
        """One pass over the events from `start` up to `stop`."""
        while (
            reached := self._runs[0].call(self.model, self.world, source, start, stop, trial)
        ) < stop:
            histories = yield from _with_more_cells(self.world.histories)
            self.world = self.world._replace(histories=histories)
            start, trial = reached, trial._replace(ranks=trial.ranks[reached - start :])

    def learn(self, source: Source, start: int, stop: int) -> Steps[None]:
        """Learn in short slices. Where they are cut has no effect on the result."""
        while start < stop:
            end, began = min(stop, start + self._slice), time.perf_counter()
            yield from self.run(source, start, end, LEARN_ONLY)
            if end < stop:
                fitting = self._slice * _SLICE_SECONDS / (time.perf_counter() - began)
                self._slice = max(1, min(2 * self._slice, int(fitting)))
                yield
            start = end

    def positions(self, user: int) -> Array:
        return positions_of(self.world.histories, user)

    def set_history(self, source: Source, user: int, positions: Array) -> Steps[None]:
        """Replace a user's history. There is no pause while it is incomplete."""
        yield from self._reserve_history(len(positions))
        forget(self.world.histories, user)
        refile(self.world.histories, source, positions)

    def join_history(self, source: Source, user: int, positions: Array) -> Steps[None]:
        """Add events to a user's history, each in its place."""
        if (positions > last_position(self.world.histories, user)).all():  # as at a login
            yield from self._reserve_history(
                event_count(self.world.histories, user) + len(positions)
            )
            refile(self.world.histories, source, positions)
        else:
            both = np.concatenate([self.positions(user), positions])
            yield from self.set_history(source, user, np.sort(both, kind="stable"))

    def _reserve_history(self, events: int) -> Steps[None]:
        """Room for a list and a set, at worst just doubled, and all smaller blocks before them."""
        histories = self.world.histories
        needed = int(histories.used_lines[0]) * WIDTH + 32 * (events + WIDTH)
        if needed > len(histories.cells):
            histories = yield from grown(histories, "cell", needed)
            self.world = self.world._replace(histories=histories)

    def _user_arrays(self) -> list[Array]:
        return [array for _, array, role in arrays_of(self.model) if role.axis == "user"]

    def absorb(self, user: int, guest: int) -> None:
        """Average what was learned of two users into the first, by their numbers of events."""
        own, theirs = self.world.histories.blocks[[user, guest], POSITIVE, COUNT].tolist()
        for array in self._user_arrays() if theirs else ():
            array[user] = (own * array[user] + theirs * array[guest]) / (own + theirs)

    def forget(self, users: list[int]) -> None:
        for user in users:
            forget(self.world.histories, user)
        for array in self._user_arrays():
            array[users] = 0
