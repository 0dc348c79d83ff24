"""The fold: the one place where a record changes state."""

from collections.abc import Iterator, Sequence
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple, Self

import msgspec

from driftrec.engine import describe, removal
from driftrec.engine.facts import Facts, spans
from driftrec.engine.learner import LAYOUT, Learner
from driftrec.engine.listing import Listing, ListRequest
from driftrec.engine.lists import make_list
from driftrec.engine.live_ndcg import LiveNdcg
from driftrec.engine.snapshot import (
    FORMAT,
    Snapshot,
    estimate_bytes,
    load_facts,
    load_learner,
    save_facts,
    save_learner,
)
from driftrec.errors import StoredDataError
from driftrec.kernels.arrays import Steps, finish
from driftrec.models import parse_spec
from driftrec.records import Configure, EraseItem, EraseUser, Events, ItemChanges, Merge, Record

MAX_EVENTS = 2_000_000_000  # positions have 31 bits, and other replicas may be appending too
_ROWS_A_STEP = 2000
_CHANGES_A_STEP = 200
_LEARNED_FROM = attrgetter("spec", "layout", "weights")


class Outcome(NamedTuple):
    dropped: Sequence[int] = ()  # the rows of an Events record that were duplicates
    conflict: str | None = None  # why a merge was refused


def _rows_of(events: Events, kept: slice | list[bool]) -> Events:
    def pick(column: Any) -> Any:
        return column and (
            column[kept] if isinstance(kept, slice) else list(compress(column, kept))
        )

    return Events(
        *map(pick, (events.users, events.items, events.times, events.types, events.values))
    )


class Engine:
    """Facts and the model learned from them. The same records always lead to the same lists."""

    def __init__(self, settings: Configure) -> None:
        self.settings = settings
        self._facts = Facts()
        self._learner = Learner(parse_spec(settings.spec))
        self._live_ndcg = LiveNdcg()
        self._refresh()

    def _refresh(self) -> None:
        """Point the kernels at the facts' current arrays, before the next pause."""
        self._source = self._facts.source(self.settings.weights)

    def apply(self, record: Record) -> Steps[Outcome]:
        """Apply a record in short steps. Reads may run between them; another `apply` may not."""
        facts, outcome = self._facts, Outcome()
        match record:
            case Events():
                outcome = Outcome(dropped=(yield from self._add_events(record)))
            case ItemChanges():
                yield from self._reserve(items=len(record.changes))
                for span in spans(len(record.changes), _CHANGES_A_STEP):
                    for change in record.changes[span]:
                        facts.catalogue.update(facts.items.add(change.item), change)
                    yield
            case Merge():
                yield from self._reserve(users=1)
                conflict = yield from removal.merge(facts, self._learner, self._source, record)
                outcome = Outcome(conflict=conflict)
            case EraseUser():
                removal.erase_user(facts, self._learner, record)
            case EraseItem():
                yield from removal.erase_item(facts, self._learner, self._source, record)
            case Configure():
                yield from self._configure(record)
        if 3 * facts.gone > facts.length:
            yield from removal.compact(facts, self._learner, self._source)
            self._refresh()
        return outcome

    def _reserve(
        self, users: int = 0, items: int = 0, events: int = 0, values: bool = False
    ) -> Steps[None]:
        """Make room for this many more. It comes first, so that no reader meets a slot without."""
        facts = self._facts
        users, items = users + len(facts.users.names), items + len(facts.items.names)
        yield from self._learner.reserve(users, items)
        yield from facts.reserve(users, items, facts.length + events, values)
        if (
            facts.stream is not self._source.stream
            or facts.catalogue.expiry is not self._source.expiry
        ):
            self._refresh()

    def _add_events(self, events: Events) -> Steps[list[int]]:
        facts, clock = self._facts, self._facts.clock
        if dropped := facts.repeats.sift(events):
            skipped = set(dropped)
            events = _rows_of(events, [row not in skipped for row in range(len(events.users))])
        for span in spans(len(events.users), _ROWS_A_STEP):
            start, count = facts.length, span.stop - span.start
            yield from self._reserve(count, count, count, bool(events.values))
            facts.append(events if count == len(events.users) else _rows_of(events, span))
            if len(facts.types.names) > len(self._source.weights):
                self._refresh()
            for position in self._live_ndcg.choose(start, facts.length):
                yield from self._learner.learn(self._source, start, position)
                self._live_ndcg.judge(self._learner, self._source, position)
                start = position
                yield
            yield from self._learner.learn(self._source, start, facts.length)
        yield from removal.retire(facts, self._learner, self.settings, clock)
        return dropped

    def _configure(self, settings: Configure) -> Steps[None]:
        if _LEARNED_FROM(settings) != _LEARNED_FROM(self.settings):
            self._learner = yield from self._relearned(settings)
            self._live_ndcg = LiveNdcg()
        self.settings = settings
        self._refresh()
        yield from removal.retire(self._facts, self._learner, settings, earlier_clock=0.0)

    def _relearned(self, settings: Configure) -> Steps[Learner]:
        facts, learner = self._facts, Learner(parse_spec(settings.spec))
        yield from learner.reserve(len(facts.users.names), len(facts.items.names))
        yield from learner.learn(facts.source(settings.weights), 0, facts.length)
        return learner

    def recommend(self, request: ListRequest) -> Listing:
        return make_list(self._facts, self._learner, self._source, request)

    def describe_user(self, user: str) -> Steps[describe.Row | None]:
        return describe.describe_user(self._facts, self._learner, user)

    def describe_item(self, item: str) -> describe.Row | None:
        return describe.describe_item(self._facts, item)

    def room(self) -> int:
        """How many more events can be held."""
        return MAX_EVENTS - self._facts.length

    def upload_progress(self, digest: str) -> int:
        return self._facts.repeats.uploads.get(digest, 0)

    def stats(self) -> describe.Row:
        model = {"model": str(self._learner.spec)}
        return describe.totals(self._facts) | model | self._live_ndcg.figures()

    def export(self) -> Iterator[list[describe.Row]]:
        return describe.export(self._facts)

    def snapshot_bytes(self) -> int:
        return estimate_bytes(self._learner, self._facts)

    def capture(self) -> Snapshot:
        """The state, fixed. Reads may run meanwhile, in another thread; `apply` may not."""
        meta, arrays = save_facts(self._facts)
        meta |= {"layout": LAYOUT, "settings": msgspec.to_builtins(self.settings)}
        return Snapshot(meta, arrays | save_learner(self._learner, self._facts))

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """An engine that adopts the snapshot's arrays."""
        try:
            if (version := snapshot.meta["format"]) > FORMAT:
                raise StoredDataError(
                    f"the stored data has format {version} and this release reads up to {FORMAT}: "
                    "upgrade driftrec"
                )
            engine = cls(msgspec.convert(snapshot.meta["settings"], Configure))
            engine._facts = load_facts(snapshot)
            if snapshot.meta["layout"] == LAYOUT:
                load_learner(engine._learner, engine._facts, snapshot.arrays)
            else:
                engine._learner = finish(engine._relearned(engine.settings))
        except (KeyError, msgspec.DecodeError) as error:
            raise StoredDataError(f"the snapshot is incomplete: {error}") from error
        engine._refresh()
        return engine
