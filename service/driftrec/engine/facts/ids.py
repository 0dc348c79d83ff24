"""Text ids and the array slots that stand for them."""

from collections.abc import Sequence

import numpy as np

from driftrec.kernels.arrays import Array, Steps

_SHARDS = 256  # one dict of a million ids would stop all reads for 100 ms whenever it grew


class Ids:
    def __init__(self, names: Sequence[str] = (), blank: bool = False) -> None:
        """With `blank`, slot 0 stands for the empty text."""
        self.names = list(names)  # by slot; "" once it is released
        self.free: list[int] = []  # released slots that may be used again
        self._shards: list[dict[str, int]] = [{} for _ in range(_SHARDS)]
        for slot, name in enumerate(names):
            if name:
                self.point(name, slot)
        if blank:
            self.names[:1] = [""]
            self.point("", 0)

    @property
    def used(self) -> int:
        """How many slots are not free."""
        return len(self.names) - len(self.free)

    def release(self, slot: int) -> None:
        self.drop(self.names[slot])
        self.names[slot] = ""
        self.free.append(slot)

    def copy(self) -> Steps["Ids"]:
        twin = Ids()
        twin.names, twin.free = self.names.copy(), self.free.copy()
        for number, shard in enumerate(self._shards):
            twin._shards[number] = shard.copy()
            if shard:
                yield
        return twin

    def dissolve(self) -> Steps[None]:
        """Free its memory a little at a time."""
        while self._shards:
            del self.names[-1 - len(self._shards.pop()) :]
            yield

    def find(self, name: str) -> int | None:
        return self._shards[hash(name) % _SHARDS].get(name)

    def find_all(self, names: Sequence[str]) -> Array:
        """The slots of those names that have one."""
        return np.array([slot for slot in map(self.find, names) if slot is not None], np.int32)

    def point(self, name: str, slot: int) -> None:
        """Let a name lead to a slot, as several may."""
        self._shards[hash(name) % _SHARDS][name] = slot

    def drop(self, name: str) -> int | None:
        return self._shards[hash(name) % _SHARDS].pop(name, None)

    def add(self, name: str) -> int:
        slot = self.find(name)
        if slot is None:
            self.point(name, slot := self.claim(name))
        return slot

    def claim(self, name: str) -> int:
        """A slot for a name, which does not lead to it yet."""
        if not self.free:
            self.names.append(name)
            return len(self.names) - 1
        self.names[slot := self.free.pop()] = name
        return slot

    def add_all(self, names: Sequence[str]) -> list[int]:
        shards = self._shards
        return [
            self.add(name) if (slot := shards[hash(name) % _SHARDS].get(name)) is None else slot
            for name in names
        ]
