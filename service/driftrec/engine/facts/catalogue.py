"""What the operator has said about items."""

import copy
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import structs

from driftrec.engine.facts.columns import KINDS, Column, Lists, Numbers, Texts, Vectors
from driftrec.engine.facts.terms import terms_of
from driftrec.kernels.arrays import Array, Steps, copied, finish, zeros
from driftrec.kernels.bitmaps import WORD, are_in, bitmap_of, set_bits, words_for
from driftrec.kernels.terms import TERMS
from driftrec.schema.items import BLANK_ITEM, Item, ItemChange
from driftrec.schema.properties import BUILT_IN, MAX_PROPERTIES, Kind, kind_of

ALWAYS_EXPIRED = -1.0
_HIDDEN = Item(hidden=True)
_FULL_CATALOGUE, _LEAST_TAKERS, _TOO_MANY_TAKERS = 100, 3, 1 << 16
_CONTENT = frozenset({"title", "categories", "description", "properties", "embedding"})
_OF_ITEM = frozenset(Item.__struct_fields__)


class Catalogue:
    def __init__(self) -> None:
        self.items: dict[int, Item] = {}  # by item slot
        self.categories, self.published = Lists(), Numbers()  # indexes of those fields
        self.properties: dict[str, Column] = {}
        self.embeddings = Vectors()
        self.terms = zeros((0, TERMS), np.uint32)  # by slot; no rows while no item has any content
        self.redescribed: list[
            int
        ] = []  # the slots whose terms have changed, until models are told
        self.expiry = zeros(0, np.float64)  # what kernels read: hidden and erased items are expired
        self.catalogued = zeros(0, np.int64)  # a bitmap
        self.least_takers = np.ones(1, np.int64)  # that an id outside the catalogue needs
        self._shown = 0  # items that are not hidden

    def reserve(self, items: int) -> Steps[None]:
        if (words := words_for(items)) > len(self.catalogued):
            words = max(words, len(self.catalogued) * 3 // 2)
            for column in self.columns():
                yield from column.reserve(words)
                yield
            if len(self.terms):
                self.terms = yield from copied(self.terms, words * WORD)
            self.expiry = yield from copied(self.expiry, words * WORD)
            self.catalogued = yield from copied(self.catalogued, words)

    def columns(self) -> list[Column]:
        return [self.categories, self.published, self.embeddings, *self.properties.values()]

    def column(self, name: str) -> Column | None:
        """What a filter or a rule means by a name."""
        return getattr(self, name) if name in BUILT_IN else self.properties.get(name)

    def kinds(self) -> dict[str, Kind]:
        return {name: column.kind for name, column in self.properties.items()}

    def judge_coverage(self, ids: int, is_whole: bool) -> None:
        """A few titles or hidden items are no catalogue, and cast no doubt on the other ids."""
        is_catalogue = self._shown >= _FULL_CATALOGUE or 2 * self._shown > ids
        self.least_takers[0] = (
            _TOO_MANY_TAKERS if is_whole else _LEAST_TAKERS if is_catalogue else 1
        )

    @property
    def is_whole(self) -> bool:
        """Whether ids outside it are in no list."""
        return bool(self.least_takers[0] == _TOO_MANY_TAKERS)

    def update(self, slots: Sequence[int], changes: Sequence[ItemChange]) -> None:
        items: dict[int, Item] = {}
        values: defaultdict[str, dict[int, Any]] = defaultdict(dict)  # by property, then by slot
        vectors = {}
        for slot, change in zip(slots, changes, strict=True):
            fields = {name: change[name] for name in _OF_ITEM.intersection(change)}
            for name in fields.keys() & ("categories", "variants"):
                fields[name] = tuple(map(sys.intern, dict.fromkeys(fields[name])))
            before = items.get(slot) or self.items.get(slot, BLANK_ITEM)
            items[slot] = structs.replace(before, **fields)
            if (properties := change.get("properties", {})) is None:
                properties = dict.fromkeys([*self.properties, *values])
            for name, value in properties.items():
                values[name][slot] = value
            if "embedding" in change:
                vectors[slot] = change["embedding"]
        self.put(items)
        for name, by_slot in values.items():
            self._set_property(name, by_slot)
        if vectors:
            length = self.embeddings.length or len(next(filter(None, vectors.values()), ()))
            _set(self.embeddings, {n: x for n, x in vectors.items() if not x or len(x) == length})

        self.set_terms(
            [
                slot
                for slot, change in zip(slots, changes, strict=True)
                if not _CONTENT.isdisjoint(change)
            ]
        )

    def set_terms(self, slots: list[int]) -> None:
        """Work out these items' terms afresh."""
        if not slots:
            return
        held = np.array(list(dict.fromkeys(slots)), np.int32)
        vectors = zip(
            self.embeddings.arrays["values"][held], self.embeddings.has(held), strict=True
        )
        terms = terms_of(
            [self.items[slot] for slot in held.tolist()],
            {name: column.get(held) for name, column in self.properties.items()},
            [vector if has else None for vector, has in vectors],
        )
        if not len(self.terms) and terms.any():
            self.terms = zeros((len(self.expiry), TERMS), np.uint32)
        if len(self.terms):
            self.redescribed += held[(self.terms[held] != terms).any(axis=1)].tolist()
            self.terms[held] = terms

    def put(self, items: dict[int, Item]) -> None:
        before = [self.items.get(slot, _HIDDEN) for slot in items]
        for name in BUILT_IN:
            changed = {
                slot: value if value != () else None
                for (slot, item), old in zip(items.items(), before, strict=True)
                if (value := getattr(item, name)) != getattr(old, name)
            }
            _set(getattr(self, name), changed)
        self._shown += sum(x.hidden for x in before) - sum(x.hidden for x in items.values())
        self.items.update(items)
        slots = np.fromiter(items, np.int32, len(items))
        set_bits(self.catalogued, slots, True)
        self.expiry[slots] = [
            ALWAYS_EXPIRED if item.hidden or item.expires == 0 else item.expires or 0
            for item in items.values()
        ]

    def remove(self, slots: list[int]) -> None:
        """Forget items, and keep their slots out of every list."""
        blank = structs.asdict(_HIDDEN) | {"properties": None, "embedding": None}
        known = [slot for slot in slots if slot in self.items]
        self.update(known, [blank] * len(known))
        for slot in known:
            del self.items[slot]
        set_bits(self.catalogued, np.array(known, np.int32), False)
        self.expiry[slots] = ALWAYS_EXPIRED

    def tidy(self) -> Steps[None]:
        for column in self.columns():
            yield from column.tidy()

    def copy(self) -> Steps["Catalogue"]:
        twin = copy.copy(self)
        twin.items, twin.properties = self.items.copy(), {}
        twin.catalogued, twin.least_takers = self.catalogued.copy(), self.least_takers.copy()
        twin.terms, twin.redescribed = (yield from copied(self.terms, len(self.terms))), []
        twin.expiry = yield from copied(self.expiry, len(self.expiry))
        for name in ("categories", "published", "embeddings"):
            setattr(twin, name, (yield from getattr(self, name).copy()))
        for name, column in self.properties.items():
            twin.properties[name] = yield from column.copy()
        return twin

    def dissolve(self) -> Steps[None]:
        while self.properties:
            if isinstance(column := self.properties.popitem()[1], Texts):
                yield from column.labels.dissolve()

    def shown(self) -> Array:
        """A bitmap of the items that are not hidden."""
        return np.asarray(
            self.catalogued & bitmap_of(self.expiry != ALWAYS_EXPIRED, len(self.catalogued))
        )

    def holds(self, slots: Array) -> Array:
        return are_in(self.catalogued, slots)

    def is_listable(self, slot: int, now: float) -> bool:
        published = self.items.get(slot, BLANK_ITEM).published
        is_current = self.expiry[slot] == 0 or self.expiry[slot] > now
        return bool(is_current) and (published is None or published <= now)

    def described(self, slots: list[int]) -> list[dict[str, Any]]:
        """As `PUT /items` takes them. A field that 0.1.0 lacked is left out while it is blank."""
        rows: list[dict[str, Any]] = []
        for slot in slots:
            fields = structs.asdict(self.items.get(slot, BLANK_ITEM))
            for name in ("published", "description", "variants"):
                if fields[name] in (None, ()):
                    del fields[name]
            rows.append({name: list(x) if type(x) is tuple else x for name, x in fields.items()})
        array = np.array(slots, np.int32)
        for name, column in sorted(self.properties.items()):
            for row, value in zip(rows, column.get(array), strict=True):
                if value is not None:
                    row.setdefault("properties", {})[name] = value
        for row, vector in zip(rows, self.embeddings.get(array), strict=True):
            if vector:
                row["embedding"] = vector
        return rows

    def _set_property(self, name: str, values: dict[int, Any]) -> None:
        """Two replicas may at once admit values that clash. Those that are logged first count."""
        if (column := self.properties.get(name)) is None:
            first = next((value for value in values.values() if value is not None), None)
            if first is None or len(self.properties) >= MAX_PROPERTIES:
                return
            column = KINDS[kind_of(first)]()
            finish(column.reserve(len(self.catalogued)))
        _set(column, {n: x for n, x in values.items() if x is None or kind_of(x) == column.kind})
        self.properties[name] = column
        if not column.count:
            del self.properties[name]


def _set(column: Column, values: dict[int, Any]) -> None:
    if values:
        column.set(np.fromiter(values, np.int32, len(values)), list(values.values()))
