"""Gathers the rows of a catalogue file by product, since each variant may have a row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.object_]  # by row or by product, with None for a blank


def cells_of(values: list[Any]) -> Cells:
    return np.fromiter(values, np.object_, len(values))


def filled(cells: Cells) -> NDArray[np.bool_]:
    return np.fromiter((cell is not None for cell in cells), np.bool_, len(cells))


class Products:
    """Of rows that merely repeat an id, the last counts. Of a product's variants, the first."""

    def __init__(self, items: Cells, parents: Cells | None, others: Cells | None) -> None:
        """`others` holds the other ids of each row."""
        self.have_variants = parents is not None or others is not None
        self._items, self._others = items, others
        owners, self._is_own = items.tolist(), np.zeros(len(items), np.bool_)
        if parents is not None:
            rows = zip(items, others if others is not None else [None] * len(items), strict=True)
            known = {
                f"id:{other}": item for item, ids in rows for other in ids or ()
            }  # WooCommerce
            owners = [known.get(x, x) or item for x, item in zip(parents, items, strict=True)]
            self._is_own = cells_of(owners) == items
        numbers: dict[str, int] = {}
        self._product = np.array([numbers.setdefault(x, len(numbers)) for x in owners], np.int64)
        self.ids = list(numbers)
        rows_in_order = np.arange(len(items))
        if self.have_variants:
            rows_in_order = np.argsort(~self._is_own, kind="stable")[::-1]
        self._weakest_first = rows_in_order

    def one(self, cells: Cells) -> Cells:
        """Each product's own value, or else that of its first variant with one."""
        if len(self.ids) == len(cells):
            return cells
        rows = self._weakest_first[filled(cells)[self._weakest_first]]
        chosen = np.full(len(self.ids), None, np.object_)
        chosen[self._product[rows]] = cells[rows]
        return chosen

    def combined(self, cells: Cells, combine: Callable[[list[Any]], Any]) -> Cells:
        """What `combine` makes of the values of a product and of its variants."""
        if not self.have_variants:
            return self.one(cells)
        gathered: list[list[Any]] = [[] for _ in self.ids]
        for product, cell in zip(self._product.tolist(), cells, strict=True):
            if cell is not None:
                gathered[product].append(cell)
        return cells_of([combine(values) if values else None for values in gathered])

    def hidden(self, says_so: Cells) -> Cells:
        """A product is hidden if its own row says so, or else every variant that says anything."""
        own = self.one(np.where(self._is_own, says_so, cells_of([None])))
        variants = self.combined(np.where(self._is_own, cells_of([None]), says_so), all)
        return cells_of([a or (a if b is None else b) for a, b in zip(own, variants, strict=True)])

    def variants(self) -> Cells:
        products = set(self.ids)
        others = self._others if self._others is not None else [None] * len(self._items)
        ids = [[item, *(more or ())] for item, more in zip(self._items, others, strict=True)]
        return self.combined(cells_of(ids), lambda x: [y for y in union(x) if y not in products])


def union(lists: list[list[str] | None]) -> list[str]:
    return list({member: None for members in lists for member in members or ()})
