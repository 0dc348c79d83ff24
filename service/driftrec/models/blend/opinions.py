"""Turns a query away from the user's dislikes, and from the hits to what they rave about or pick.

None of this is learned. People take the hits, and much that is like what they dislike, so the
model would learn to pass over what they say.
"""

import numpy as np

from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.terms import CATEGORIES
from driftrec.kernels.vectors import add_scaled, clear, dot
from driftrec.models.base import Event, Query
from driftrec.models.blend.content import category_cosine
from driftrec.models.blend.embeddings import DIRECTION
from driftrec.models.blend.likeness import add_direction, trust_in_vectors
from driftrec.models.blend.state import BlendState

_PUSH, _PULL = 1.2, 5.0
_PUSH_LONG_SHARE, _PULL_LONG_SHARE = 1.0, 2.0
_RATINGS_READ, _EVENTS_HEEDED = 128, 512
_DOUBT = 8  # usual ratings that are added to the user's own
_SOME_EXCESS, _FULL_EXCESS = 0.25, 0.36  # of praise over the usual
_FEWEST_PICKS, _MOST_PICKS, _SOME_AGREEMENT = 2, 10, 0.3
_THEME = 14.0
_PRAISE_MEMORY = 10_000  # events


@inlined
def note_praise(state: BlendState, event: Event, influence: float) -> None:
    rate = influence / min(1 + event.number, _PRAISE_MEMORY)
    praise = state.usual_praise[0] + rate * (event.praise - state.usual_praise[0])
    state.usual_praise[0] = praise if praise > 1e-9 else 0.0


@inlined
def _enthusiasm(state: BlendState, query: Query) -> float:
    """From 0 to 1, for a user with several ratings that are all far above the site's usual ones."""
    count, excess = min(query.length, _RATINGS_READ), 0.0
    for back in range(count if state.usual_praise[0] else 0):
        excess += query.past.praises[back] - state.usual_praise[0]
    share = (excess / (count + _DOUBT) - _SOME_EXCESS) / (_FULL_EXCESS - _SOME_EXCESS)
    return min(1.0, max(0.0, share))


@inlined
def heed_opinions(state: BlendState, query: Query) -> None:
    scorer, past, enthusiasm = state.scorer, query.past, _enthusiasm(state, query)
    if not (enthusiasm or query.dislikes):
        return
    clear(state.embeddings.parts, DIRECTION)
    scorer.prior_weight[0] *= 1 - enthusiasm
    count = min(query.length, _RATINGS_READ) if enthusiasm else 0
    for back in range(count):
        length = _PULL * enthusiasm * past.praises[back] / count
        add_direction(state, unsigned(past.items[back]), length, _PULL_LONG_SHARE)
    # One dislike says less of a user of whom much else is known.
    push = _PUSH / np.sqrt(query.dislikes + min(query.events, _EVENTS_HEEDED) / 2)
    for back in range(query.dislikes):
        item = unsigned(past.disliked[back])
        length = push * max(-1.0, past.dislike_weights[back]) * trust_in_vectors(state, item)
        add_direction(state, item, length, _PUSH_LONG_SHARE)
    add_scaled(scorer.query_vector, 0, 1.0, state.embeddings.parts, DIRECTION)


@inlined
def add_opinions(state: BlendState, query: Query, count: int) -> None:
    """Do to the scores of the table what `heed_opinions` did to the linear ones."""
    scorer, table, enthusiasm = state.scorer, state.table, 1 - state.scorer.prior_weight[0]
    for row in range(count if enthusiasm or query.dislikes else 0):
        pull = dot(state.embeddings.parts, DIRECTION, scorer.vectors, unsigned(table.items[row]))
        table.scores[row] += pull - enthusiasm * table.priors[row]


@inlined
def add_theme(state: BlendState, query: Query, count: int) -> None:
    """A few picks from the same categories ask for more from those. It follows `add_content`."""
    content, picks = state.content, query.events
    if not _FEWEST_PICKS <= picks <= _MOST_PICKS:
        return
    agreement, worth = 0.0, content.items.worth[CATEGORIES]
    for back in range(query.length):  # less each pick's likeness to itself
        agreement += (
            category_cosine(content, unsigned(query.past.items[back])) / worth - 1 / picks
        ) / (picks - 1)
    pull = _THEME * min(1.0, max(0.0, (agreement - _SOME_AGREEMENT) / _SOME_AGREEMENT))
    for row in range(count if pull else 0):
        state.table.scores[row] += pull * category_cosine(content, unsigned(state.table.items[row]))
