"""The one way to a new model: learn the facts as of one offset in time order, and catch up.

The facts move on meanwhile, at another pace on each replica. So a build reads a journal of them,
and what it ends with depends on the log alone.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftrec.engine.facts.changes import Change, UsersReturned
from driftrec.engine.facts.events import GONE, Columns
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.parking import Census
from driftrec.engine.learners.inputs import Weighting, inputs_of
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.weights import Inputs
from driftrec.errors import InputError
from driftrec.kernels.arrays import WIDTH, Allocator, Array, Steps, arrays_of, copied, spans
from driftrec.models import Spec, parse_spec

_SLICE_SECONDS = 0.02  # a build has a thread of its own, and pauses only to see if it should stop
_BYTES_A_USER, _BYTES_AN_EVENT = 8 * WIDTH, 12  # of the histories' cells
_MOST_CELLS_A_USER, _MOST_CELLS_AN_EVENT = 4 * WIDTH, 24  # what is never written takes no room
_MOST_A_SLICE = 1 << 14


def parse_online_spec(text: str) -> Spec:
    spec = parse_spec(text)
    if not spec.model.online:
        raise InputError(
            f"{spec.name} is fitted in batches: replay can score it, but it cannot learn from "
            "each event",
            field="model",
        )
    return spec


class Recipe(Struct, frozen=True):
    number: int  # counts the builds that the log has called for
    spec: str
    weighting: Weighting


@dataclass
class Journal:
    """All that differs between the facts as they are, and as they were at each offset."""

    start: int  # the events before this were there when the build was called for
    users: Array  # of each event: as of the start, or else as of its arrival
    length: int
    terms: Array  # of each item, as of the start; no rows if there were none
    census: Census | None  # of the parked users, as of the start
    changes: list[tuple[int, Change]] = field(default_factory=list)  # each after so many events

    def reserve(self, events: int) -> Steps[None]:
        if self.length + events > len(self.users):
            spare = events + self.length // 8
            self.users = yield from copied(self.users[: self.length], self.length + spare)

    def add_events(self, users: Array) -> None:
        self.users[self.length : self.length + len(users)] = users
        self.length += len(users)


class Archive(NamedTuple):
    """All events as of a journal's start in time order, parked or not. They may lie on disk."""

    columns: Columns
    in_memory: int  # users up to here have their slots, and the parked ones follow
    users: int
    allocate: Allocator


class Build:
    def __init__(self, recipe: Recipe, journal: Journal, is_agreed: bool) -> None:
        self.recipe = recipe
        self.journal = journal
        self.is_agreed = is_agreed  # the log says that it takes over, once it has caught up
        self.is_dropped = False
        self.learner: Learner | None = None
        self.archive: Archive | None = None  # its first round needs one, if there is a census
        self._learned = self._followed = 0  # of the journal's events and changes
        self._archived = self._learned_archived = 0

    @property
    def backlog(self) -> int:
        journal = self.journal
        return journal.length - self._learned + len(journal.changes) - self._followed

    @property
    def progress(self) -> float:
        done = self._learned + self._learned_archived
        return done / max(1, self.journal.length + self._archived)

    def estimate_bytes(self, facts: Facts) -> int:
        """The memory that its model will take."""
        learner = Learner(parse_online_spec(self.recipe.spec), inputs_of(facts, Weighting()))
        rows = {"user": len(facts.users.names), "item": len(facts.items.names)}
        rows["described"] = min(rows["item"], len(facts.catalogue.terms))
        arrays = sum(
            rows[role.axis] * array.itemsize * int(np.prod(array.shape[1:]))
            for state in (learner.model, learner.common)
            for _, array, role in arrays_of(state)
            if role.axis in rows
        )
        return arrays + _BYTES_A_USER * facts.users.used + _BYTES_AN_EVENT * facts.events.count

    def next_round(self, facts: Facts) -> Steps[Learner]:
        """Steps that learn the journal as it is at this call.

        They read nothing that a record can change, so another thread may run them.
        """
        journal, sizes = self.journal, (len(facts.users.names), len(facts.items.names))
        users, changes = journal.users[: journal.length], journal.changes[self._followed :]
        inputs, serials = inputs_of(facts, self.recipe.weighting), facts.events.columns["serials"]
        return self._learn(inputs, serials, sizes, users, changes)

    def _learn(
        self,
        inputs: Inputs,
        serials: Array,
        sizes: tuple[int, int],
        users: Array,
        changes: list[tuple[int, Change]],
    ) -> Steps[Learner]:
        is_first_round = self.learner is None
        learner = self.learner = self.learner or Learner(
            parse_online_spec(self.recipe.spec), inputs
        )
        learner.inputs = inputs
        yield from learner.reserve(*sizes)
        if is_first_round:
            described = np.flatnonzero(self.journal.terms[:, 0]).astype(np.int32)
            for span in spans(len(described)):
                yield from learner.describe(described[span], self.journal.terms[described[span]])
            start = self.journal.start
            order = np.lexsort((serials[:start], inputs.times[:start])).astype(np.int32)
            order = order[users[order] != GONE]
            if self.archive:
                yield from self._learn_archive(learner, self.archive, sizes[0])
                yield from learner.extend(order, users[order])
                self._learned, self.archive = start, None
            else:
                self._learned = start - len(order)
                yield from self._learn_events(learner, order, users[order])
        for length, change in [*changes, (len(users), None)]:
            positions = np.arange(self._learned, length, dtype=np.int32)
            yield from self._learn_events(learner, positions, users[self._learned : length])
            if isinstance(change, UsersReturned):
                self._learned += change.events
                positions = np.arange(length, self._learned, dtype=np.int32)
                yield from learner.welcome(positions, users[positions], change, self.recipe.number)
            if change is not None:
                yield from learner.follow(change)
                self._followed += 1
                yield
        return learner

    def _learn_archive(self, learner: Learner, archive: Archive, slots: int) -> Steps[None]:
        """Everybody's history is needed meanwhile. Afterwards the learner has none."""
        live, columns = learner.inputs, dict(archive.columns)
        users = columns.pop("users")
        self._archived, learner.inputs = len(users), live._replace(**columns)  # type: ignore[arg-type]
        cells = _MOST_CELLS_A_USER * (archive.users + WIDTH) + _MOST_CELLS_AN_EVENT * len(users)
        learner.lodge(archive.users, cells, 0, archive.allocate)
        while (done := self._learned_archived) < len(users):
            positions = np.arange(done, min(len(users), done + _MOST_A_SLICE), dtype=np.int32)
            count = yield from learner.learn(positions, users[positions], _SLICE_SECONDS)
            self._learned_archived += count
            yield
        learner.inputs = live
        learner.lodge(slots, 0, archive.in_memory)

    def _learn_events(self, learner: Learner, positions: Array, users: Array) -> Steps[None]:
        done = 0
        while done < len(positions):
            count = yield from learner.learn(positions[done:], users[done:], _SLICE_SECONDS)
            done, self._learned = done + count, self._learned + count
            yield


def start_journal(facts: Facts) -> Steps[Journal]:
    length = facts.events.length
    users = yield from copied(facts.events.columns["users"][:length], length + length // 8)
    terms = facts.catalogue.terms[: len(facts.items.names)]
    terms = yield from copied(terms, len(terms))
    return Journal(length, users, length, terms, facts.parking.take_census())
