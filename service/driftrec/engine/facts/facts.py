"""The facts together, with the indexes that are kept beside the events."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from driftrec.engine.facts.catalogue import Catalogue
from driftrec.engine.facts.duplicates import Duplicates
from driftrec.engine.facts.events import GONE, Columns, EventTable
from driftrec.engine.facts.experiments import Experiments
from driftrec.engine.facts.ids import Ids
from driftrec.engine.facts.impressions import Impressions
from driftrec.engine.facts.parking import Parking
from driftrec.engine.facts.sync import Sync
from driftrec.kernels.arrays import Array, Steps, copied, finish, spans, zeros
from driftrec.kernels.clock import PRESENT, new_clock
from driftrec.kernels.indexes import extend_chains, note_times, tally, walk_chains
from driftrec.schema.events import Events
from driftrec.schema.items import BLANK_ITEM


class Facts:
    def __init__(self) -> None:
        self.events = EventTable()
        self.guests: dict[int, list[str]] = {}  # the ids that were merged into each user
        self.catalogue = Catalogue()
        self.variants: dict[str, int] = {}  # the item that each of these ids stands for
        self.sync: Sync | None = None
        self.last_sync = "", 0  # its name, and how many items it hid
        self.duplicates = Duplicates()
        self.impressions = Impressions()
        self.experiments = Experiments()
        self.parking = Parking()
        self.lists: dict[tuple[int, int], int] = {}  # how many were given, by origin and day
        self.token_secret: str | None = None
        self.erased_items: list[int] = []  # slots that are not yet free, since models name them
        self.clock = new_clock()
        self.type_counts = zeros(1, np.int64)  # these two count parked events too
        self.item_counts = zeros(0, np.int64)
        self.last_active = zeros(0, np.float64)  # by user
        self.touched, self._touches = zeros(0, np.float64), 0  # by user: the idlest has the least
        self.reshaped = zeros(0, np.bool_)  # by user: has lost or inherited events since a report
        self._may_have_unused_types = True
        self._heads, self._links = zeros(0, np.int32), zeros(0, np.int32)  # of the users' chains
        finish(self.catalogue.reserve(0))

    @property
    def users(self) -> Ids:
        return self.events.labels["users"]

    @property
    def items(self) -> Ids:
        return self.events.labels["items"]

    @property
    def types(self) -> Ids:
        return self.events.labels["types"]

    @property
    def user_count(self) -> int:
        return self.users.used + self.parking.users

    @property
    def event_count(self) -> int:
        return self.events.count + self.parking.events

    @property
    def item_count(self) -> int:
        return self.items.used - len(self.erased_items)

    @property
    def present(self) -> float:
        return float(self.clock[PRESENT])

    def reserve(self, users: int, items: int) -> Steps[None]:
        """Make room for these totals."""
        yield from self.catalogue.reserve(items)
        if self.sync:
            yield from self.sync.reserve(items)
        if items > len(self.item_counts):
            self.item_counts = yield from copied(self.item_counts, 2 * items)
        if users > len(self._heads):
            self.last_active = yield from copied(self.last_active, 2 * users)
            self.touched = yield from copied(self.touched, 2 * users)
            self.reshaped = yield from copied(self.reshaped, 2 * users)
            self._heads = yield from copied(self._heads, 2 * users)

    def reserve_events(self, count: int, uses: Callable[[str], bool]) -> Steps[None]:
        yield from self.events.reserve(count, uses)
        if (capacity := len(self.events.columns["users"])) > len(self._links):
            self._links = yield from copied(self._links, capacity)

    def append(self, events: Events, step: float) -> int:
        """Store a batch for which there is room. Returns how many of its events are late.

        `step` is how far one user may move the present.
        """
        free_items = self.items.free[-len(events) :]
        span, columns = self.events.append(events), self.events.columns
        self.reopen(free_items)
        if new_types := len(self.types.names) - len(self.type_counts):
            self.type_counts = np.pad(self.type_counts, (0, new_types))
        tally(columns["types"], span.start, span.stop, self.type_counts)
        tally(columns["items"], span.start, span.stop, self.item_counts)
        extend_chains(self._heads, self._links, columns["users"], span.start, span.stop)
        users, times = columns["users"][span], columns["times"][span]
        self.touch(users)
        received = math.inf if events.received is None else events.received
        return note_times(users, times, self.last_active, self.clock, step, received)

    def put_back(self, columns: Columns) -> slice:
        """Store events that have been parked, and so are counted already. There must be room."""
        span = self.events.put(columns)
        users = self.events.columns["users"]
        extend_chains(self._heads, self._links, users, span.start, span.stop)
        return span

    def touch(self, users: Array) -> None:
        self.touched[users] = self._touches = self._touches + 1

    def perhaps_parked(self, names: Iterable[str]) -> list[str]:
        """Those of these ids that only the store can tell from a stranger's."""
        find, may_hold = self.users.find, self.parking.may_hold
        return [x for x in names if find(x) is None and may_hold(x)] if self.parking.round else []

    def slots_for(self, users: list[str], items: list[str]) -> tuple[Array, Array]:
        """For ids that need not be in any stored event. There must be room for them."""
        free_items = self.items.free[-len(items) :]
        slots = self.users.add_all(users), self.items.add_all(items)
        self.reopen(free_items)
        self.touch(own := np.array(slots[0], np.int32))
        return own, np.array(slots[1], np.int32)

    def time_of(self, user: int) -> float:
        """The present, or the user's latest event if that is ahead of it."""
        return max(self.present, float(self.last_active[user]))

    def account_of(self, user: str) -> str:
        """The id that a guest has been merged into, or else the id itself."""
        return user if (slot := self.users.find(user)) is None else self.users.names[slot]

    def is_erased(self, user: str, time: float) -> bool:
        """Whether what a user did at this time has been erased since."""
        return bool(self.duplicates.erasures) and time <= self.duplicates.erased_at("user", user)

    def catalogues(self) -> list[Catalogue]:
        return [self.catalogue, self.sync.draft] if self.sync else [self.catalogue]

    def reopen(self, slots: list[int]) -> None:
        """Let slots be listed again that may have been an erased item's."""
        for catalogue in self.catalogues() if slots else ():
            used = [x for x in slots if self.items.names[x] and x not in catalogue.items]
            catalogue.expiry[used] = 0

    def forget_items(self, slots: list[int], heirs: Mapping[int, int]) -> None:
        """Models may still name their slots, so those are not free until they are built again."""
        if self.parking.round:
            self.parking.sieve.erase(slots, heirs, self.parking.round)
        for slot in slots:
            for name in (
                self.items.names[slot],
                *self.catalogue.items.get(slot, BLANK_ITEM).variants,
            ):
                if self.items.find(name) == slot:
                    self.items.drop(name)
                    self.variants.pop(name, None)
            self.items.names[slot] = ""
        for catalogue in self.catalogues():
            catalogue.remove(slots)
        self.erased_items += slots

    def adopt(self, events: EventTable) -> Steps[None]:
        """Index a whole table, which then takes the place of the one in hand."""
        heads, links = zeros(len(self._heads), np.int32), zeros(events.length, np.int32)
        for span in spans(events.length):
            extend_chains(heads, links, events.columns["users"], span.start, span.stop)
            yield
        self.events, self._heads, self._links = events, heads, links

    def events_of(self, user: int) -> Array:
        """The positions of a user's events, in time order."""
        return self.events.in_time_order(self.positions_of(user))

    def positions_of(self, *users: int) -> Array:
        return self._held(self._chains(*users))

    def _chains(self, *users: int) -> Array:
        chains = self._heads, self._links, np.array(users, np.int32)
        positions = np.empty(walk_chains(*chains, self._links[:0]), np.int32)
        walk_chains(*chains, positions)
        return positions

    def _held(self, positions: Array) -> Array:
        """The events of an erased item stay in their users' chains."""
        return np.asarray(positions[self.events.columns["users"][positions] != GONE])

    def drop_events(self, positions: Array) -> None:
        columns = self.events.columns
        self.reshaped[columns["users"][positions]] = True
        self._let_go(positions)
        self.count_events(columns["types"][positions], columns["items"][positions], -1)

    def count_events(self, types: Array, items: Array, change: int) -> None:
        np.add.at(self.type_counts, types, change)
        np.add.at(self.item_counts, items, change)
        self._may_have_unused_types = True

    def _let_go(self, positions: Array) -> None:
        self.events.columns["users"][positions] = GONE
        self.events.gone += len(positions)

    def park(self, users: list[int], positions: Array) -> None:
        """Free the room of these users and of their events, which go on being counted."""
        self._let_go(positions)
        self.parking.users += len(users)
        self.parking.events += len(positions)
        for user in users:
            self.impressions.drop_user(user)
            self._release(user)

    def free_unused_types(self) -> None:
        """Not while a build is under way, which may still read events that are gone."""
        if self._may_have_unused_types:
            for slot in np.flatnonzero(self.type_counts == 0).tolist():
                if self.types.names[slot]:
                    self.types.release(slot)
            self._may_have_unused_types = False

    def free_erased_items(self, count: int) -> None:
        """A slot that parked events still have waits for a later turn."""
        slots = self.erased_items[:count]
        self.items.free += [slot for slot in slots if not self.item_counts[slot]]
        self.erased_items[:count] = [slot for slot in slots if self.item_counts[slot]]

    def drop_user(self, user: int) -> None:
        self.drop_events(self.positions_of(user))
        self.impressions.drop_user(user)
        self.experiments.drop_user(self.users.names[user])
        self._release(user)

    def move_user(self, guest: int, user: int) -> None:
        """Give a guest's events and ids to a user."""
        if len(chain := self._chains(guest)):
            self.events.columns["users"][self._held(chain)] = user
            self._links[chain[-1]], self._heads[user] = self._heads[user], self._heads[guest]
        self.impressions.move(guest, user)
        self.reshaped[user] = True
        self.add_guests(user, self._release(guest))

    def add_guests(self, user: int, names: list[str]) -> None:
        self.guests.setdefault(user, []).extend(names)
        for name in names:
            self.users.point(name, user)

    def _release(self, user: int) -> list[str]:
        """Free a user's slot, and return every id that led to it."""
        names = [self.users.names[user], *self.guests.pop(user, ())]
        for guest in names[1:]:
            self.users.drop(guest)
        self.users.release(user)
        self.last_active[user] = self._heads[user] = 0
        return names
