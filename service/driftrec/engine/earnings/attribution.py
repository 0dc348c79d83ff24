"""Credits each click and purchase to a list, and keeps each exposed user's outcome.

Nothing here is stored or part of the fold. A user's events are gone through again whenever any of
them has changed, so late events, merges, refunds and erasure need no code of their own.
"""

from collections import OrderedDict
from collections.abc import Mapping
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np

from driftrec.engine.facts.events import GONE, MAX_ORIGINS
from driftrec.engine.facts.experiments import Experiment
from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array, Steps, spans, zeros
from driftrec.kernels.earnings import CLICK, NOTHING, PURCHASE, REFUND, Ledger, add_up, credit
from driftrec.schema.event_types import meanings
from driftrec.schema.origins import SERIAL_BITS, origin_of

CLICKED, CONVERTED, REVENUE = range(3)  # of an outcome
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
        return sums[: len(facts.events.origins.names)]

    def outcomes(self, experiment: Experiment) -> Array:
        """A row for each of its users."""
        held = self._outcomes.get(experiment, zeros((0, 3), np.float64))
        if len(held) < len(experiment.arms):
            held = np.pad(held, ((0, len(experiment.arms) - len(held)), (0, 0)))
        self._outcomes[experiment] = held
        return held

    def _roles_of(self, facts: Facts, positions: Array) -> tuple[Array, Array, Array]:
        """Each event's role, own origin and amount. A type of no known kind may earn money too."""
        types, columns = meanings(facts.types.names, self._weights), facts.events.columns
        by_type = [
            (kind == "purchase", kind == "refund", kind is None and weight > 0, weight > 0)
            for kind, weight, _ in types
        ]
        buys, refunds, may_earn, takes = np.array(by_type)[columns["types"][positions]].T
        origins = _cells(columns["recommendations"], positions, 0) >> SERIAL_BITS
        amounts = _cells(columns["amounts"], positions, np.nan)
        is_purchase = buys | (may_earn & (amounts > 0))
        roles = np.select([is_purchase, refunds, takes & (origins > 0)], [PURCHASE, REFUND, CLICK])
        return roles, origins, amounts

    def _read_events(self, facts: Facts) -> None:
        stop = min(facts.events.length, self._read + _EVENTS_A_STEP)
        positions, self._read = np.arange(self._read, stop), stop
        users = facts.events.columns["users"][positions[self._roles_of(facts, positions)[0] > 0]]
        self._waiting |= dict.fromkeys(users[users != GONE].tolist())

    def _find_changed(self, facts: Facts) -> None:
        changed = np.flatnonzero(facts.reshaped)
        facts.reshaped[changed] = False
        self._waiting |= dict.fromkeys(changed.tolist() if len(self._roles) else ())
        for experiment in facts.experiments.named.values():
            rows, experiment.unjudged = experiment.unjudged, []
            is_first = experiment not in self._outcomes  # then all who matter are waiting anyway
            self.outcomes(experiment)[rows] = 0
            if len(self._roles) or not is_first:
                users = facts.users.find_all([experiment.users.names[row] for row in rows])
                self._waiting |= dict.fromkeys(users.tolist())

    def _credit(self, facts: Facts, users: list[int]) -> None:
        columns = facts.events.columns
        positions = np.concatenate([facts.positions_of(user) for user in users])
        roles, origins, amounts = self._roles_of(facts, positions)
        pairs = columns["users"][positions].astype(np.int64) << 32 | columns["items"][positions]
        times = columns["times"][positions]
        order = np.lexsort((positions, roles, times, pairs))
        order = order[roles[order] != NOTHING]
        ledger = Ledger(*(array[order] for array in (pairs, times, roles, origins, amounts)))
        credit(ledger)
        if len(order) and len(self._roles) < facts.events.length:
            capacity = len(columns["users"])
            self._roles, self._origins, self._amounts = (
                _longer(array, capacity) for array in (self._roles, self._origins, self._amounts)
            )
        self._roles[positions[order]], self._origins[positions[order]] = (
            ledger.roles,
            ledger.origins,
        )
        self._amounts[positions[order]] = ledger.amounts
        for experiment in facts.experiments.named.values():
            self._judge(facts, experiment, users, ledger, origins[order])

    def _judge(
        self, facts: Facts, experiment: Experiment, users: list[int], ledger: Ledger, own: Array
    ) -> None:
        """`own` holds the origins that the ledger's events came with."""
        rows = {user: experiment.users.find(facts.users.names[user]) for user in sorted(users)}
        if not (exposed := {user: row for user, row in rows.items() if row is not None}):
            return
        outcomes, owners = self.outcomes(experiment), ledger.pairs >> 32
        slots, places = np.array(list(exposed)), np.array(list(exposed.values()))
        outcomes[places] = 0
        found = np.minimum(slots.searchsorted(owners), len(slots) - 1)
        names, split = facts.events.origins.names, experiment.split
        is_ours = np.array([bool(x) and origin_of(x).experiment == split.name for x in names])
        row, times = places[found], ledger.times
        since = experiment.times[row]
        is_later = (times >= since) | (times == np.floor(since)) | is_ours[ledger.origins]
        counts = (slots[found] == owners) & is_later & (times <= (split.ended or np.inf))
        bought = counts & (ledger.roles == PURCHASE)
        outcomes[row[counts & is_ours[own] & (ledger.roles != REFUND)], CLICKED] = 1
        outcomes[row[bought], CONVERTED] = 1
        np.add.at(outcomes[:, REVENUE], row[bought], ledger.amounts[bought])


def _cells(column: Array, positions: Array, blank: float) -> Array:
    """Of a column that may be shorter than the others."""
    cells, is_held = np.full(len(positions), blank, column.dtype), positions < len(column)
    cells[is_held] = column[positions[is_held]]
    return cells


def _longer(array: Array, length: int) -> Array:
    longer = zeros(length, array.dtype)
    longer[: len(array)] = array
    return longer
