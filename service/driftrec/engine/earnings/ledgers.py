"""What some users' events have earned, given all the events of each."""

from collections.abc import Mapping

import numpy as np

from driftrec.engine.facts.events import Columns
from driftrec.engine.facts.experiments import Experiment
from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array
from driftrec.kernels.earnings import CLICK, NOTHING, PURCHASE, REFUND, Ledger, credit
from driftrec.schema.event_types import meanings
from driftrec.schema.origins import SERIAL_BITS, origin_of

CLICKED, CONVERTED, REVENUE = range(3)  # of an outcome


def roles_of(facts: Facts, weights: Mapping[str, float], columns: Columns) -> Array:
    """What each event is to a report. A type of no known kind may earn money too."""
    by_type = [
        (kind == "purchase", kind == "refund", kind is None and weight > 0, weight > 0)
        for kind, weight, _ in meanings(facts.types.names, weights)
    ]
    buys, refunds, may_earn, takes = np.array(by_type)[columns["types"]].T
    is_purchase, is_click = (
        buys | (may_earn & (columns["amounts"] > 0)),
        takes & (columns["recommendations"] > 0),
    )
    roles = np.where(is_purchase, PURCHASE, np.where(refunds, REFUND, is_click * CLICK))
    return roles.astype(np.int8)


def ledger_of(columns: Columns) -> tuple[Ledger, Array]:
    """Of the events that have one of the `roles`, with the row of each among the columns."""
    rows = np.flatnonzero(columns["roles"] != NOTHING)
    pairs = columns["users"][rows].astype(np.int64) << 32 | columns["items"][rows]
    order = np.lexsort([*(columns[name][rows] for name in ("serials", "roles", "times")), pairs])
    times, roles, ids, amounts = (
        columns[name][rows[order]] for name in ("times", "roles", "recommendations", "amounts")
    )
    ledger = Ledger(pairs[order], times, roles, ids >> SERIAL_BITS, amounts)
    credit(ledger)
    return ledger, rows[order]


def daily_sums(ledger: Ledger, sign: int) -> tuple[list[tuple[int, int]], list[list[float]]]:
    """Each origin and day, and its clicks, purchases and revenue."""
    days = np.floor(ledger.times / 86_400).astype(np.int64)
    keys, groups = np.unique(days << 16 | ledger.origins, return_inverse=True)
    figures = ledger.roles == CLICK, ledger.roles == PURCHASE, ledger.amounts
    sums = sign * np.array([np.bincount(groups, figure, len(keys)) for figure in figures])
    return [(key & 0xFFFF, key >> 16) for key in keys.tolist()], sums.T.tolist()


def judge(
    facts: Facts,
    experiment: Experiment,
    users: list[int],
    ledger: Ledger,
    list_ids: Array,
    outcomes: Array,
) -> list[int]:
    """Fill in the outcomes of those users who are exposed, and return their rows.

    `list_ids` holds the ids that the ledger's events came with.
    """
    rows = {user: experiment.users.find(facts.users.names[user]) for user in sorted(users)}
    if not (exposed := {user: row for user, row in rows.items() if row is not None}):
        return []
    owners, slots, places = ledger.pairs >> 32, np.array([*exposed]), np.array([*exposed.values()])
    outcomes[places] = 0
    found = np.minimum(slots.searchsorted(owners), len(slots) - 1)
    names, split = facts.events.origins.names, experiment.split
    is_ours = np.array([bool(x) and origin_of(x).experiment == split.name for x in names])
    row, times = places[found], ledger.times
    since = experiment.times[row]
    is_later = (times >= since) | (times == np.floor(since)) | is_ours[ledger.origins]
    counts = (slots[found] == owners) & is_later & (times <= (split.ended or np.inf))
    bought = counts & (ledger.roles == PURCHASE)
    outcomes[row[counts & is_ours[list_ids >> SERIAL_BITS] & (ledger.roles != REFUND)], CLICKED] = 1
    outcomes[row[bought], CONVERTED] = 1
    np.add.at(outcomes[:, REVENUE], row[bought], ledger.amounts[bought])
    return list(exposed.values())
