"""Credits each click and purchase to a list, and keeps each exposed user's outcome.

Nothing here is stored or part of the fold. A user's events are gone through again whenever any of
them has changed, so late events, merges, refunds and erasure need no code of their own.
"""

from collections import OrderedDict
from collections.abc import Mapping
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np

from driftrec.engine.earnings.ledgers import judge, ledger_of, roles_of
from driftrec.engine.facts.events import GONE, MAX_ORIGINS
from driftrec.engine.facts.experiments import Experiment
from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array, Steps, spans, zeros
from driftrec.kernels.earnings import add_up

_USERS_A_STEP, _EVENTS_A_STEP = 64, 8192


class Attribution:
    """Its steps may run between those of the fold, and several callers may take turns at them."""

    def __init__(self) -> None:
        self._start_afresh(None, {})

    def _start_afresh(self, table: object, weights: Mapping[str, float]) -> None:
        self._table, self._weights = table, weights
        self._read = 0  # events
        self._waiting: OrderedDict[int, None] = OrderedDict()  # users
        # By position:
        self._roles, self._origins = zeros(0, np.int8), zeros(0, np.int16)
        self._amounts = zeros(0, np.float64)
        self._outcomes: WeakKeyDictionary[Experiment, Array] = WeakKeyDictionary()

    def refresh(self, facts: Facts, weights: Mapping[str, float]) -> Steps[None]:
        """Catch up with the facts as they are at the first step."""
        goal, rounds = facts.events.length, None
        while True:
            if facts.events is not self._table or weights is not self._weights:
                self._start_afresh(facts.events, weights)
                goal, rounds = facts.events.length, None
            if self._read < min(goal, facts.events.length):
                self._read_events(facts)
            elif rounds is None:
                self._find_changed(facts)
                rounds = -(-len(self._waiting) // _USERS_A_STEP)
            elif rounds and self._waiting:
                users = list(islice(self._waiting, _USERS_A_STEP))
                for user in users:
                    del self._waiting[user]
                self._credit(facts, users)
                rounds -= 1
            else:
                return
            yield

    def sums(self, facts: Facts, first_day: int, days: int) -> Steps[Array]:
        """By origin, by day with one more place for all other days, and by figure."""
        columns = facts.events.columns
        roles, origins, amounts = self._roles, self._origins, self._amounts
        sums = np.zeros((2 + MAX_ORIGINS, days + 1, 3))
        for span in spans(min(len(roles), facts.events.length)):
            users, times = columns["users"][span], columns["times"][span]
            add_up(users, times, roles[span], origins[span], amounts[span], first_day, sums)
            yield
        for (origin, day), figures in facts.parking.earnings.items():
            sums[origin, day - first_day if 0 <= day - first_day < days else days] += figures
        return sums[: len(facts.events.origins.names)]

    def outcomes(self, experiment: Experiment) -> Array:
        """A row for each of its users."""
        return np.asarray(self._own_outcomes(experiment) + experiment.parked_outcomes)

    def _own_outcomes(self, experiment: Experiment) -> Array:
        held = self._outcomes.get(experiment, zeros((0, 3), np.float64))
        if len(held) < len(experiment.arms):
            held = np.pad(held, ((0, len(experiment.arms) - len(held)), (0, 0)))
        self._outcomes[experiment] = held
        return held

    def _read_events(self, facts: Facts) -> None:
        stop = min(facts.events.length, self._read + _EVENTS_A_STEP)
        positions, self._read = np.arange(self._read, stop), stop
        columns = facts.events.take(positions)
        users = columns["users"][roles_of(facts, self._weights, columns) > 0]
        self._waiting |= dict.fromkeys(users[users != GONE].tolist())

    def _find_changed(self, facts: Facts) -> None:
        changed = np.flatnonzero(facts.reshaped)
        facts.reshaped[changed] = False
        self._waiting |= dict.fromkeys(changed.tolist() if len(self._roles) else ())
        for experiment in facts.experiments.named.values():
            rows, experiment.unjudged = list(experiment.unjudged), set()
            is_first = experiment not in self._outcomes  # then all who matter are waiting anyway
            self._own_outcomes(experiment)[rows] = 0
            if len(self._roles) or not is_first:
                users = facts.users.find_all([experiment.users.names[row] for row in rows])
                self._waiting |= dict.fromkeys(users.tolist())

    def _credit(self, facts: Facts, users: list[int]) -> None:
        columns = facts.events.take(positions := facts.positions_of(*users))
        columns["roles"] = roles_of(facts, self._weights, columns)
        ledger, rows = ledger_of(columns)
        if len(rows) and len(self._roles) < facts.events.length:
            capacity = len(facts.events.columns["users"])
            self._roles, self._origins, self._amounts = (
                _longer(array, capacity) for array in (self._roles, self._origins, self._amounts)
            )
        self._roles[positions[rows]], self._origins[positions[rows]] = ledger.roles, ledger.origins
        self._amounts[positions[rows]] = ledger.amounts
        for experiment in facts.experiments.named.values():
            list_ids = columns["recommendations"][rows]
            judge(facts, experiment, users, ledger, list_ids, self._own_outcomes(experiment))


def _longer(array: Array, length: int) -> Array:
    longer = zeros(length, array.dtype)
    longer[: len(array)] = array
    return longer
