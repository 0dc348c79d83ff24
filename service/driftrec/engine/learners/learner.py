"""A model with the arrays that it is learned beside. All of it is derived from the facts."""

import copy
import operator
import time
from typing import Any

import numpy as np

from driftrec.engine.facts.changes import (
    Change,
    EventsExpired,
    GuestJoined,
    ItemErased,
    ItemsDescribed,
    UsersDropped,
    UsersReturned,
)
from driftrec.engine.loops.answers import NO_LIST, Selection, answer, items_of_types, without_events
from driftrec.engine.loops.history import extend_histories
from driftrec.engine.loops.learning import Plan, describe_items, run
from driftrec.engine.loops.state import new_common_state
from driftrec.engine.loops.weights import Inputs
from driftrec.kernels.arrays import (
    WIDTH,
    Allocator,
    Array,
    Steps,
    arrays_of,
    copied,
    copy_of,
    finish,
    grown,
    padded,
    spans,
    with_arrays,
    zeros,
)
from driftrec.kernels.histories import (
    COUNT,
    POSITIVE,
    Histories,
    drop_before,
    drop_item,
    event_count,
    forget,
    latest_positive,
    new_histories,
    positions_of,
    renumber,
)
from driftrec.kernels.jit import Pinned
from driftrec.kernels.references import Reference
from driftrec.kernels.terms import HASHES, TERMS
from driftrec.models import Spec

LAYOUT = 6  # of `CommonState`, as `Model.layout` is of a model's own arrays
DEFAULT_SEED = 1
LEARN_ONLY = Plan(np.zeros(0, np.int32))
_SLICE_SECONDS = 0.0005  # of learning between two pauses
_USERS_A_STEP, _DESCRIBED_A_STEP = 4096, 16
_STAND_INS = 32  # latest items


class Learner:
    """Positions and users are arrays of 32-bit integers, which the kernels take on trust."""

    _model: Reference  # these follow the three states, and are what the kernels get
    _common: Reference
    _inputs: Reference

    def __init__(self, spec: Spec, inputs: Inputs, seed: int = DEFAULT_SEED) -> None:
        self.spec = spec
        self.inputs = inputs  # its owner replaces this whenever the facts' arrays are replaced
        self.model: Any = spec.new_state()
        self.common = new_common_state(seed)
        self._user_paths = [path for path, _, role in arrays_of(self.model) if role.axis == "user"]
        # Each kernel, for the model and for trending.
        self._runs, self._answers = (Pinned(run), Pinned(run)), (Pinned(answer), Pinned(answer))
        self._without_events, self._items_of_types = Pinned(without_events), Pinned(items_of_types)
        self._extend = Pinned(extend_histories)
        self._rate = 16 / _SLICE_SECONDS  # events a second
        self._describe, self._described_rows = Pinned(describe_items), 0
        self._twin_of: tuple[Any, ...] = ()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in ("model", "common", "inputs"):
            super().__setattr__(f"_{name}", Reference(value))
        if name == "common":
            self._trending = Reference(value.trending)

    def answer(
        self, selection: Selection, n: int, trending: bool = False
    ) -> tuple[Array, Array, bool]:
        """Up to n items, their scores, and whether the model has a list for this user."""
        items, scores = np.empty(n, np.int32), np.empty(n, np.float32)
        model, kernel = self._trending if trending else self._model, self._answers[trending]
        count = kernel.call(model, self._common, self._inputs, selection, items, scores)
        return items[: max(count, 0)], scores[: max(count, 0)], count != NO_LIST

    def best(self, selection: Selection, n: int) -> tuple[Array, Array, bool]:
        """The same, but that a stranger gets what is trending."""
        items, scores, is_personal = self.answer(selection, n)
        if not is_personal:
            items, scores, _ = self.answer(selection._replace(as_stranger=True), n, True)
        return items, scores, is_personal

    def without_events(self, selection: Selection, turn: int, n: int) -> list[int]:
        items = np.empty(n, np.int32)
        count = self._without_events.call(self._common, self._inputs, selection, turn, items)
        return items[:count].tolist()  # type: ignore[no-any-return]

    def items_of_types(self, user: int, is_wanted: Array) -> Array:
        histories = self.common.histories
        items = np.empty(event_count(histories, user), np.int32)
        return items[: self._items_of_types.call(histories, self.inputs, user, is_wanted, items)]

    def reader(self, last: "Learner | None" = None) -> "Learner":
        """A twin with scratch space of its own, for another thread while nothing is learned.

        The last one is used again, unless the arrays have been replaced since.
        """
        states = self.model, self.common, self.inputs
        if last and all(map(operator.is_, last._twin_of, states)):
            return last
        twin = copy.copy(self)
        twin.model, twin.common = (
            with_arrays(
                state, {path: copy_of(x) for path, x, of in arrays_of(state) if not of.saved}
            )
            for state in (self.model, self.common)
        )
        twin._twin_of = states
        return twin

    def rank(self, positions: Array, users: Array, plan: Plan, trending: bool) -> None:
        """Fill in the ranks of events that the plan does not learn."""
        model = self._trending if trending else self._model
        self._runs[trending].call(model, self._common, self._inputs, positions, users, plan)

    def reserve(self, users: int, items: int) -> Steps[None]:
        """Make room for these totals."""
        if users > len(self.common.histories.blocks):
            self.model = yield from grown(self.model, "user", users)
            self.common = yield from grown(self.common, "user", users)
        if items > len(self.common.takers):
            self.model = yield from grown(self.model, "item", items)
            self.common = yield from grown(self.common, "item", items)
        if self._described_rows:
            yield from self.reserve_content()

    def reserve_content(self) -> Steps[None]:
        if self._described_rows < (items := len(self.common.takers)):
            model = yield from grown(self.model, "term", HASHES)
            self.model, self._described_rows = (yield from grown(model, "described", items)), items

    def describe(self, items: Array, terms: Array) -> Steps[None]:
        """Tell the model of these items' content. There is a row of terms for each."""
        if self.spec.model.reads_content and len(items):
            yield from self.reserve_content()
            for span in spans(len(items), _DESCRIBED_A_STEP):
                self._describe.call(self._model, self._common, items[span], terms[span])
                yield

    def knows(self, items: Array, terms: Array) -> Array:
        """Which of these items have had an event, or have content that this model reads."""
        is_known = self.common.takers[items] > 0
        return np.asarray(
            is_known | (terms[items, 0] > 0) if self.has_content and len(terms) else is_known
        )

    @property
    def has_content(self) -> bool:
        return self._described_rows > 0

    def run(self, positions: Array, users: Array, plan: Plan) -> Steps[None]:
        """One pass over these events."""
        while (
            done := self._runs[0].call(
                self._model, self._common, self._inputs, positions, users, plan
            )
        ) < len(positions):
            yield from self._reserve_cells(len(self.common.histories.cells) + 64 * WIDTH)
            positions, users = positions[done:], users[done:]
            plan = plan._replace(ranks=plan.ranks[done:])

    def learn(self, positions: Array, users: Array, seconds: float = _SLICE_SECONDS) -> Steps[int]:
        """Learn about `seconds`' worth of the first of these events, and return their number."""
        count = max(1, int(self._rate * seconds))
        if count >= len(positions):
            yield from self.run(positions, users, LEARN_ONLY)
            return len(positions)
        began = time.perf_counter()
        yield from self.run(positions[:count], users[:count], LEARN_ONLY)
        self._rate = min(2 * self._rate, count / (time.perf_counter() - began))
        return count

    def learn_all(self, positions: Array, users: Array) -> Steps[None]:
        """Learn in short slices. Where they are cut has no effect on the result."""
        while (count := (yield from self.learn(positions, users))) < len(positions):
            positions, users = positions[count:], users[count:]
            yield

    def extend(self, positions: Array, users: Array) -> Steps[None]:
        """Add events, in time order, to the ends of these users' histories, and learn nothing."""
        while (
            done := self._extend.call(self.common.histories, self.inputs, positions, users)
        ) < len(positions):
            yield from self._reserve_cells(len(self.common.histories.cells) + 64 * WIDTH)
            positions, users = positions[done:], users[done:]

    def learned_of(self, users: list[int]) -> list[bytes]:
        """What the model holds of each, if it holds anything of users."""
        parts = [array[users].reshape(len(users), -1) for array in self._user_arrays()]
        return [row.tobytes() for row in np.hstack(parts, dtype="<f4")] if parts else []

    def welcome(
        self, positions: Array, users: Array, change: UsersReturned, build: int
    ) -> Steps[None]:
        """Take parked users back. `users` holds the user of each of their events."""
        yield from self.extend(positions, users)
        arrays = self._user_arrays()
        for user, learned in change.learned if arrays else ():
            if learned and build in learned:
                row = np.frombuffer(learned[build], "<f4")
                for array in arrays:
                    array[user], row = row[: array[user].size].squeeze(), row[array[user].size :]
            elif len(latest := latest_positive(self.common.histories, user, _STAND_INS)):
                # They were parked under an earlier build, so their items' vectors stand in.
                arrays[0][user] = self.model.scorer.vectors[self.inputs.items[latest]].mean(axis=0)

    def lodge(self, users: int, cells: int, kept: int = 0, allocate: Allocator = zeros) -> None:
        """Start the histories afresh in new arrays. The model remembers the first `kept` users."""
        moved = {}
        for path, array, role in arrays_of(self.model):
            if role.axis == "user":
                moved[path] = allocate((padded(users), *array.shape[1:]), array.dtype)
                moved[path][:kept] = array[:kept]
        empty = new_histories()
        blocks = allocate((padded(users), *empty.blocks.shape[1:]), empty.blocks.dtype)
        histories = empty._replace(blocks=blocks, cells=allocate((cells,), empty.cells.dtype))
        self.model = with_arrays(self.model, moved)
        self.common = self.common._replace(histories=histories)

    def follow(self, change: Change) -> Steps[None]:
        match change:
            case GuestJoined(guest, user):
                yield from self._join(guest, user)
            case UsersDropped(users):
                forget(self.common.histories, np.array(users, np.int32))
                for array in self._user_arrays():
                    array[users] = 0
            case ItemErased(item, users):
                drop_item(self.common.histories, self.inputs.items, np.array(users, np.int32), item)
            case ItemsDescribed(items, rows):
                terms = np.frombuffer(bytearray(rows), "<u4").reshape(-1, TERMS)
                yield from self.describe(np.array(items, np.int32), terms)
            case EventsExpired(before):
                histories, inputs = self.common.histories, self.inputs
                for span in spans(len(histories.blocks), _USERS_A_STEP // 8):
                    drop_before(
                        histories, inputs.items, inputs.times, span.start, span.stop, before
                    )
                    yield

    def renumbered(self, new_positions: Array) -> Steps[Histories]:
        """The histories as they will be once the events have moved. Models hold no positions."""
        histories = self.common.histories
        cells = histories.cells[: int(histories.used_lines[0]) * WIDTH]
        moved = histories._replace(cells=(yield from copied(cells, len(histories.cells))))
        for span in spans(len(histories.blocks), _USERS_A_STEP):
            renumber(moved, span.start, span.stop, new_positions)
            yield
        return moved

    def _join(self, guest: int, user: int) -> Steps[None]:
        """There is no pause while the user is incomplete."""
        events = sum(event_count(self.common.histories, each) for each in (guest, user))
        # Room for a list and a set, at worst just doubled, and all smaller blocks before them.
        used = int(self.common.histories.used_lines[0]) * WIDTH
        yield from self._reserve_cells(used + 32 * (events + WIDTH))
        histories = self.common.histories
        own, theirs = histories.blocks[[user, guest], POSITIVE, COUNT].tolist()
        for array in self._user_arrays() if theirs else ():
            array[user] = (own * array[user] + theirs * array[guest]) / (own + theirs)

        latest, added = positions_of(histories, user, 1), positions_of(histories, guest)
        joined = self._in_time_order(latest, added)
        if set(joined[: len(latest)].tolist()) == set(latest.tolist()):  # as at a login
            joined = joined[len(latest) :]
        else:
            joined = self._in_time_order(positions_of(histories, user), added)
            forget(histories, np.array([user], np.int32))
        finish(self.extend(joined, np.full(len(joined), user, np.int32)))

    def _in_time_order(self, *parts: Array) -> Array:
        positions = np.concatenate(parts)
        return np.asarray(positions[np.lexsort((positions, self.inputs.times[positions]))])

    def _reserve_cells(self, cells: int) -> Steps[None]:
        if cells > len(self.common.histories.cells):
            histories = yield from grown(self.common.histories, "cell", cells)
            self.common = self.common._replace(histories=histories)

    def _user_arrays(self) -> list[Array]:
        return [operator.attrgetter(path)(self.model) for path in self._user_paths]
