"""The stored events, as columns in the order in which they arrived."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xxhash import xxh32_intdigest

from driftrec.engine.facts.ids import Ids
from driftrec.kernels.arrays import Array, Steps, copied, spans, zeros
from driftrec.schema.events import COLUMNS, OPTIONAL_NUMBERS, REQUIRED, RETRY_PREFIX, Events
from driftrec.schema.origins import SERIAL_BITS, origin_text

GONE = -1  # in place of the user of an erased event
_DTYPES = {"label": np.int32, "number": np.float64, "tag": np.uint32, "list_id": np.int32}
DTYPES = {name: _DTYPES[column.held_as] for name, column in COLUMNS.items() if column.held_as}
DTYPES["serials"] = np.uint32  # the order of arrival, which outlasts a user's time in the store
MAY_BE_SHORT = {*OPTIONAL_NUMBERS, "ids", "recommendations"}
MAX_ORIGINS, _OTHER_ORIGIN = 1_000, "other~~"  # beyond these, all are reported as one

Row = dict[str, Any]
Columns = dict[str, Array]


class EventTable:
    """Only the user of a stored event ever changes, so snapshots and builds copy nothing else.

    A column of labels holds slots. One of optional numbers or of ids may be shorter than the
    rest, since many services never send any.
    """

    def __init__(self) -> None:
        self.columns = {name: zeros(0, dtype) for name, dtype in DTYPES.items()}
        self.labels = {
            name: Ids(blank=name not in REQUIRED)
            for name, column in COLUMNS.items()
            if column.held_as == "label"
        }
        self.labels["recommendations"] = Ids(blank=True)  # the origins of their lists
        self.length = 0  # gone events included
        self.gone = 0
        self.arrived = 0

    @property
    def count(self) -> int:
        return self.length - self.gone

    @property
    def origins(self) -> Ids:
        return self.labels["recommendations"]

    def origin_code(self, text: str) -> int:
        is_full = len(self.origins.names) > MAX_ORIGINS and self.origins.find(text) is None
        return self.origins.add(_OTHER_ORIGIN if is_full else text)

    def _packed(self, id_: str | None) -> int:
        return self.origin_code(origin_text(id_)) << SERIAL_BITS | int(id_[:5], 16) if id_ else 0

    def reserve(self, count: int, uses: Callable[[str], bool]) -> Steps[None]:
        """Make room for more events, which may use only some of the optional columns."""
        needed = self.length + count
        for name, column in self.columns.items():
            if needed <= len(column) or (name in MAY_BE_SHORT and not uses(name)):
                continue
            if name in OPTIONAL_NUMBERS:
                longer = yield from copied(column, needed + needed // 2)
                for span in spans(len(longer) - len(column)):
                    longer[len(column) :][span] = np.nan
                    yield
            else:
                longer = yield from copied(column, max(needed, 2 * len(column)))
            self.columns = self.columns | {name: longer}

    def append(self, events: Events) -> slice:
        """Store a batch for which there is room."""
        span = slice(self.length, self.length + len(events))
        for name, column in self.columns.items():
            if name == "serials":
                column[span] = np.arange(self.arrived, self.arrived + len(events))
            elif has_cells(events, name):
                cells = getattr(events, name)
                if name == "recommendations":
                    cells = list(map(self._packed, cells))
                elif name in self.labels:
                    cells = self.labels[name].add_all(cells)
                column[span] = tags_of(cells) if name == "ids" else cells
        self.length, self.arrived = span.stop, self.arrived + len(events)
        return span

    def take(self, positions: Array) -> Columns:
        """Copies of these events, with blanks where a column is short."""
        taken = {}
        for name, column in self.columns.items():
            if len(column) >= self.length:
                taken[name] = column[positions]
            else:
                taken[name] = np.full(len(positions), blank_of(name), column.dtype)
                if len(column):
                    is_held = positions < len(column)
                    taken[name][is_held] = column[positions[is_held]]
        return taken

    def put(self, taken: Columns) -> slice:
        """The reverse of `take`, at the end of the table. There must be room."""
        span = slice(self.length, self.length + len(taken["users"]))
        for name, column in self.columns.items():
            if name not in MAY_BE_SHORT or is_filled(taken, name):
                column[span] = taken[name]
        self.length = span.stop
        return span

    def copy_tags(self, positions: Array, start: int) -> Steps[None]:
        """Give the events from `start` on the ids of the events at these positions."""
        if (is_tagged := positions < len(tags := self.columns["ids"])).any():
            if len(tags) < self.length:
                tags = yield from copied(tags, len(self.columns["users"]))
                self.columns = self.columns | {"ids": tags}
            tags[start + np.flatnonzero(is_tagged)] = tags[positions[is_tagged]]

    def in_time_order(self, positions: Array) -> Array:
        return positions[np.lexsort((positions, self.columns["times"][positions]))]

    def compacted(self) -> Steps["EventTable"]:
        """A table without the events that are gone."""
        table, users = EventTable(), self.columns["users"]
        table.labels, table.length, table.arrived = self.labels, self.count, self.arrived
        for name, column in self.columns.items():
            length = min(self.length, len(column))
            packed, filled = zeros(length, column.dtype), 0
            for span in spans(length):
                kept = column[span][users[span] != GONE]
                packed[filled : filled + len(kept)] = kept
                filled += len(kept)
                yield
            table.columns[name] = packed[:filled]
        return table


def tags_of(ids: Sequence[str | None]) -> list[int]:
    """A short hash of each id, which tells apart the events of one user with one item; or 0."""
    return [xxh32_intdigest(id_.encode()) or 1 if _is_lasting(id_) and id_ else 0 for id_ in ids]


def _is_lasting(id_: str | None) -> bool:
    return id_ is not None and not id_.startswith(RETRY_PREFIX)


def blank_of(name: str) -> float:
    return np.nan if name in OPTIONAL_NUMBERS else 0


def is_filled(columns: Columns, name: str) -> bool:
    column = columns[name]
    return bool((~np.isnan(column) if name in OPTIONAL_NUMBERS else column).any())


def has_cells(events: Events, name: str) -> bool:
    cells = getattr(events, name)
    return bool(cells) and (name != "ids" or any(map(_is_lasting, cells)))


def rows_of(columns: Columns, labels: dict[str, list[str]], positions: Array) -> list[Row]:
    """These events as users send them, with no field for a blank."""
    rows: list[Row] = [{} for _ in range(len(positions))]
    for name, column in columns.items():
        if name in ("ids", "serials"):
            continue
        field, held = COLUMNS[name].field, np.flatnonzero(positions < len(column))
        cells = zip(held.tolist(), column[positions[held]].tolist(), strict=True)
        if name == "recommendations":
            for row, packed in cells:
                if packed:
                    origin, serial = divmod(packed, 1 << SERIAL_BITS)
                    rows[row][field] = f"{serial:05x}~{labels[name][origin]}"
        elif (names := labels.get(name)) is not None:
            for row, slot in cells:
                if label := names[slot]:
                    rows[row][field] = label
        else:
            for row, number in cells:
                if not math.isnan(number):
                    rows[row][field] = number
    return rows
