"""Items by their terms, and for each item those that are most like it in content.

    likeness = the sum over shared terms of worth(field) x weight in one x weight in the other

A weight is the term's inverse document frequency, scaled so that each kind of content has length 1.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import (
    Array,
    DescribedScratch,
    Fixed,
    PerDescribed,
    PerTerm,
    Scratch,
    zeros,
)
from driftrec.kernels.jit import inlined, outlined, unsigned, wide
from driftrec.kernels.keys import item_of, key_of, move_best_first, score_of
from driftrec.kernels.terms import (
    FIELD_SHIFT,
    FIELDS,
    HASH_SHIFT,
    HEAVIEST,
    KINDS,
    TERMS,
    field_of,
    hash_of,
    kind_of,
    weight_of,
)
from driftrec.models.blend.cooccurrence import Neighbours, column_of, weakest

ALIKE_SIZE = 32
STEPS, DEEP_STEPS = 200, 4000  # along the lists of an item's terms, in one search
FIRST_WORTH = 0.7
_COLUMN_BITS = 6
_OLDER, _NEWER = 0, 1  # in `Index.links`
_DESCRIBED, _SPAN, _CURSOR = range(3)  # in `Index.tallies`
_WEAR = 0.99  # of the weakest neighbour at each newcomer, so that old items make room
_SEARCHED_AT, _SEARCHED_EVERY = (1, 4, 16), 64  # events of an item


class Index(NamedTuple):
    """It has no rows until the first item is described."""

    terms: PerDescribed
    links: PerDescribed  # each term's neighbours in the list of the items that have it, as nodes
    newest: PerTerm  # node: 1 + an item and a column in one number, or 0
    frequencies: PerTerm
    targets: PerDescribed  # these two are `Neighbours`
    strengths: PerDescribed
    events: PerDescribed
    worth: Fixed  # by field
    tallies: Fixed
    likeness: DescribedScratch  # zero between searches
    found: Scratch  # keys
    weights: Scratch
    lengths: Scratch


def new_index() -> Index:
    return Index(
        terms=zeros((0, TERMS), np.uint32),
        links=zeros((0, TERMS, 2), np.uint32),
        newest=zeros(0, np.uint32),
        frequencies=zeros(0, np.int32),
        targets=zeros((0, ALIKE_SIZE), np.int32),
        strengths=zeros((0, ALIKE_SIZE)),
        events=zeros(0, np.int32),
        worth=np.full(FIELDS, FIRST_WORTH, np.float32),
        tallies=zeros(3, np.int64),
        likeness=zeros(0),
        found=zeros(DEEP_STEPS + TERMS, np.int64),
        weights=zeros(TERMS),
        lengths=zeros(len(KINDS)),
    )


@inlined
def has_content(index: Index) -> bool:
    return bool(index.tallies[_DESCRIBED])


@inlined
def is_described(index: Index, item: int) -> bool:
    return has_content(index) and index.terms[item, 0] != 0


@inlined
def _item_at(node: int) -> int:
    return unsigned(node - 1 >> _COLUMN_BITS)


@inlined
def _column_at(node: int) -> int:
    return unsigned(node - 1 & (1 << _COLUMN_BITS) - 1)


@inlined
def _set_link(index: Index, node: int, side: int, value: int) -> None:
    if node:
        index.links[_item_at(node), _column_at(node), side] = value


@inlined
def _replace_term(index: Index, item: int, column: int, term: int) -> None:
    old, new = hash_of(index.terms[item, column]), hash_of(term)
    index.terms[item, column] = term
    if old and old != new:
        older, newer = (
            wide(index.links[item, column, _OLDER]),
            wide(index.links[item, column, _NEWER]),
        )
        _set_link(index, older, _NEWER, newer)
        _set_link(index, newer, _OLDER, older)
        index.newest[old] = index.newest[old] if newer else older
        index.frequencies[old] -= 1
    if new and old != new:
        node = 1 + (item << _COLUMN_BITS | column)
        index.links[item, column, _OLDER], index.links[item, column, _NEWER] = index.newest[new], 0
        _set_link(index, wide(index.newest[new]), _NEWER, node)
        index.newest[new] = node
        index.frequencies[new] += 1


@outlined
def _weigh(index: Index, item: int) -> None:
    terms, count = index.terms[item], 0
    for kind in range(len(index.lengths)):
        index.lengths[kind] = 0
    while count < TERMS and terms[count]:
        rarity = (index.tallies[_DESCRIBED] + 1) / index.frequencies[hash_of(terms[count])]
        weight = index.weights[count] = np.log(np.float32(max(1.01, rarity)))
        index.lengths[kind_of(terms[count])] += weight * weight
        count += 1
    for column in range(count):
        weight = index.weights[column] / np.sqrt(index.lengths[kind_of(terms[column])])
        terms[column] = wide(terms[column]) & ~HEAVIEST | int(HEAVIEST * weight + 0.5)


@inlined
def _weigh_next(index: Index) -> None:
    """Frequencies change as the catalogue grows, so all items are weighed again in turn."""
    item = index.tallies[_CURSOR] = (index.tallies[_CURSOR] + 1) % index.tallies[_SPAN]
    _weigh(index, item)


@outlined
def search(index: Index, item: int, steps: int, wanted: int) -> int:
    """Put the keys of up to `wanted` of an item's like into `found`, and return their number.

    The lists of rare terms are read whole, and those of common ones for their newest items.
    """
    terms, most, count = index.terms[item], steps, 0
    while most > 1:
        needed = 0
        for column in range(TERMS):
            needed += min(most, index.frequencies[hash_of(terms[column])])
        if needed <= steps:
            break
        most = most * 3 // 4
    for column in range(TERMS):
        term = terms[column]
        node = wide(index.newest[hash_of(term)])
        share = index.worth[field_of(term)] * weight_of(term) / HEAVIEST**2
        for _ in range(most):
            if not node:
                break
            other, place = _item_at(node), _column_at(node)
            index.found[count] = other
            count += (index.likeness[other] == 0) & (other != item)
            index.likeness[other] += share * weight_of(index.terms[other, place]) + 1e-6
            node = wide(index.links[other, place, _OLDER])
    index.likeness[item] = 0
    for place in range(count):
        other = unsigned(index.found[place])
        index.found[place], index.likeness[other] = key_of(index.likeness[other], other), 0
    if count > wanted:
        move_best_first(index.found, count, wanted)
    return wide(min(count, wanted))


@outlined
def _find_neighbours(index: Index, item: int, is_news: bool) -> None:
    """An item that is news to the others is also offered to them."""
    count, alike = (
        search(index, item, STEPS, ALIKE_SIZE),
        Neighbours(index.targets, index.strengths),
    )
    for column in range(ALIKE_SIZE):
        key = index.found[column]
        index.targets[item, column] = item_of(key) + 1 if column < count else 0
        index.strengths[item, column] = score_of(key) if column < count else 0
    for column in range(count if is_news else 0):
        other, likeness = unsigned(index.targets[item, column] - 1), index.strengths[item, column]
        place = column_of(alike, ALIKE_SIZE, other, item)
        if place < 0:
            place = weakest(alike, ALIKE_SIZE, other)
            index.strengths[other, place] *= _WEAR
        if likeness > index.strengths[other, place]:
            index.targets[other, place], index.strengths[other, place] = item + 1, likeness


@outlined
def set_terms(index: Index, item: int, terms: Array, is_live: bool) -> None:
    """Before a model's first event, no item needs its neighbours yet."""
    is_changed = False
    for column in range(TERMS):
        is_changed |= wide(index.terms[item, column]) & ~HEAVIEST != terms[column]
    if not is_changed:
        return
    index.tallies[_DESCRIBED] += wide(terms[0] != 0) - wide(index.terms[item, 0] != 0)
    index.tallies[_SPAN] = max(index.tallies[_SPAN], item + 1)
    for column in range(TERMS):
        _replace_term(index, item, column, wide(terms[column]))
    _weigh(index, item)
    _weigh_next(index)
    if is_live:
        _find_neighbours(index, item, True)


@inlined
def note_event(index: Index, item: int) -> None:
    """Only items with events lead to others, so their neighbours are sought ever more rarely."""
    events = index.events[item] = index.events[item] + 1
    if events in _SEARCHED_AT or events % _SEARCHED_EVERY == 0:
        _weigh(index, item)
        _weigh_next(index)
        _find_neighbours(index, item, False)


def shared_term(index: Index, item: int, others: list[int]) -> tuple[int, int, float]:
    own, theirs = index.terms[item], index.terms[others]
    fields = own >> FIELD_SHIFT & FIELDS - 1
    are_same = own[:, None] >> HASH_SHIFT == theirs[:, None] >> HASH_SHIFT
    weights = np.matvec(are_same, (theirs & HEAVIEST).astype(np.float32))
    by_term = weights * (own & HEAVIEST) * index.worth[fields] / HEAVIEST**2
    by_field = by_term @ (fields[:, None] == np.arange(FIELDS))
    other, field = np.unravel_index(by_field.argmax(), by_field.shape)
    term = own[(by_term[other] * (fields == field)).argmax()]
    return others[other], int(term), float(by_field[other, field])
