"""Changes that take facts away or move them: merges and erasure."""

from collections.abc import Container, Mapping

import numpy as np

from driftrec.engine.facts.changes import GuestJoined, ItemErased, Listener, UsersDropped
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.parking import NO_HEIR
from driftrec.engine.facts.variants import positions_with
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.schema.items import BLANK_ITEM
from driftrec.schema.records import EraseItem, EraseUser, Merge

_USERS_A_STEP, _ERASED_A_STEP = 32, 1000


def is_stale(facts: Facts, record: Merge, parked: Container[str] = ()) -> bool:
    """Whether a merge has no events to move, and would only bring back an id that was erased."""

    def is_unknown(name: str) -> bool:
        return facts.users.find(name) is None and name not in parked

    def is_erased(name: str) -> bool:
        return is_unknown(name) and facts.duplicates.erased_at("user", name) > -np.inf

    return is_erased(record.guest) or (is_unknown(record.guest) and is_erased(record.into))


def is_missing(facts: Facts, item: str) -> bool:
    """Whether the catalogue lacks an item, and not because it was erased."""
    is_erased = facts.duplicates.erased_at("item", item) > -np.inf
    is_held = item in facts.variants or facts.items.find(item) in facts.catalogue.items
    return not (is_erased or is_held)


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
    facts.experiments.drop_user(record.guest, heir=users.names[user])
    yield from facts.impressions.reserve(len(users.names), 0)
    facts.last_active[user] = max(facts.last_active[user], facts.present)
    facts.touch(np.array([user]))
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
        facts.experiments.drop_user(name)
        facts.duplicates.note_erasure("user", name, record.time)
    return None


def erase_item(facts: Facts, record: EraseItem, tell: Listener) -> Steps[str | None]:
    """Returns the reason, if the erasure is refused."""
    if (product := facts.variants.get(record.item)) is not None:
        name = facts.items.names[product]
        return f"{record.item!r} is a variant of {name!r}; erase that item to erase both"
    names = [record.item]
    if (item := facts.items.find(record.item)) is not None:
        variants = facts.catalogue.items.get(item, BLANK_ITEM).variants
        names += [name for name in variants if facts.variants.get(name) == item]
        parts = yield from positions_with(facts, [item])
        yield from drop_items(facts, {item: NO_HEIR}, parts, tell)
    for name in names:
        facts.duplicates.note_erasure("item", name, record.time)
    return None


def drop_items(
    facts: Facts, heirs: Mapping[int, int], parts: list[Array], tell: Listener
) -> Steps[None]:
    """`parts` holds the positions of their events. Those that are parked go to each one's heir."""
    items = list(heirs)
    for span in spans(len(items), _ERASED_A_STEP // 8):
        facts.forget_items(items[span], heirs)
        yield
    yield from facts.impressions.drop_items(items)
    columns, told = facts.events.columns, np.full(len(facts.users.names), -1, np.int32)
    for positions in parts:
        for span in spans(len(positions), _ERASED_A_STEP):
            users, theirs = (columns[name][positions[span]] for name in ("users", "items"))
            for item in np.unique(theirs).tolist():
                takers = np.unique(users[theirs == item])
                takers = takers[told[takers] != item]  # each one's whole history is searched
                told[takers] = item
                if len(takers):
                    yield from tell(ItemErased(item, takers.tolist()))
                yield
    for positions in parts:
        facts.drop_events(positions)
        yield
    if facts.item_counts[items].any():
        facts.parking.call_sweep()
