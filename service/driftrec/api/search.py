"""Finds a page of the catalogue's items, with a bounded amount of work in each step."""

from itertools import islice

import numpy as np

from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.kernels.bitmaps import WORD, slots_of
from driftrec.schema.fields import MAX_LIST
from driftrec.schema.items import BLANK_ITEM

_WORDS_A_STEP = 4  # of the bitmap, so up to 256 items


def find_items(facts: Facts, among: Array, start: int, search: str, n: int) -> Steps[list[int]]:
    """The first `n` slots of a bitmap from `start` on whose title or id holds each search term."""
    terms = set(search.casefold().split())
    filled = start // WORD + np.flatnonzero(among[start // WORD :])
    found: list[int] = []
    for span in spans(len(filled), _WORDS_A_STEP):
        bits = slots_of(among[filled[span]])
        slots = filled[span][bits // WORD] * WORD + bits % WORD
        items, names = facts.catalogue.items, facts.items.names
        for slot in slots[slots >= start].tolist():
            text = f"{names[slot]} {items.get(slot, BLANK_ITEM).title or ''}".casefold()
            if all(map(text.__contains__, terms)):
                found.append(slot)
        if len(found) >= n:
            break
        yield
    return found[:n]


def some_categories(facts: Facts) -> list[str]:
    return sorted(islice(filter(None, facts.catalogue.categories.labels.names), MAX_LIST))
