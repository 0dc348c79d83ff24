"""What the operator has said about items: titles, categories, hiding and expiry."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import UNSET, Struct, structs

from driftrec.engine.members import Members
from driftrec.kernels.arrays import Array, Steps, copied, zeros
from driftrec.records import ItemChange

_ALWAYS_EXPIRED = -1.0
_CACHED_UNIONS = 64
_NOBODY = Members()


class Details(Struct, frozen=True, array_like=True, gc=False):
    title: str | None = None
    categories: tuple[str, ...] = ()
    hidden: bool = False
    expires: float | None = None


class Catalogue:
    def __init__(self) -> None:
        self.details: dict[int, Details] = {}  # by item slot
        self.expiry = zeros(0, np.float64)  # what kernels read: hidden and erased items are expired
        self._members: defaultdict[str | None, Members] = defaultdict(Members)  # None: all
        self._unions: dict[tuple[str, ...], Array] = {}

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
        self._regroup(slot, {None, *details.categories})
        self.details[slot] = details
        if details.hidden or details.expires == 0:
            self.expiry[slot] = _ALWAYS_EXPIRED
        else:
            self.expiry[slot] = details.expires or 0

    def remove(self, slot: int) -> None:
        """Forget an item, and keep its slot out of every list."""
        self._regroup(slot, set())
        self.details.pop(slot, None)
        self.expiry[slot] = _ALWAYS_EXPIRED

    def _regroup(self, slot: int, groups: set[str | None]) -> None:
        before = {None, *self.details[slot].categories} if slot in self.details else set()
        for group in before ^ groups:
            self._members[group].toggle(slot, joins=group in groups)
            if not self._members[group].count:
                del self._members[group]
            self._unions.clear()

    def is_listable(self, slot: int, now: float) -> bool:
        return bool(self.expiry[slot] == 0 or self.expiry[slot] > now)

    def members(self, categories: Sequence[str]) -> Array:
        """The slots in any of these categories, in order; with none, all that are catalogued."""
        if len(categories) <= 1:
            return self._members.get(next(iter(categories), None), _NOBODY).slots()
        if (key := tuple(categories)) not in self._unions:
            if len(self._unions) >= _CACHED_UNIONS:
                del self._unions[next(iter(self._unions))]
            is_member = np.zeros(len(self.expiry), np.bool_)
            for category in set(key):
                is_member[self.members([category])] = True
            self._unions[key] = np.flatnonzero(is_member).astype(np.int32)
        return self._unions[key]
