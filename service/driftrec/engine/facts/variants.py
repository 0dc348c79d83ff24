"""Ids that stand for another item, as the SKU of one size does for its product."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from driftrec.engine.facts.events import GONE, rows_of
from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.schema.events import COLUMNS, Events
from driftrec.schema.items import BLANK_ITEM


def own_slot(facts: Facts, name: str) -> int:
    """The slot for a catalogue entry. An id that gets one is no longer a variant."""
    if facts.variants.pop(name, None) is not None:
        facts.items.drop(name)
    return facts.items.add(name)


def link(facts: Facts, slot: int, before: Iterable[str]) -> dict[int, int]:
    """Let an item's variants lead to it. Returns the slots of those that were items themselves."""
    names, absorbed = facts.catalogue.items.get(slot, BLANK_ITEM).variants, {}
    for name in set(before).difference(names):
        if facts.variants.get(name) == slot:
            del facts.variants[name]
            facts.items.drop(name)
    for name in names:
        other = facts.items.find(name)
        if other is not None and facts.items.names[other] == name:
            if other == slot or facts.catalogue.items.get(other, BLANK_ITEM).variants:
                continue  # a product is nobody's variant
            absorbed[other] = slot
        facts.variants[name] = slot
        facts.items.point(name, slot)
    return absorbed


def positions_with(facts: Facts, items: Iterable[int]) -> Steps[list[Array]]:
    """Those of the events with these items, in parts."""
    is_wanted = np.zeros(len(facts.items.names), np.bool_)
    is_wanted[list(items)] = True
    columns, parts = facts.events.columns, []
    for span in spans(
        facts.events.length if facts.item_counts[: len(is_wanted)][is_wanted].any() else 0
    ):
        is_held = is_wanted[columns["items"][span]] & (columns["users"][span] != GONE)
        parts.append(span.start + np.flatnonzero(is_held))
        yield
    return parts


def copies_of(facts: Facts, positions: Array) -> Events:
    """The same events again. Stored anew, each goes to the item that its id now leads to."""
    labels = {name: ids.names for name, ids in facts.events.labels.items()}
    rows = rows_of(facts.events.columns, labels, positions)
    cells: dict[str, Any] = {
        name: [row.get(column.field, column.blank) for row in rows]
        for name, column in COLUMNS.items()
        if any(column.field in row for row in rows)
    }
    return Events(**cells)
