"""Changes that take facts away or move them: merges and erasure."""

import numpy as np

from driftrec.engine.facts.changes import GuestJoined, ItemErased, Listener, UsersDropped
from driftrec.engine.facts.events import GONE
from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.schema.records import EraseItem, EraseUser, Merge

_USERS_A_STEP, _ERASED_A_STEP = 32, 500


def merge(facts: Facts, record: Merge, tell: Listener) -> Steps[str | None]:
    """Returns the reason, if the merge is refused."""
    users = facts.users
    guest = users.find(record.guest)
    if record.guest == record.into or (guest is not None and guest == users.find(record.into)):
        return None
    if guest is not None and users.names[guest] != record.guest:
        return f"{record.guest!r} was already merged into another user"
    user = users.add(record.into)
    facts.last_active[user] = max(facts.last_active[user], facts.present)
    if guest is None:
        facts.add_guests(user, [record.guest])
    else:
        yield from tell(GuestJoined(guest, user))  # first, so that no read finds a history missing
        facts.move_user(guest, user)
        yield from tell(UsersDropped([guest]))
    return None


def drop_users(facts: Facts, users: Array, tell: Listener) -> Steps[None]:
    for span in spans(len(users), _USERS_A_STEP):
        for user in (dropped := users[span].tolist()):
            facts.drop_user(user)
        yield from tell(UsersDropped(dropped))
        yield


def erase_user(facts: Facts, record: EraseUser, tell: Listener) -> Steps[None]:
    names = [record.user]
    if (user := facts.users.find(record.user)) is not None:
        names = [facts.users.names[user], *facts.guests.get(user, ())]
        yield from drop_users(facts, np.array([user]), tell)
    for name in names:
        facts.duplicates.note_erasure("user", name, record.time)


def erase_item(facts: Facts, record: EraseItem, tell: Listener) -> Steps[None]:
    """The slot is never used again, because models and cursors may still name it."""
    facts.duplicates.note_erasure("item", record.item, record.time)
    if (item := facts.items.drop(record.item)) is None:
        return
    facts.catalogue.remove(item)
    users, items = facts.events.columns["users"], facts.events.columns["items"]
    for span in spans(facts.events.length):
        positions = span.start + np.flatnonzero((items[span] == item) & (users[span] != GONE))
        for part in spans(len(positions), _ERASED_A_STEP):
            yield from tell(ItemErased(item, np.unique(users[positions[part]]).tolist()))
            facts.drop_events(positions[part])
            yield
        yield
    facts.items.names[item] = ""
