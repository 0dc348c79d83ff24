"""The part of the fold that changes the catalogue."""

from typing import TYPE_CHECKING

import numpy as np

from driftrec.engine.facts import removal, sync, variants
from driftrec.engine.facts.changes import ItemsDescribed
from driftrec.kernels.arrays import Steps, spans
from driftrec.schema.items import BLANK_ITEM, ItemChange
from driftrec.schema.records import EndSync

if TYPE_CHECKING:
    from driftrec.engine.engine import Engine

_VALUES_A_STEP = 400
_EVENTS_A_STEP = 1000


def change_items(engine: "Engine", changes: list[ItemChange], name: str | None) -> Steps[None]:
    """With the name of a sync, only its draft changes. Else a draft follows the live catalogue."""
    facts, before = engine.facts, dict[int, tuple[str, ...]]()
    under_way = facts.sync if name is None else (yield from sync.begin(facts, name))
    yield from engine.reserve(items=len(changes))
    values = sum(2 + len(change.get("properties") or ()) for change in changes)
    for span in spans(len(changes), 1 + _VALUES_A_STEP * len(changes) // max(1, values)):
        part = changes[span]
        if under_way and name:
            is_new = [
                facts.items.find(x["item"]) is None or x["item"] in facts.variants for x in part
            ]
            slots = [variants.own_slot(facts, change["item"]) for change in part]
            facts.reopen(slots)
            under_way.created += [slot for slot, new in zip(slots, is_new, strict=True) if new]
            under_way.draft.update(slots, [{"hidden": False} | change for change in part])
            sync.mark(under_way.sent, slots)
        else:
            slots = [variants.own_slot(facts, change["item"]) for change in part]
            held = facts.catalogue.items
            for slot, change in zip(slots, part, strict=True):
                if "variants" in change:
                    before.setdefault(slot, held.get(slot, BLANK_ITEM).variants)
            if under_way:
                sync.mark(under_way.added, [slot for slot in slots if slot not in held])
                under_way.draft.update(slots, part)
            facts.catalogue.update(slots, part)
        yield
        yield from tell_of_content(engine)
    yield from (under_way.draft if under_way and name else facts.catalogue).tidy()
    yield from _link_variants(engine, before)


def end_sync(engine: "Engine", record: EndSync) -> Steps[str | None]:
    """Returns the reason, if the sync is refused. It can then be forced, or given up."""
    facts = engine.facts
    if facts.last_sync[0] == record.sync:  # a retry
        return None
    refusal = yield from sync.complete(facts, record)
    if refusal or not facts.sync:
        if not record.items and facts.sync and facts.sync.name == record.sync:
            yield from sync.abandon(facts)
        return refusal if record.items else None
    old, facts.catalogue, facts.sync = facts.catalogue, facts.sync.draft, None
    engine.close_catalogue()
    before, slots = {}, np.arange(len(facts.items.names))
    for span in spans(len(slots), _VALUES_A_STEP):
        for slot in slots[span].tolist():
            ids = old.items.pop(slot, BLANK_ITEM).variants  # freeing them all at once would stall
            if ids != facts.catalogue.items.get(slot, BLANK_ITEM).variants:
                before[slot] = ids
        yield
    new = facts.catalogue.terms
    for span in spans(len(slots) if len(new) else 0, _VALUES_A_STEP):
        was = old.terms[span] if len(old.terms) else 0
        facts.catalogue.redescribed = slots[span][(new[span] != was).any(axis=1)].tolist()
        yield from tell_of_content(engine)
        yield
    yield from old.dissolve()
    yield from _link_variants(engine, before)
    return None


def tell_of_content(engine: "Engine") -> Steps[None]:
    """Pass the changes to the items' terms on to the models."""
    catalogue = engine.facts.catalogue
    if engine.facts.sync:
        engine.facts.sync.draft.redescribed.clear()  # its end compares all of them
    if slots := catalogue.redescribed:
        catalogue.redescribed = []
        terms = catalogue.terms[slots].astype("<u4").tobytes()
        yield from engine.models.follow(ItemsDescribed(slots, terms))


def _link_variants(engine: "Engine", before: dict[int, tuple[str, ...]]) -> Steps[None]:
    """A variant that already has events hands them to its product, as late events."""
    facts, absorbed, slots = engine.facts, dict[int, int](), list(before)
    for span in spans(len(slots), _VALUES_A_STEP // 4):
        for slot in slots[span]:
            absorbed |= variants.link(facts, slot, before[slot])
        yield
    if not absorbed:
        return
    parts = yield from variants.positions_with(facts, absorbed)
    for positions in parts:
        for span in spans(len(positions), _EVENTS_A_STEP):
            start = facts.events.length
            yield from engine.store(variants.copies_of(facts, positions[span]))
            yield from facts.events.copy_tags(positions[span], start)
    yield from removal.drop_items(facts, absorbed, parts, engine.models.follow)
    engine.lateness.late += (parked := int(facts.item_counts[list(absorbed)].sum()))
    engine.lateness.events += parked
    yield from engine.rebuild_if_late()
