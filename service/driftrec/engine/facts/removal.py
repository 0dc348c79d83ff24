"""Changes that take facts away or move them: merges and erasure."""

import numpy as np

from driftrec.engine.facts.changes import GuestJoined, ItemErased, Listener, UsersDropped
from driftrec.engine.facts.events import GONE
from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.schema.records import EraseItem, EraseUser, Merge

_USERS_A_STEP, _ERASED_A_STEP = 32, 1000


def is_stale(facts: Facts, record: Merge) -> bool:
    """Whether a merge has no events to move, and would only bring back an id that was erased."""

    def is_erased(name: str) -> bool:
        return facts.users.find(name) is None and facts.duplicates.erased_at("user", name) > -np.inf

    return is_erased(record.guest) or (
        facts.users.find(record.guest) is None and is_erased(record.into)
    )


def is_missing(facts: Facts, item: str) -> bool:
    """Whether the catalogue lacks an item, and not because it was erased."""
    is_erased = facts.duplicates.erased_at("item", item) > -np.inf
    return not is_erased and facts.items.find(item) not in facts.catalogue.items


def merge(facts: Facts, record: Merge, tell: Listener) -> Steps[str | None]:
    """Returns the reason, if the merge is refused."""
    users = facts.users
    guest = users.find(record.guest)
    if record.guest == record.into or (guest is not None and guest == users.find(record.into)):
        return None
    if is_stale(facts, record):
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


def erase_user(facts: Facts, record: EraseUser, tell: Listener) -> Steps[str | None]:
    """Returns the reason, if the erasure is refused."""
    names = [record.user]
    if (user := facts.users.find(record.user)) is not None:
        names = [facts.users.names[user], *facts.guests.get(user, ())]
        if record.refuses_guest and names[0] != record.user:
            return (
                f"{record.user!r} is a guest that was merged into the account {names[0]!r}; "
                "erase that account to erase both"
            )
        yield from drop_users(facts, np.array([user]), tell)
    for name in names:
        facts.duplicates.note_erasure("user", name, record.time)
    return None


def erase_item(facts: Facts, record: EraseItem, tell: Listener) -> Steps[None]:
    """Models may still name its slot, so that is not free until they have been built again."""
    facts.duplicates.note_erasure("item", record.item, record.time)
    if (item := facts.items.drop(record.item)) is None:
        return
    facts.catalogue.remove(item)
    users, items = facts.events.columns["users"], facts.events.columns["items"]
    parts, has_it = [], np.zeros(len(facts.users.names), np.bool_)
    for span in spans(facts.events.length):
        parts.append(span.start + np.flatnonzero((items[span] == item) & (users[span] != GONE)))
        has_it[users[parts[-1]]] = True
        yield
    takers = np.flatnonzero(has_it)  # each once, since their whole history is searched
    for span in spans(len(takers), _ERASED_A_STEP):
        yield from tell(ItemErased(item, takers[span].tolist()))
        yield
    for positions in parts:
        facts.drop_events(positions)
        yield
    facts.items.names[item] = ""
    facts.erased_items.append(item)
