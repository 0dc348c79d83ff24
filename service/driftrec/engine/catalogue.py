"""What the operator has said about items: titles, categories, hiding and expiry."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import UNSET, Struct, structs

from driftrec.kernels.arrays import Array, Steps, copied, zeros
from driftrec.records import ItemChange

_ALWAYS_EXPIRED = -1.0
_CACHED_FILTERS = 256


class Details(Struct, frozen=True, array_like=True, gc=False):
    title: str | None = None
    categories: tuple[str, ...] = ()
    hidden: bool = False
    expires: float | None = None


class Catalogue:
    def __init__(self) -> None:
        self.details: dict[int, Details] = {}  # by item slot
        self.expiry = zeros(0, np.float64)  # what kernels read: hidden and erased items are expired
        self.version = 0
        self._members: defaultdict[str, set[int]] = defaultdict(set)
        self._arrays: dict[tuple[str, ...], Array] = {}

    def reserve(self, items: int) -> Steps[None]:
        if items > len(self.expiry):
            self.expiry = yield from copied(self.expiry, max(items, 2 * len(self.expiry)))

    def update(self, slot: int, change: ItemChange) -> None:
        given = {name: getattr(change, name) for name in Details.__struct_fields__}
        if change.categories is not UNSET:
            given["categories"] = tuple(dict.fromkeys(change.categories))
        fields = {name: value for name, value in given.items() if value is not UNSET}
        self.put(slot, structs.replace(self.details.get(slot, Details()), **fields))

    def put(self, slot: int, details: Details) -> None:
        self.remove(slot)
        self.details[slot] = details
        for category in details.categories:
            self._members[category].add(slot)
        if not details.hidden:
            self.expiry[slot] = 0 if details.expires is None else details.expires or _ALWAYS_EXPIRED

    def remove(self, slot: int) -> None:
        """Forget an item, and keep its slot out of every list."""
        for category in self.details.pop(slot, Details()).categories:
            self._members[category].discard(slot)
            if not self._members[category]:
                del self._members[category]
        self.expiry[slot] = _ALWAYS_EXPIRED
        self._arrays.clear()
        self.version += 1

    def is_listable(self, slot: int, now: float) -> bool:
        return bool(self.expiry[slot] == 0 or self.expiry[slot] > now)

    def members(self, categories: Sequence[str]) -> Array:
        """The slots in any of these categories, in order; with none, all that are catalogued."""
        key = tuple(categories)
        if key not in self._arrays:
            if len(key) > 1:
                slots = np.unique(np.concatenate([self.members([name]) for name in key]))
            else:
                found = self._members.get(key[0], ()) if key else self.details
                slots = np.sort(np.fromiter(found, np.int32, len(found)))
            if len(self._arrays) >= _CACHED_FILTERS:
                del self._arrays[next(iter(self._arrays))]
            self._arrays[key] = slots
        return self._arrays[key]
