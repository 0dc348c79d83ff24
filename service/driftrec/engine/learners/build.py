"""The one way to a new model: learn the facts as of one offset in time order, and catch up.

The facts move on meanwhile, at another pace on each replica. So a build reads a journal of them,
and what it ends with depends on the log alone.
"""

from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from driftrec.engine.facts.changes import Change
from driftrec.engine.facts.events import GONE
from driftrec.engine.facts.facts import Facts
from driftrec.engine.learners.inputs import Weighting, inputs_of
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.weights import Inputs
from driftrec.errors import InputError
from driftrec.kernels.arrays import WIDTH, Array, Steps, arrays_of, copied, spans
from driftrec.models import Spec, parse_spec

_SLICE_SECONDS = 0.02  # a build has a thread of its own, and pauses only to see if it should stop
_BYTES_A_USER, _BYTES_AN_EVENT = 8 * WIDTH, 12  # of the histories' cells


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
    changes: list[tuple[int, Change]] = field(default_factory=list)  # each after so many events

    def reserve(self, events: int) -> Steps[None]:
        if self.length + events > len(self.users):
            spare = events + self.length // 8
            self.users = yield from copied(self.users[: self.length], self.length + spare)

    def add_events(self, users: Array) -> None:
        self.users[self.length : self.length + len(users)] = users
        self.length += len(users)


class Build:
    def __init__(self, recipe: Recipe, journal: Journal, is_agreed: bool) -> None:
        self.recipe = recipe
        self.journal = journal
        self.is_agreed = is_agreed  # the log says that it takes over, once it has caught up
        self.is_dropped = False
        self.learner: Learner | None = None
        self._learned = self._followed = 0  # of the journal's events and changes

    @property
    def backlog(self) -> int:
        journal = self.journal
        return journal.length - self._learned + len(journal.changes) - self._followed

    @property
    def progress(self) -> float:
        return self._learned / max(1, self.journal.length)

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
        return arrays + _BYTES_A_USER * facts.user_count + _BYTES_AN_EVENT * facts.events.count

    def next_round(self, facts: Facts) -> Steps[Learner]:
        """Steps that learn the journal as it is at this call.

        They read nothing that a record can change, so another thread may run them.
        """
        journal, sizes = self.journal, (len(facts.users.names), len(facts.items.names))
        users, changes = journal.users[: journal.length], journal.changes[self._followed :]
        return self._learn(inputs_of(facts, self.recipe.weighting), sizes, users, changes)

    def _learn(
        self,
        inputs: Inputs,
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
            order = np.argsort(inputs.times[: self.journal.start], kind="stable").astype(np.int32)
            order = order[users[order] != GONE]
            self._learned = self.journal.start - len(order)
            yield from self._learn_events(learner, order, users[order])
        for length, change in [*changes, (len(users), None)]:
            positions = np.arange(self._learned, length, dtype=np.int32)
            yield from self._learn_events(learner, positions, users[self._learned : length])
            if change is not None:
                yield from learner.follow(change)
                self._followed += 1
                yield
        return learner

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
    return Journal(length, users, length, (yield from copied(terms, len(terms))))
