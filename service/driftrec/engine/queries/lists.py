"""Turns a request into a list: the best eligible items, new ones, their fields and reasons."""

from functools import partial

import numpy as np
from msgspec import structs
from xxhash import xxh32_intdigest

from driftrec.engine.facts.facts import Facts
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.engine.loops.state import LEARNED
from driftrec.engine.queries.cursors import MAX_PAGED, read_cursor, write_cursor
from driftrec.engine.queries.eligibility import select, unknown_candidates
from driftrec.engine.queries.filters import column_of
from driftrec.engine.queries.reasons import reasons_for
from driftrec.engine.queries.rules import Caps, Ranked, Ranking
from driftrec.models.base import MOST_NEW
from driftrec.schema.lists import Entry, Listing, ListRequest
from driftrec.schema.origins import Origin, list_id


def make_list(facts: Facts, learner: Learner, request: ListRequest, origin: Origin) -> Listing:
    listed = read_cursor(request.cursor, len(facts.items.names)) if request.cursor else NONE
    selection, n = select(facts, learner, request, listed), request.n
    ranking, caps = Ranking(facts, learner, request.boost), Caps(facts, request.max_per, listed)

    explored: list[int] = []
    if request.explore:
        new_items = partial(_without_events, facts, learner, request)
        explored = caps.take(new_items, selection, int(request.explore * n + 0.5))[0]
        selection = _excluding(selection, explored)
    slots, scores = caps.take(ranking, selection, n - len(explored))
    if (lacking := n - len(slots) - len(explored)) or explored:
        new_items = partial(_without_events, facts, learner, request)
        spare = caps.take(new_items, _excluding(selection, slots), lacking)[0] if lacking else []
        if request.candidates is not None:
            spare += unknown_candidates(facts, request, listed)[: lacking - len(spare)]
        _mix_in(explored, spare, slots, scores, n)

    entries = _entries(facts, request, slots, scores)
    if request.explain:
        pairs = zip(entries, reasons_for(facts, learner, selection, slots), strict=True)
        entries = [structs.replace(entry, reason=reason) for entry, reason in pairs]
    has_more = len(slots) == n and len(listed) + n <= MAX_PAGED
    return Listing(
        user=request.user,
        items=entries,
        source="model" if ranking.is_personal else "trending",
        model=origin.model,
        recommendation=list_id(origin, request.user, [entry.item for entry in entries]),
        next=write_cursor(listed, slots) if has_more else None,
    )


def _excluding(selection: Selection, slots: list[int]) -> Selection:
    return selection._replace(excluded=np.append(selection.excluded, np.array(slots, np.int32)))


def _without_events(
    facts: Facts, learner: Learner, request: ListRequest, selection: Selection, n: int
) -> Ranked:
    """Eligible items that no model can score, since they are only catalogued."""
    turn = 0
    if request.explore and request.candidates is None:  # so that all new items get shown
        turn = xxh32_intdigest((request.user or "").encode(), int(learner.common.counts[LEARNED]))
    slots = learner.without_events(selection, turn, max(n, MOST_NEW * learner.has_content))
    if learner.has_content and slots:  # those that suit the user come first
        among = np.array(slots[:MOST_NEW], np.int32)
        items, scores, _ = learner.answer(selection._replace(among=among, are_new=True), len(among))
        suits = dict(zip(items.tolist(), scores.tolist(), strict=True))
        slots.sort(key=lambda slot: -suits.get(slot, -np.inf))
    return slots[:n], [0.0] * len(slots[:n])


def _mix_in(
    explored: list[int], spare: list[int], slots: list[int], scores: list[float], n: int
) -> None:
    """Spread the explored items evenly through the list, and put the spare ones at its end."""
    for index, slot in enumerate([*explored, *spare]):
        place = (index + 1) * n // len(explored) - 1 if index < len(explored) else len(slots)
        place = min(place, len(slots))
        slots.insert(place, slot)
        scores.insert(place, scores[max(0, place - 1)] if scores else 0.0)


def _entries(
    facts: Facts, request: ListRequest, slots: list[int], scores: list[float]
) -> list[Entry]:
    names, candidates, catalogue = facts.items.names, request.candidates or (), facts.catalogue
    ids = [names[slot] if slot >= 0 else candidates[~slot] for slot in slots]
    if not (catalogue.items or request.fields):
        return list(map(Entry, ids, scores))
    titles = [found.title if (found := catalogue.items.get(slot)) else None for slot in slots]
    if not request.fields:
        return list(map(Entry, ids, scores, titles))
    held = np.array([slot if slot >= 0 else len(names) for slot in slots], np.int32)
    properties: list[dict[str, object]] = [{} for _ in slots]
    for name in request.fields:
        for own, value in zip(
            properties, column_of(catalogue, name, "fields").get(held), strict=True
        ):
            if value is not None:
                own[name] = value
    return list(map(Entry, ids, scores, titles, [None] * len(slots), properties))
