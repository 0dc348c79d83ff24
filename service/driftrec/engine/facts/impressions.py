"""What users were shown and have ignored. It takes the same room however many impressions come."""

import numpy as np

from driftrec.kernels.arrays import Array, Steps, copied, spans, zeros
from driftrec.kernels.impressions import KEPT, SHOWN, STEPS, count_impressions, level_at

_ROWS_A_STEP = 2048
_PACKED = np.dtype([("item", "<i4"), ("level", "<u2")])


def unpacked(text: bytes) -> tuple[Array, Array]:
    """A user's items and their levels."""
    cells = np.frombuffer(text, _PACKED)
    return cells["item"].copy(), cells["level"].copy()


def counts_at(items: Array, levels: Array, time: float, least: float) -> dict[int, float]:
    counts = np.exp2((levels - level_at(time)) / STEPS)
    kept = (levels > 0) & (counts >= least)
    return dict(zip(items[kept].tolist(), counts[kept].tolist(), strict=True))


class Impressions:
    def __init__(self) -> None:
        self.rows = zeros(0, np.int32)  # by user; 0 until they are shown something
        self.items, self.levels = zeros((1, KEPT), np.int32), zeros((1, KEPT), np.uint16)
        self.used = 1  # rows
        self.free: list[int] = []

    @property
    def is_empty(self) -> bool:
        return self.used == 1 + len(self.free)

    def reserve(self, users: int, more: int) -> Steps[None]:
        """Make room for this total of users, of whom so many more have impressions."""
        if users > len(self.rows):
            self.rows = yield from copied(self.rows, 2 * users)
        if (needed := self.used + more) > len(self.items):
            items = yield from copied(self.items[: self.used], needed + needed // 4)
            self.items, self.levels = (
                items,
                (yield from copied(self.levels[: self.used], len(items))),
            )

    def count(self, users: Array, items: Array, signs: Array, levels: Array) -> None:
        """An event of sign SHOWN adds to a count, and one of sign TAKEN clears it."""
        shown = users[signs == SHOWN]
        for user in np.unique(shown[self.rows[shown] == 0]).tolist():
            self.rows[user] = self.free.pop() if self.free else self.used
            self.used = max(self.used, int(self.rows[user]) + 1)
        matters = (self.rows[users] > 0) & (signs != 0)
        events = self.rows[users][matters], items[matters], signs[matters], levels[matters]
        count_impressions(self.items, self.levels, *events)

    def counts_of(self, user: int, time: float, least: float = 0.0) -> dict[int, float]:
        """By item, as of a time."""
        if not 0 <= user < len(self.rows) or not (row := self.rows[user]):
            return {}
        return counts_at(self.items[row] - 1, self.levels[row], time, least)

    def add(self, user: int, items: Array, levels: Array) -> None:
        signs = np.full(len(items), SHOWN, np.int8)
        self.count(np.full(len(items), user, np.int32), items, signs, levels.astype(np.float64))

    def packed(self, user: int) -> bytes:
        if user >= len(self.rows) or not (row := self.rows[user]):
            return b""
        held = np.flatnonzero(self.levels[row])
        cells = np.empty(len(held), _PACKED)
        cells["item"], cells["level"] = self.items[row, held] - 1, self.levels[row, held]
        return cells.tobytes()

    def move(self, guest: int, user: int) -> None:
        """The guest's row is free first, so no more room is needed."""
        if text := self.packed(guest):
            self.drop_user(guest)
            self.add(user, *unpacked(text))

    def drop_user(self, user: int) -> None:
        if user < len(self.rows) and (row := int(self.rows[user])):
            self.items[row] = self.levels[row] = self.rows[user] = 0
            self.free.append(row)

    def drop_items(self, slots: list[int]) -> Steps[None]:
        for span in spans(self.used - 1, _ROWS_A_STEP):
            items, levels = self.items[1:][span], self.levels[1:][span]
            is_dropped = np.isin(items, np.add(slots, 1))
            items[is_dropped] = levels[is_dropped] = 0
            yield

    def saved(self, users: int) -> dict[str, Array]:
        arrays = {"rows": self.rows[:users], "items": self.items[: self.used]}
        arrays |= {"levels": self.levels[: self.used], "free": np.array(self.free, np.int64)}
        return {name: array.copy() for name, array in arrays.items()}

    def load(self, arrays: dict[str, Array]) -> None:
        self.rows, self.items, self.levels = arrays["rows"], arrays["items"], arrays["levels"]
        self.used, self.free = len(self.items), arrays["free"].tolist()
