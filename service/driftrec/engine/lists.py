"""Turns a request into a list: filters, the fallback, new items, paging and reasons."""

import numpy as np
from xxhash import xxh32_intdigest

from driftrec.engine.facts import Facts
from driftrec.engine.kernels.lists import NONE, Question
from driftrec.engine.kernels.world import LEARNED, Source
from driftrec.engine.learner import Learner
from driftrec.engine.listing import (
    MAX_PAGED,
    Entry,
    Listing,
    ListRequest,
    read_cursor,
    write_cursor,
)
from driftrec.engine.reasons import reasons_for
from driftrec.kernels.arrays import Array


def make_list(facts: Facts, learner: Learner, source: Source, request: ListRequest) -> Listing:
    listed = read_cursor(request.cursor, len(facts.items.names)) if request.cursor else NONE
    question = _question(facts, learner, request, listed)
    is_limited = request.candidates is not None or bool(request.category)
    n = 0 if is_limited and not len(question.among) else request.n
    items, scores, is_personal = learner.best(source, question, n)
    reasons = reasons_for(facts, learner, source, question, items) if request.explain else None

    slots, values = items.tolist(), scores.tolist()
    if request.explore or len(slots) < request.n:
        spare = _without_events(facts, learner, source, request, question, listed)
        _mix_in(spare, slots, values, request)
        items = np.array(slots, np.int32)

    entries = _entries(facts, request, slots, values)
    if reasons is not None:
        for slot, entry in zip(slots, entries, strict=True):
            entry.reason = reasons.get(slot, {"kind": "new"})
    has_more = len(slots) == request.n and len(listed) + request.n <= MAX_PAGED
    return Listing(
        user=request.user,
        items=entries,
        source="model" if is_personal else "trending",
        next=write_cursor(np.append(listed, items) if len(listed) else items) if has_more else None,
    )


def _question(facts: Facts, learner: Learner, request: ListRequest, listed: Array) -> Question:
    found = facts.users.find(request.user or "")
    user = -1 if found is None else found
    lent, among, excluded = NONE, NONE, [listed[listed >= 0]] if len(listed) else []
    if history := [request.similar_to] if request.similar_to else request.history:
        excluded.append(lent := facts.items.find_all(history))
        lent = lent[learner.world.known[lent]]
    if request.exclude:
        excluded.append(facts.items.find_all(request.exclude))
    if request.seen_types and user >= 0:
        is_wanted = np.zeros(len(facts.types.names), np.bool_)
        is_wanted[facts.types.find_all(request.seen_types)] = True
        excluded.append(learner.items_of_types(facts.stream, user, is_wanted))
    if request.category:
        among = facts.catalogue.members(request.category)
    if request.candidates is not None:
        candidates = facts.items.find_all(list(dict.fromkeys(request.candidates)))
        among = candidates[np.isin(candidates, among)] if request.category else candidates
        if len(listed):  # an unknown candidate may have become known since it was listed
            excluded.append(facts.items.find_all(_listed_by_name(request, listed)))
    return Question(
        user,
        lent,
        among,
        np.concatenate(excluded) if excluded else NONE,
        request.include_seen or bool(request.seen_types),
        request.similar_to is not None,
        float(request.now),
    )


def _listed_by_name(request: ListRequest, listed: Array) -> list[str]:
    candidates = request.candidates or ()
    return [candidates[~mark] for mark in listed.tolist() if 0 <= ~mark < len(candidates)]


def _without_events(
    facts: Facts,
    learner: Learner,
    source: Source,
    request: ListRequest,
    question: Question,
    listed: Array,
) -> list[int]:
    """Eligible items that no model can score: those only catalogued, and unknown candidates."""
    among, turn = question.among, 0
    if request.candidates is None:
        among = among if request.category else facts.catalogue.members(())
        if request.explore:  # each query starts elsewhere, so that all new items get shown
            turn = xxh32_intdigest(
                (request.user or "").encode(), int(learner.world.counts[LEARNED])
            )
    spare = learner.without_events(source, question._replace(among=among), turn, request.n)
    if request.candidates is not None and not request.category:
        barred = {*request.exclude, *request.history, *_listed_by_name(request, listed)}
        for place, name in enumerate(request.candidates):
            is_unknown = facts.items.find(name) is None and name not in barred
            if is_unknown and facts.repeats.erased_at("item", name) == -np.inf:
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
    names, candidates, details = (
        facts.items.names,
        request.candidates or (),
        facts.catalogue.details,
    )
    ids = [names[slot] if slot >= 0 else candidates[~slot] for slot in slots]
    if not details:
        return list(map(Entry, ids, scores))
    titles = [found.title if (found := details.get(slot)) else None for slot in slots]
    return list(map(Entry, ids, scores, titles))
