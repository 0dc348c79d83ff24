"""A set of item slots that is changed one at a time, and read as one sorted array."""

import numpy as np

from driftrec.kernels.arrays import Array

_MOST_PENDING = 2000  # so that no reader waits long for them to be merged


class Members:
    def __init__(self) -> None:
        self.count = 0
        self._slots = np.zeros(0, np.int32)
        self._pending: set[int] = set()  # each joins if it is not in `_slots`, and else leaves

    def toggle(self, slot: int, joins: bool) -> None:
        """Add a slot that is absent, or remove one that is present."""
        self.count += 1 if joins else -1
        self._pending ^= {slot}
        if len(self._pending) > _MOST_PENDING:
            self.slots()

    def slots(self) -> Array:
        if self._pending:
            changed = np.sort(np.fromiter(self._pending, np.int32))
            places = np.searchsorted(self._slots, changed)
            leaves = np.searchsorted(self._slots, changed, "right") > places
            kept, joining = np.delete(self._slots, places[leaves]), changed[~leaves]
            self._slots = np.insert(kept, np.searchsorted(kept, joining), joining)
            self._pending.clear()
        return self._slots
