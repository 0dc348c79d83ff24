"""The loops that credit clicks and money to the lists that led to them."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined, kernel, unsigned

NOTHING, CLICK, PURCHASE, REFUND = range(4)  # what an event is to a report
CLICKS, PURCHASES, REVENUE = range(3)
CLICK_COUNTS_FOR = 7 * 86_400.0


class Ledger(NamedTuple):
    """Some events, in the order of their user, their item and their time."""

    pairs: Array  # one number for a user and an item
    times: Array
    roles: Array
    origins: Array  # 0 for none
    amounts: Array  # NaN for none


@inlined
def _refund(ledger: Ledger, first: int, row: int) -> None:
    """It takes back its amount from the latest purchases, or with none the latest one whole."""
    left = abs(ledger.amounts[row])
    for earlier in range(row - 1, max(first - 1, row - 4096), -1):
        if ledger.roles[earlier] == PURCHASE and ledger.amounts[earlier] > 0:
            taken = (
                ledger.amounts[earlier] if np.isnan(left) else min(left, ledger.amounts[earlier])
            )
            ledger.amounts[earlier] -= taken
            left -= taken
            if not left > 0:
                break


@kernel
def credit(ledger: Ledger) -> None:
    """Give each purchase its amount after refunds and, if it has no origin, a recent click's."""
    first, origin, clicked = 0, 0, -np.inf
    for row in range(len(ledger.pairs)):
        if ledger.pairs[row] != ledger.pairs[first]:
            first, clicked = row, -np.inf
        role, time = ledger.roles[row], ledger.times[row]
        if role == CLICK:
            origin, clicked = ledger.origins[row], time
        elif role == REFUND:
            _refund(ledger, first, row)
        elif not ledger.origins[row] and time - clicked <= CLICK_COUNTS_FOR:
            ledger.origins[row] = origin
        if role != PURCHASE or np.isnan(ledger.amounts[row]):
            ledger.amounts[row] = 0


@kernel
def add_up(
    users: Array, times: Array, roles: Array, origins: Array, amounts: Array, day: int, sums: Array
) -> None:
    """`sums` is by origin, by days from `day` on, and by figure. Other days share a last place."""
    for row in range(len(roles)):
        if CLICK <= roles[row] <= PURCHASE and users[row] >= 0:
            place = int(np.floor(times[row] / 86_400)) - day
            place = place if 0 <= place < sums.shape[1] else sums.shape[1] - 1
            origin = unsigned(origins[row])
            sums[origin, place, CLICKS if roles[row] == CLICK else PURCHASES] += 1
            sums[origin, place, REVENUE] += amounts[row]
