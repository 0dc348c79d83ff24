"""The `Likeness` and `Resemblance` features: what an item's content has in common with a past.

The past's terms are gathered into a profile, with a row of lanes for each. An item's features are
then the sum of its terms' rows, so each costs one addition a term.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array, Fixed, Scratch, zeros
from driftrec.kernels.jit import inlined, outlined, unsigned, wide
from driftrec.kernels.keys import item_of, score_of
from driftrec.kernels.lanes import (
    Lanes,
    at_least,
    load,
    lowest_bit,
    multiply_add,
    spread,
    store,
    total,
)
from driftrec.kernels.ranking import Scorer, add_candidate
from driftrec.kernels.terms import (
    CATEGORIES,
    FIELDS,
    HASH_SHIFT,
    HEAVIEST,
    PROPERTIES,
    TERMS,
    field_of,
    hash_of,
    weight_of,
)
from driftrec.models.base import Query
from driftrec.models.blend.activity import as_features
from driftrec.models.blend.context import RECENCY_BUCKETS
from driftrec.models.blend.features import LIKENESSES, RESEMBLANCES, Likeness, Resemblance, in_lanes
from driftrec.models.blend.index import ALIKE_SIZE, STEPS, Index, new_index, search
from driftrec.models.blend.weights import Weights, new_weights

PROFILED, SOURCES = 32, 16  # latest events whose terms count, and whose neighbours do
FIRST_RESEMBLANCE = len(LIKENESSES)
MOST_CANDIDATES = SOURCES * ALIKE_SIZE
_RESEMBLANCES = len(RESEMBLANCES)
_CATEGORY_LANES = sum(feature.kind == CATEGORIES for feature in LIKENESSES.values())
_CELLS, _UNROLLED = 1 << 14, 8
_SEARCHED_SOURCES = 4  # items of a request that have had no event, and so have no neighbours yet
_FAINT = 0.08  # neighbours below this x sqrt(their source's distance) are passed over
_JUDGED_MEMORY, _LEAST_WORTH = 0.999, 0.05
_TAKEN, _PASSED_OVER = 0, 1
_GIVEN, MEANS, _AT_RESEMBLANCES, _TO_COSINES, _AT_CATEGORIES = range(5)  # rows of `Content.scales`


class Content(NamedTuple):
    items: Index
    mix: Weights  # a row for each recency bucket, for the final score; then the same for the scan
    matches: Fixed  # by field: how well the items that were taken have matched, and how well others
    cells: Scratch  # by the low bits of a hash: the hash and its row in the profile
    hashes: Scratch  # by row
    profile: Scratch  # row 0 stays zero
    filled: Scratch  # rows of the profile, and places in `resemblances`
    scales: Scratch  # a factor for each lane
    resemblances: Scratch  # a row for each such feature, by place among the candidates
    by_distance: Scratch
    by_field: Scratch


def new_content(places: int) -> Content:
    features: list[Likeness | Resemblance] = [*LIKENESSES.values(), *RESEMBLANCES.values()]
    assert len(features) <= WIDTH
    faded = np.exp2(-np.arange(PROFILED)[:, None] / [feature.events for feature in features])
    kinds = np.minimum(np.arange(FIELDS), PROPERTIES)[:, None]
    weights = in_lanes([[feature.weight for feature in features]] * 2 * RECENCY_BUCKETS)
    weights[RECENCY_BUCKETS:, :FIRST_RESEMBLANCE] = 0
    weights[:RECENCY_BUCKETS, FIRST_RESEMBLANCE:] = 0
    scales, lanes = [feature.scale for feature in features], [x.kind for x in LIKENESSES.values()]
    to_cosines = [1 / x.scale / lanes.count(x.kind) for x in LIKENESSES.values()] + [
        0
    ] * _RESEMBLANCES
    at_categories = [name == "categories_like_all" for name in [*LIKENESSES, *RESEMBLANCES]]
    return Content(
        items=new_index(),
        mix=new_weights(weights),
        matches=np.outer([0.15, 0.05], np.ones(FIELDS)),
        cells=zeros(_CELLS, np.uint32),
        hashes=zeros(1 + PROFILED * TERMS, np.int32),
        profile=zeros((1 + PROFILED * TERMS, WIDTH)),
        filled=zeros(2, np.int64),
        scales=in_lanes(
            [
                scales,
                scales,
                np.arange(len(features)) >= FIRST_RESEMBLANCE,
                to_cosines,
                at_categories,
            ]
        ),
        resemblances=zeros((_RESEMBLANCES, places + WIDTH)),
        by_distance=in_lanes(np.where(faded > 1e-6, faded, 0)),
        by_field=in_lanes(kinds == [feature.kind for feature in LIKENESSES.values()]) / HEAVIEST**2,
    )


@inlined
def _row_of(content: Content, term: int) -> int:
    """A term's row in the profile, or 0."""
    cell = wide(content.cells[unsigned(hash_of(term) & _CELLS - 1)])
    return wide(cell & (1 << HASH_SHIFT) - 1 & -wide(hash_of(cell) == hash_of(term)))


@outlined
def set_profile(content: Content, query: Query) -> None:
    index, rows, sums = content.items, 1, spread(1e-9)
    for row in range(1, content.filled[0]):
        content.cells[unsigned(content.hashes[row] & _CELLS - 1)] = 0
    for back in range(min(query.length, PROFILED)):
        item = unsigned(query.past.items[back])
        shares = load(content.by_distance, (back, 0)) * query.past.weights[back]
        sums += shares
        for column in range(TERMS):
            term = index.terms[item, column]
            if not term:
                break
            held, field = _row_of(content, term), unsigned(field_of(term))
            row = unsigned(held if held else rows)
            rows += not held
            content.cells[unsigned(hash_of(term) & _CELLS - 1)] = hash_of(term) << HASH_SHIFT | row
            content.hashes[row] = hash_of(term)
            added = shares * load(content.by_field, (field, 0))
            before = load(content.profile, (unsigned(held), 0))
            weight = index.worth[field] * np.float32(weight_of(term))
            store(content.profile, (row, 0), multiply_add(added, weight, before))
    content.filled[0] = rows
    store(content.scales, (MEANS, 0), load(content.scales, (_GIVEN, 0)) / sums)


@inlined
def likenesses_of(content: Content, item: int) -> Lanes:
    """The mean likeness of the item to the past, in each lane's kind of content and horizon."""
    sums, terms = spread(0.0), content.items.terms
    for start in range(0, TERMS, _UNROLLED):  # since the end of a short loop is hard to predict
        if not terms[item, start]:
            break
        part = spread(0.0)
        for column in range(_UNROLLED):
            term = terms[item, unsigned(start + column)]
            row = load(content.profile, (unsigned(_row_of(content, term)), 0))
            part = multiply_add(row, weight_of(term), part)
        sums += part
    return sums * load(content.scales, (MEANS, 0))


@inlined
def cosines_of(content: Content, item: int) -> Lanes:
    """These total to the item's mean likeness to the past, over all kinds of content."""
    return likenesses_of(content, item) * load(content.scales, (_TO_COSINES, 0))


@inlined
def category_cosine(content: Content, item: int) -> float:
    cosines = cosines_of(content, item) * load(content.scales, (_AT_CATEGORIES, 0))
    return float(_CATEGORY_LANES * total(cosines))


@inlined
def _add_neighbour(content: Content, scorer: Scorer, back: int, item: int, amount: float) -> None:
    place = unsigned(add_candidate(scorer, item))
    for row in range(_RESEMBLANCES):
        content.resemblances[row, place] += (
            amount * content.by_distance[back, FIRST_RESEMBLANCE + row]
        )


@outlined
def gather_alike(content: Content, scorer: Scorer, query: Query) -> None:
    """Make candidates of the items that are most like those of the past. It must come first."""
    index, searches = content.items, 0
    for row in range(_RESEMBLANCES):
        for place in range(0, content.filled[1], WIDTH):
            store(content.resemblances, (row, place), spread(0.0))
    for back in range(min(query.length, SOURCES)):
        source, weight = unsigned(query.past.items[back]), query.past.weights[back]
        if back < query.from_request and not index.events[source] and searches < _SEARCHED_SOURCES:
            searches += 1
            for place in range(search(index, wide(source), STEPS, ALIKE_SIZE)):
                key = index.found[place]
                _add_neighbour(content, scorer, back, unsigned(item_of(key)), float(score_of(key)))
            continue
        faint, bits = _FAINT * np.sqrt(back) + 1e-6, 0
        for start in range(0, ALIKE_SIZE, WIDTH):
            bits |= at_least(load(index.strengths, (source, start)), faint) << start
        while bits:
            column, bits = unsigned(lowest_bit(bits)), bits & bits - 1
            target, amount = index.targets[source, column] - 1, index.strengths[source, column]
            _add_neighbour(content, scorer, back, unsigned(target), weight * amount)
    content.filled[1] = scorer.candidate_count[0]


@inlined
def at_resemblances(content: Content) -> Lanes:
    """1 in the lanes of the features that the scan knows, and else 0."""
    return load(content.scales, (_AT_RESEMBLANCES, 0))


@inlined
def add_to_bases(content: Content, scorer: Scorer, bucket: int) -> None:
    """Turn the resemblances into features, and add their weighted total to the bases."""
    for row in range(_RESEMBLANCES):
        scale = content.scales[_GIVEN, FIRST_RESEMBLANCE + row]
        for place in range(0, content.filled[1], WIDTH):
            features = as_features(load(content.resemblances, (row, place)) * scale)
            store(content.resemblances, (row, place), features)
        weight = content.mix.values[RECENCY_BUCKETS + bucket, FIRST_RESEMBLANCE + row]
        for place in range(content.filled[1]):
            scorer.bases[place] += weight * content.resemblances[row, place]


@inlined
def write_features(
    content: Content, scorer: Scorer, item: int, table: Array, row: int, column: int
) -> None:
    store(table, (row, column), as_features(likenesses_of(content, item)))
    slot = scorer.slots[item]
    if 0 < slot <= content.filled[1]:
        for number in range(_RESEMBLANCES):
            table[row, column + FIRST_RESEMBLANCE + number] = content.resemblances[number, slot - 1]


@outlined
def judge_fields(content: Content, taken: int, passed_over: int, influence: float) -> None:
    """A field is worth more, the better taken items match the past in it than others do."""
    index, matches = content.items, content.matches
    for side, item in (_TAKEN, taken), (_PASSED_OVER, passed_over):
        for column in range(TERMS):
            term = index.terms[item, column]
            if not term:
                break
            field, row = field_of(term), load(content.profile, (_row_of(content, term), 0))
            match = total(
                row * load(content.scales, (MEANS, 0)) / (load(content.scales, (_GIVEN, 0)) + 1e-9)
            )
            matches[side, field] += influence * match * weight_of(term) / index.worth[field]
    for field in range(FIELDS):
        ours, theirs = matches[_TAKEN, field], matches[_PASSED_OVER, field]
        index.worth[field] = np.sqrt(max(_LEAST_WORTH**2, (ours - theirs) / (ours + theirs)))
        if ours + theirs > 1:
            matches[_TAKEN, field], matches[_PASSED_OVER, field] = (
                ours * _JUDGED_MEMORY,
                theirs * _JUDGED_MEMORY,
            )
