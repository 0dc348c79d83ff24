"""One property of all items, as an array by slot, with an index that finds items by value.

An index only makes a filter quicker, so none is stored, and replicas need not have the same.
"""

import copy
import math
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any, ClassVar, Self

import numpy as np

from driftrec.engine.facts.ids import Ids
from driftrec.engine.snapshot import as_lines, from_lines
from driftrec.kernels.arrays import Array, Steps, copied, copy_of, spans, zeros
from driftrec.kernels.bitmaps import WORD, are_in, count_bits, keep_between, new_doubts, set_bits
from driftrec.schema.properties import Kind

_BINS, _BINNING_SAMPLE = 255, 8192
_ROWS_A_STEP = 1 << 14
_DENSE_ONE_IN = 256  # items; a value that more have is indexed by a bitmap, and not by their slots
_INDEXED_A_REQUEST = 2
_DOUBTS = new_doubts()


class Column:
    """Slots are distinct 32-bit integers. None stands for no value."""

    kind: ClassVar[Kind]
    _by_slot: ClassVar[dict[str, Any]]  # the names and types of its arrays

    def __init__(self) -> None:
        self.present = zeros(0, np.int64)  # a bitmap
        self.count = 0
        self.arrays = {name: zeros(0, dtype) for name, dtype in self._by_slot.items()}

    def reserve(self, words: int) -> Steps[None]:
        if words > len(self.present):
            for name, array in self.arrays.items():
                self.arrays[name] = yield from copied(array, words * WORD)
            self.present = yield from copied(self.present, words)

    def set(self, slots: Array, values: Sequence[Any]) -> None:
        has_value = np.array([value is not None for value in values], np.bool_)
        self._write(slots, values)
        self.count += int(has_value.sum() - self.has(slots).sum())
        set_bits(self.present, slots, False)
        set_bits(self.present, slots[has_value], True)

    def has(self, slots: Array) -> Array:
        return are_in(self.present, slots)

    def get(self, slots: Array) -> list[Any]:
        raise NotImplementedError

    def one_of(self, values: Sequence[Any], among: Array) -> Array:
        """Those items of a bitmap that have any of these values."""
        raise NotImplementedError

    def tidy(self) -> Steps[None]:
        """Upkeep that many changes call for."""
        yield from ()

    def copy(self) -> Steps[Self]:
        twin = copy.copy(self)
        twin.present, twin.arrays = self.present.copy(), {}
        for name, array in self.arrays.items():
            twin.arrays[name] = yield from copied(array, len(array))
            yield
        return twin

    def bytes_for(self, items: int) -> int:
        return sum(array[:items].nbytes for array in self.arrays.values()) if self.count else 0

    def saved(self, words: int) -> dict[str, Array]:
        arrays = {name: copy_of(array[: words * WORD]) for name, array in self.arrays.items()}
        return arrays | {"present": self.present[:words].copy()}

    def load(self, arrays: dict[str, Array]) -> None:
        self.present = arrays["present"]
        self.count = count_bits(self.present)
        for name, array in self.arrays.items():
            self.arrays[name] = arrays[name].astype(array.dtype, casting="equiv", copy=False)
            if len(arrays[name]) != len(self.present) * WORD:
                raise KeyError(f"{name} of a property")

    def _write(self, slots: Array, values: Sequence[Any]) -> None:
        raise NotImplementedError


class Numbers(Column):
    """Beside each number is a byte for its bin, so a range is found from an eighth of the bytes."""

    kind = "number"
    _by_slot: ClassVar = {"values": np.float64, "bins": np.uint8}  # bin 0 holds the blanks

    def __init__(self) -> None:
        super().__init__()
        self._edges = np.array([-np.inf])  # the least number of each bin from 1 on
        self._changes = 0  # since the edges were chosen

    def get(self, slots: Array) -> list[Any]:
        cells = zip(*(array[slots].tolist() for array in self.arrays.values()), strict=True)
        return [(int(x) if x.is_integer() else x) if has else None for x, has in cells]

    def one_of(self, values: Sequence[Any], among: Array) -> Array:
        found = np.zeros_like(among)
        for value in values:
            found |= self.between(value, math.nextafter(value, math.inf), among)
        return found

    def between(self, low: float, high: float, among: Array) -> Array:
        """From `low` up to but not including `high`."""
        edges, found = self._edges, among.copy()
        first, last = int(edges.searchsorted(low, "right")), int(edges.searchsorted(high))
        ends_a_bin = high == (edges[last] if last < len(edges) else math.inf)
        inside = first + int(edges[first - 1] != low), last - (not ends_a_bin)
        values, bins = self.arrays.values()
        keep_between(found, bins, (first, last), inside, values, (float(low), float(high)), _DOUBTS)
        return found

    def tidy(self) -> Steps[None]:
        """Choose bins of about equal size. A very common number gets a bin to itself."""
        if self._changes < max(_BINS, self.count // 16):
            return
        values, old_bins = self.arrays.values()
        step = 1 + len(values) // _BINNING_SAMPLE | 1
        sample = np.sort(values[::step][old_bins[::step] > 0])
        cuts = sample[np.arange(1, _BINS) * len(sample) // _BINS] if len(sample) else sample
        cuts[1:] = np.where(cuts[1:] == cuts[:-1], np.nextafter(cuts[1:], np.inf), cuts[1:])
        edges, bins = np.unique([-np.inf, *cuts]), zeros(len(values), np.uint8)
        for span in spans(len(values), _ROWS_A_STEP):
            if (is_filled := old_bins[span] > 0).any():
                bins[span] = edges.searchsorted(values[span], "right") * is_filled
                yield
        self._edges, self.arrays["bins"], self._changes = edges, bins, 0

    def saved(self, words: int) -> dict[str, Array]:
        return super().saved(words) | {"edges": self._edges}

    def load(self, arrays: dict[str, Array]) -> None:
        super().load(arrays)
        self._edges = arrays["edges"]

    def _write(self, slots: Array, values: Sequence[Any]) -> None:
        numbers = np.array(values, np.float64)
        is_filled = ~np.isnan(numbers)
        self._changes += int(np.count_nonzero(self.arrays["values"][slots] != numbers))
        self.arrays["values"][slots] = np.where(is_filled, numbers, 0)
        self.arrays["bins"][slots] = self._edges.searchsorted(numbers, "right") * is_filled


class Texts(Column):
    """Each distinct text is held once, and items hold its code."""

    kind: ClassVar[Kind] = "text"
    _by_slot: ClassVar[dict[str, Any]] = {"codes": np.int32}

    def __init__(self) -> None:
        super().__init__()
        self.labels = Ids(blank=True)
        self._uses = zeros(1, np.int32)  # by code
        self._holders: dict[int, Array] = {}  # by code, once a filter has asked for it

    def reserve(self, words: int) -> Steps[None]:
        if words > len(self.present):
            yield from super().reserve(words)
            self._holders = {}

    def get(self, slots: Array) -> list[Any]:
        return self._texts(self.arrays["codes"][slots])

    def distinct(self) -> list[Any]:
        return self._texts(np.flatnonzero(self._uses[1:]) + 1)

    def one_of(self, values: Sequence[Any], among: Array) -> Array:
        codes = {self.labels.find(self._label(value)) or 0 for value in values} - {0}
        for code in [code for code in codes if code not in self._holders][:_INDEXED_A_REQUEST]:
            slots = self._slots_with(self._all_codes() == code)
            self._holders[code] = slots
            if _DENSE_ONE_IN * len(slots) > len(self.present) * WORD:
                self._holders[code] = np.zeros_like(self.present)
                set_bits(self._holders[code], slots, True)
        indexes = [self._holders[code] for code in codes if code in self._holders]
        if len(codes) == 1 and indexes[0].dtype == np.int64:
            return np.asarray(indexes[0][: len(among)] & among)
        found = np.zeros_like(among)
        if len(indexes) < len(codes):
            is_wanted = np.zeros(len(self.labels.names), np.bool_)
            is_wanted[list(codes)] = True
            indexes = [self._slots_with(is_wanted[self._all_codes()])]
        for index in indexes:
            if index.dtype == np.int64:
                found |= index[: len(among)]
            else:
                set_bits(found, index, True)
        return np.asarray(np.bitwise_and(found, among, out=found))

    def copy(self) -> Steps[Self]:
        twin = yield from super().copy()
        twin.labels, twin._uses = (yield from self.labels.copy()), self._uses.copy()
        twin._holders = {}
        return twin

    def saved(self, words: int) -> dict[str, Array]:
        return super().saved(words) | {"labels": as_lines(self.labels.names)}

    def load(self, arrays: dict[str, Array]) -> None:
        super().load(arrays)
        self.labels = Ids(names := from_lines(arrays["labels"], str), blank=True)
        self.labels.free = [code for code, name in enumerate(names) if code and not name]
        self._uses = np.bincount(self._all_codes(), minlength=len(names)).astype(np.int32)

    def _label(self, value: Any) -> str:
        """The empty label stands for no value, so the empty text needs another."""
        return "" if value is None else value if value[:1] not in ("", "\0") else "\0" + value

    def _texts(self, codes: Array) -> list[Any]:
        names = self.labels.names
        return [names[code].removeprefix("\0") if code else None for code in codes.tolist()]

    def _all_codes(self) -> Array:
        return self.arrays["codes"]

    def _slots_with(self, flags: Array) -> Array:
        """The slots that hold the flagged entries of `_all_codes`."""
        return np.flatnonzero(flags).astype(np.int32)

    def _write(self, slots: Array, values: Sequence[Any]) -> None:
        old, new = self.arrays["codes"][slots], self._coded(values)
        self.arrays["codes"][slots] = new
        changed = old != new
        self._recount(slots[changed], old[changed], slots[changed], new[changed])

    def _coded(self, values: Sequence[Any]) -> Array:
        codes = np.array(self.labels.add_all(list(map(self._label, values))), np.int32)
        if len(self.labels.names) > len(self._uses):
            self._uses = np.pad(self._uses, (0, len(self.labels.names)))
        return codes

    def _recount(self, leaving: Array, old: Array, joining: Array, new: Array) -> None:
        for slots, codes, joins in (leaving, old, False), (joining, new, True):
            np.add.at(self._uses, codes, 1 if joins else -1)
            for code in self._holders.keys() & codes.tolist():
                if self._holders[code].dtype == np.int64:
                    set_bits(self._holders[code], slots[codes == code], joins)
                else:
                    del self._holders[code]
        for code in set(old[self._uses[old] <= 0].tolist()) - {0}:
            self.labels.release(code)
            self._holders.pop(code, None)


class Booleans(Texts):
    kind = "boolean"

    def _label(self, value: Any) -> str:
        return "" if value is None else "true" if value else "false"

    def _texts(self, codes: Array) -> list[Any]:
        return [text and text == "true" for text in super()._texts(codes)]


class Lists(Texts):
    """The members of all lists stand in one pool. A changed list goes to its end."""

    kind = "list"
    _by_slot: ClassVar = {"starts": np.int32, "lengths": np.uint8}

    def __init__(self) -> None:
        super().__init__()
        self._pool = zeros((2, 0), np.int32)  # each member's code, or 0 once it is gone, and slot
        self._used = self._gone = 0

    def get(self, slots: Array) -> list[Any]:
        members = iter(self._texts(self._pool[0, self._places(slots)]))
        lengths = zip(self.arrays["lengths"][slots].tolist(), self.has(slots).tolist(), strict=True)
        return [list(islice(members, length)) if has else None for length, has in lengths]

    def tidy(self) -> Steps[None]:
        is_wasteful, is_full = 2 * self._gone > self._used, self._used > 0.9 * self._pool.shape[1]
        if self._used > _ROWS_A_STEP // 8 and (is_wasteful or is_full):
            yield from self._repack()

    def _repack(self) -> Steps[None]:
        """A new pool with no gaps, and with room for the next changes."""
        pool, used = zeros((2, 2 * (self._used - self._gone)), np.int32), 0
        starts = zeros(len(self.arrays["starts"]), np.int32)
        for span in spans(len(starts), _ROWS_A_STEP // 4):
            lengths = self.arrays["lengths"][span].astype(np.int32)
            starts[span] = used + np.cumsum(lengths) - lengths
            members = self._pool[:, self._places(np.arange(span.start, span.stop))]
            pool[:, used : used + members.shape[1]] = members
            used += members.shape[1]
            yield
        self._pool, self.arrays["starts"], self._used, self._gone = pool, starts, used, 0

    def copy(self) -> Steps[Self]:
        twin = yield from super().copy()
        yield from twin._repack()
        return twin

    def bytes_for(self, items: int) -> int:
        return super().bytes_for(items) + self._pool[:, : self._used].nbytes

    def saved(self, words: int) -> dict[str, Array]:
        return super().saved(words) | {"pool": self._pool[:, : self._used].copy()}

    def load(self, arrays: dict[str, Array]) -> None:
        self._pool, self._used = arrays["pool"], arrays["pool"].shape[1]
        self._gone = self._used - np.count_nonzero(self._pool[0])
        super().load(arrays)

    def _places(self, slots: Array) -> Array:
        """Where the members of these lists are in the pool."""
        lengths = self.arrays["lengths"][slots].astype(np.int64)
        ends = np.cumsum(lengths)
        shifts = np.repeat(self.arrays["starts"][slots] - ends + lengths, lengths)
        return np.asarray(shifts + np.arange(len(shifts)))

    def _all_codes(self) -> Array:
        return self._pool[0, : self._used]

    def _slots_with(self, flags: Array) -> Array:
        return np.asarray(self._pool[1, : self._used][flags])

    def _write(self, slots: Array, values: Sequence[Any]) -> None:
        lists = [list(dict.fromkeys(value or ())) for value in values]
        changed = [new != (old or []) for new, old in zip(lists, self.get(slots), strict=True)]
        slots, lists = (
            slots[changed],
            [x for x, is_new in zip(lists, changed, strict=True) if is_new],
        )
        lengths = np.array(list(map(len, lists)), np.int32)
        new, joining = self._coded([*chain.from_iterable(lists)]), np.repeat(slots, lengths)
        places = self._places(slots)
        old, leaving = self._pool[0, places], self._pool[1, places]
        if (used := self._used + len(new)) > self._pool.shape[1]:
            pool = zeros((2, used + used // 2), np.int32)
            pool[:, : self._used] = self._pool[:, : self._used]
            self._pool = pool
        self._pool[0, places], self._pool[:, self._used : used] = 0, (new, joining)
        self.arrays["starts"][slots] = self._used + np.cumsum(lengths) - lengths
        self.arrays["lengths"][slots] = lengths
        self._used, self._gone = used, self._gone + len(places)
        self._recount(leaving, old, joining, new)


class Vectors(Column):
    """Embeddings. They are no property, and have no index."""

    _by_slot: ClassVar = {"values": np.float32}

    @property
    def length(self) -> int | None:
        return self.arrays["values"].shape[1] if self.count else None

    def get(self, slots: Array) -> list[Any]:
        rows = zip(self.arrays["values"][slots], self.has(slots).tolist(), strict=True)
        return [list(map(float, row.astype(str))) if has else None for row, has in rows]

    def _write(self, slots: Array, values: Sequence[Any]) -> None:
        for slot, vector in zip(slots.tolist(), values, strict=True):
            if vector and self.arrays["values"].shape[1:] != (len(vector),):
                self.arrays["values"] = zeros((len(self.present) * WORD, len(vector)))
            self.arrays["values"][slot] = vector or 0


KINDS: dict[Kind, type[Column]] = {x.kind: x for x in (Numbers, Booleans, Texts, Lists)}
