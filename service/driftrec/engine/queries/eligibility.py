"""The one step that says which items a list may hold."""

import numpy as np

from driftrec.engine.facts.facts import Facts
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.engine.queries.filters import passing
from driftrec.kernels.arrays import Array
from driftrec.kernels.bitmaps import ALL, are_in, words_for
from driftrec.models.base import ALIKE, NEXT_ITEMS, TOGETHER
from driftrec.schema.event_types import are_among
from driftrec.schema.lists import ListRequest

_PURPOSES = {"alike": ALIKE, "together": TOGETHER}


def select(facts: Facts, learner: Learner, request: ListRequest, listed: Array) -> Selection:
    """`listed` holds what the earlier pages had."""
    found = facts.users.find(request.user or "")
    user = -1 if found is None else found
    request_history, among, excluded = NONE, NONE, [listed[listed >= 0]] if len(listed) else []
    if history := [request.similar_to] if request.similar_to else request.history:
        excluded.append(request_history := facts.items.find_all(history))
        request_history = request_history[learner.knows(request_history, facts.catalogue.terms)]
    if request.exclude:
        excluded.append(facts.items.find_all(request.exclude))
    if request.seen_types and user >= 0:
        is_wanted = np.array(are_among(facts.types.names, request.seen_types))
        excluded.append(learner.items_of_types(user, is_wanted))
    allowed = _allowed(facts, request)
    if request.candidates is not None:
        among = np.fromiter(dict.fromkeys(facts.items.find_all(request.candidates)), np.int32)
        if not len(among):  # which would stand for all items
            allowed = every_item(facts, allowed) & 0
        if len(listed):  # an unknown candidate may have become known since it was listed
            excluded.append(facts.items.find_all(_listed_by_name(request, listed)))
    return Selection(
        user,
        request_history,
        among,
        np.concatenate(excluded) if excluded else NONE,
        request.include_seen or bool(request.seen_types),
        NEXT_ITEMS if request.similar_to is None else _PURPOSES[request.kind],
        float(request.now),
        allowed=allowed,
    )


def every_item(facts: Facts, allowed: Array = ALL) -> Array:
    """A bitmap with its bits written out, even if it stands for all items."""
    return allowed if len(allowed) else np.full(words_for(len(facts.items.names)), -1, np.int64)


def unknown_candidates(facts: Facts, request: ListRequest, listed: Array) -> list[int]:
    """The eligible ones that have no slot, each as -1 - its place among the candidates."""
    allowed, nobody = _allowed(facts, request), np.array([len(facts.items.names)])
    if len(allowed) and not are_in(allowed, nobody)[0]:
        return []
    marks, barred = [], {*request.exclude, *request.history, *_listed_by_name(request, listed)}
    for place, name in enumerate(request.candidates or ()):
        is_unknown = facts.items.find(name) is None and name not in barred
        if is_unknown and facts.duplicates.erased_at("item", name) == -np.inf:
            marks.append(~place)
            barred.add(name)
    return marks


def _allowed(facts: Facts, request: ListRequest) -> Array:
    catalogue, allowed = facts.catalogue, ALL
    if request.candidates is not None and catalogue.is_whole:
        allowed = catalogue.catalogued[: words_for(len(facts.items.names))]
    if request.category:
        allowed = catalogue.categories.one_of(request.category, every_item(facts, allowed))
    if request.filter is not None:
        allowed = passing(catalogue, request.filter, every_item(facts, allowed))
    return allowed


def _listed_by_name(request: ListRequest, listed: Array) -> list[str]:
    candidates = request.candidates or ()
    return [candidates[~mark] for mark in listed.tolist() if 0 <= ~mark < len(candidates)]
