"""What the operator has said about items: titles, categories, hiding and expiry."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from driftrec.engine.facts.members import Members
from driftrec.kernels.arrays import Array, Steps, copied, zeros
from driftrec.schema.items import BLANK_ITEM, Item, ItemChange

_ALWAYS_EXPIRED = -1.0
_CACHED_UNIONS = 64
_NOBODY = Members()
_HIDDEN = Item(hidden=True)
_FULL_CATALOGUE, _LEAST_TAKERS = 100, 3


class Catalogue:
    def __init__(self) -> None:
        self.items: dict[int, Item] = {}  # by item slot
        self.expiry = zeros(0, np.float64)  # what kernels read: hidden and erased items are expired
        self.catalogued = zeros(0, np.bool_)
        self.least_takers = np.ones(1, np.int64)  # that an id outside the catalogue needs
        self._shown = 0  # items that are not hidden
        self._members: defaultdict[str | None, Members] = defaultdict(Members)  # None: all
        self._unions: dict[tuple[str, ...], Array] = {}

    def reserve(self, items: int) -> Steps[None]:
        if items > len(self.expiry):
            self.expiry = yield from copied(self.expiry, max(items, 2 * len(self.expiry)))
            self.catalogued = yield from copied(self.catalogued, len(self.expiry))

    def judge_coverage(self, ids: int) -> None:
        """A few titles or hidden items are no catalogue, and cast no doubt on the other ids."""
        is_catalogue = self._shown >= _FULL_CATALOGUE or 2 * self._shown > ids
        self.least_takers[0] = _LEAST_TAKERS if is_catalogue else 1

    def update(self, slot: int, change: ItemChange) -> None:
        self.put(slot, self.items.get(slot, BLANK_ITEM).changed(change))

    def put(self, slot: int, item: Item) -> None:
        self._regroup(slot, {None, *item.categories})
        self._shown += self.items.get(slot, _HIDDEN).hidden - item.hidden
        self.items[slot], self.catalogued[slot] = item, True
        if item.hidden or item.expires == 0:
            self.expiry[slot] = _ALWAYS_EXPIRED
        else:
            self.expiry[slot] = item.expires or 0

    def remove(self, slot: int) -> None:
        """Forget an item, and keep its slot out of every list."""
        self._regroup(slot, set())
        self._shown -= not self.items.pop(slot, _HIDDEN).hidden
        self.expiry[slot], self.catalogued[slot] = _ALWAYS_EXPIRED, False

    @property
    def category_count(self) -> int:
        return max(0, len(self._members) - 1)

    def has_category(self, name: str) -> bool:
        return name in self._members

    def _regroup(self, slot: int, groups: set[str | None]) -> None:
        before = {None, *self.items[slot].categories} if slot in self.items else set()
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
