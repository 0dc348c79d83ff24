"""Replacing the catalogue: a copy takes the file's batches, and then takes over in one step."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from driftrec.engine.facts.catalogue import Catalogue
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.kernels.bitmaps import count_bits, set_bits, slots_of
from driftrec.schema.records import EndSync

if TYPE_CHECKING:
    from driftrec.engine.facts.facts import Facts

_HIDDEN_A_STEP = 200


@dataclass
class Sync:
    name: str
    draft: Catalogue
    sent: Array  # a bitmap of the items that its batches have named
    added: Array  # and of those that entered the live catalogue meanwhile
    created: list[int] = field(default_factory=list)  # the slots of ids that only it has brought

    def reserve(self, items: int) -> Steps[None]:
        yield from self.draft.reserve(items)
        if more := len(self.draft.catalogued) - len(self.sent):
            self.sent, self.added = np.pad(self.sent, (0, more)), np.pad(self.added, (0, more))

    def unseen(self, facts: "Facts") -> Array:
        """The slots of the ids that nobody is to know of before it ends."""
        slots = np.array(self.created, np.int32)
        is_unseen = self.draft.holds(slots) & ~facts.catalogue.holds(slots)
        return np.asarray(slots[is_unseen & (facts.item_counts[slots] == 0)])


def begin(facts: "Facts", name: str) -> Steps[Sync]:
    """There is one sync at a time, so a new one ends any other."""
    if facts.sync is None or facts.sync.name != name:
        yield from abandon(facts)
        draft = yield from facts.catalogue.copy()
        facts.sync = Sync(name, draft, *np.zeros((2, len(draft.catalogued)), np.int64))
    return facts.sync


def abandon(facts: "Facts") -> Steps[None]:
    if facts.sync:
        slots, draft = facts.sync.unseen(facts), facts.sync.draft
        facts.sync = None
        for span in spans(len(slots), 5 * _HIDDEN_A_STEP):
            facts.forget_items(slots[span].tolist(), {})
            yield
        yield from draft.dissolve()


def complete(facts: "Facts", record: EndSync) -> Steps[str | None]:
    """Hide what the sync has not named. Returns the reason, if it may not take over."""
    sync = facts.sync
    sent = count_bits(sync.sent) if sync and sync.name == record.sync else 0
    if not (sync and sent) or sent != record.items:
        return (
            f"the sync holds {sent:,} of its {record.items:,} items, perhaps because another "
            "began meanwhile; nothing has changed"
        )
    lacking = sync.draft.shown() & ~(sync.sent | sync.added)
    shown = facts.catalogue.shown()
    hidden = count_bits(shown & (lacking | ~sync.draft.shown())[: len(shown)])
    if 2 * hidden > count_bits(shown) and not record.force:
        return (
            f"this would hide {hidden:,} of the {count_bits(shown):,} items that are shown; "
            "nothing has changed. If that is meant, force it (--force)"
        )
    slots = slots_of(lacking)
    for span in spans(len(slots), _HIDDEN_A_STEP):
        sync.draft.update(part := slots[span].tolist(), [{"hidden": True}] * len(part))
        yield
    facts.last_sync = record.sync, hidden
    return None


def mark(bitmap: Array, slots: list[int]) -> None:
    set_bits(bitmap, np.array(slots, np.int32), True)
