"""Turns a request into a list: filters, the fallback, new items, paging and reasons."""

import numpy as np
from msgspec import structs
from xxhash import xxh32_intdigest

from driftrec.engine.facts.facts import Facts
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.engine.loops.state import LEARNED
from driftrec.engine.queries.cursors import MAX_PAGED, read_cursor, write_cursor
from driftrec.engine.queries.reasons import reasons_for
from driftrec.kernels.arrays import Array
from driftrec.models.base import ALIKE, NEXT_ITEMS, TOGETHER
from driftrec.schema.event_types import are_among
from driftrec.schema.lists import Entry, Listing, ListRequest

_PURPOSES = {"alike": ALIKE, "together": TOGETHER}


def make_list(facts: Facts, learner: Learner, request: ListRequest) -> Listing:
    listed = read_cursor(request.cursor, len(facts.items.names)) if request.cursor else NONE
    selection = _selection(facts, learner, request, listed)
    is_limited = request.candidates is not None or bool(request.category)
    n = 0 if is_limited and not len(selection.among) else request.n
    items, scores, is_personal = learner.best(selection, n)
    reasons = reasons_for(facts, learner, selection, items) if request.explain else None

    slots, values = items.tolist(), scores.tolist()
    if request.explore or len(slots) < request.n:
        spare = _without_events(facts, learner, request, selection, listed)
        _mix_in(spare, slots, values, request)
        items = np.array(slots, np.int32)

    entries = _entries(facts, request, slots, values)
    if reasons is not None:
        entries = [
            structs.replace(entry, reason=reasons.get(slot, {"kind": "new"}))
            for slot, entry in zip(slots, entries, strict=True)
        ]
    has_more = len(slots) == request.n and len(listed) + request.n <= MAX_PAGED
    return Listing(
        user=request.user,
        items=entries,
        source="model" if is_personal else "trending",
        model=request.model,
        next=write_cursor(np.append(listed, items) if len(listed) else items) if has_more else None,
    )


def _selection(facts: Facts, learner: Learner, request: ListRequest, listed: Array) -> Selection:
    found = facts.users.find(request.user or "")
    user = -1 if found is None else found
    request_history, among, excluded = NONE, NONE, [listed[listed >= 0]] if len(listed) else []
    if history := [request.similar_to] if request.similar_to else request.history:
        excluded.append(request_history := facts.items.find_all(history))
        request_history = request_history[learner.common.takers[request_history] > 0]
    if request.exclude:
        excluded.append(facts.items.find_all(request.exclude))
    if request.seen_types and user >= 0:
        is_wanted = np.array(are_among(facts.types.names, request.seen_types))
        excluded.append(learner.items_of_types(user, is_wanted))
    if request.category:
        among = facts.catalogue.members(request.category)
    if request.candidates is not None:
        candidates = facts.items.find_all(list(dict.fromkeys(request.candidates)))
        among = candidates[np.isin(candidates, among)] if request.category else candidates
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
    )


def _listed_by_name(request: ListRequest, listed: Array) -> list[str]:
    candidates = request.candidates or ()
    return [candidates[~mark] for mark in listed.tolist() if 0 <= ~mark < len(candidates)]


def _without_events(
    facts: Facts,
    learner: Learner,
    request: ListRequest,
    selection: Selection,
    listed: Array,
) -> list[int]:
    """Eligible items that no model can score: those only catalogued, and unknown candidates."""
    among, turn = selection.among, 0
    if request.candidates is None:
        among = among if request.category else facts.catalogue.members(())
        if request.explore:  # each user starts elsewhere, so that all new items get shown
            turn = xxh32_intdigest(
                (request.user or "").encode(), int(learner.common.counts[LEARNED])
            )
    spare = learner.without_events(selection._replace(among=among), turn, request.n)
    if request.candidates is not None and not request.category:
        barred = {*request.exclude, *request.history, *_listed_by_name(request, listed)}
        for place, name in enumerate(request.candidates):
            is_unknown = facts.items.find(name) is None and name not in barred
            if is_unknown and facts.duplicates.erased_at("item", name) == -np.inf:
                spare.append(~place)
                barred.add(name)
    return spare


def _mix_in(spare: list[int], slots: list[int], scores: list[float], request: ListRequest) -> None:
    """Spread the explored share evenly through the list, and fill what is left of it."""
    explored = min(len(spare), int(request.explore * request.n + 0.5))
    for index, slot in enumerate(spare[: max(explored, request.n - len(slots))]):
        place = (index + 1) * request.n // explored - 1 if index < explored else len(slots)
        place = min(place, len(slots))
        slots.insert(place, slot)
        scores.insert(place, scores[max(0, place - 1)] if scores else 0.0)
    del slots[request.n :], scores[request.n :]


def _entries(
    facts: Facts, request: ListRequest, slots: list[int], scores: list[float]
) -> list[Entry]:
    names, candidates, catalogued = (
        facts.items.names,
        request.candidates or (),
        facts.catalogue.items,
    )
    ids = [names[slot] if slot >= 0 else candidates[~slot] for slot in slots]
    if not catalogued:
        return list(map(Entry, ids, scores))
    titles = [found.title if (found := catalogued.get(slot)) else None for slot in slots]
    return list(map(Entry, ids, scores, titles))
