"""Text ids and the array slots that stand for them."""

from collections.abc import Sequence

import numpy as np

from driftrec.kernels.arrays import Array


class Ids:
    def __init__(self) -> None:
        self.slots: dict[str, int] = {}  # several ids may share a slot
        self.names: list[str] = []  # by slot; "" once it is released
        self.free: list[int] = []  # released slots that may be used again

    def add(self, name: str) -> int:
        slot = self.slots.get(name)
        if slot is None:
            if self.free:
                slot = self.free.pop()
                self.names[slot] = name
            else:
                slot = len(self.names)
                self.names.append(name)
            self.slots[name] = slot
        return slot

    def add_all(self, names: Sequence[str]) -> list[int]:
        find = self.slots.get
        return [self.add(name) if (slot := find(name)) is None else slot for name in names]

    def find_all(self, names: Sequence[str]) -> Array:
        """The slots of those names that have one."""
        return np.array([slot for slot in map(self.slots.get, names) if slot is not None], np.int32)
