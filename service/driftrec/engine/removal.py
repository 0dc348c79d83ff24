"""Changes that take facts away or move them: merges, erasure, retention and compaction."""

import numpy as np

from driftrec.engine.facts import Facts, spans
from driftrec.engine.kernels.world import Source
from driftrec.engine.learner import Learner, refiled
from driftrec.kernels.arrays import Steps, grown
from driftrec.kernels.histories import new_histories
from driftrec.records import Configure, EraseItem, EraseUser, Merge

_USERS_A_STEP = 32
_CAP_SLACK = 0.05  # of the cap is freed at once, so that finding the idlest users is rare
_IDLE_SWEEPS = 10  # in one idle time


def merge(facts: Facts, learner: Learner, source: Source, record: Merge) -> Steps[str | None]:
    """Returns the reason, if the merge is refused."""
    users = facts.users
    guest = users.find(record.guest)
    if record.guest == record.into or (guest is not None and guest == users.find(record.into)):
        return None
    if guest is not None and users.names[guest] != record.guest:
        return f"{record.guest!r} was already merged into another user"
    user, names, active = users.add(record.into), [record.guest], facts.clock
    if guest is not None:
        positions = learner.positions(guest)
        learner.absorb(user, guest)
        facts.stream.users[positions] = user
        yield from learner.join_history(source, user, positions)
        learner.forget([guest])
        names = facts.release_user(guest)
    facts.add_guests(user, names)
    facts.last_active[user] = max(facts.last_active[user], active)
    return None


def _drop_users(facts: Facts, learner: Learner, users: list[int]) -> None:
    for user in users:
        facts.drop_events(learner.positions(user))
        facts.release_user(user)
    learner.forget(users)


def erase_user(facts: Facts, learner: Learner, record: EraseUser) -> None:
    names = [record.user]
    if (user := facts.users.find(record.user)) is not None:
        names = [facts.users.names[user], *facts.guests.get(user, ())]
        _drop_users(facts, learner, [user])
    for name in names:
        facts.repeats.note_erasure("user", name, record.time)


def erase_item(facts: Facts, learner: Learner, source: Source, record: EraseItem) -> Steps[None]:
    """The slot is never used again, because models and cursors may still name it."""
    facts.repeats.note_erasure("item", record.item, record.time)
    if (item := facts.items.drop(record.item)) is None:
        return
    facts.catalogue.remove(item)
    positions = yield from facts.positions_of_item(item)
    for user in np.unique(facts.stream.users[positions]).tolist():
        own = learner.positions(user)
        yield from learner.set_history(source, user, own[facts.stream.items[own] != item])
        yield
    facts.drop_events(positions)
    facts.items.names[item] = ""


def retire(
    facts: Facts, learner: Learner, settings: Configure, earlier_clock: float
) -> Steps[None]:
    """Drop the users who have been idle too long, and the idlest of those above the cap."""
    cap, idle = settings.max_users, settings.idle_seconds
    if idle and facts.clock * _IDLE_SWEEPS // idle != earlier_clock * _IDLE_SWEEPS // idle:
        users = _present_users(facts)
        yield from _drop_slowly(
            facts, learner, users[facts.last_active[users] < facts.clock - idle]
        )
    if cap and facts.user_count > cap:
        users = _present_users(facts)
        surplus = len(users) - cap + int(cap * _CAP_SLACK)
        times = facts.last_active[users]
        threshold = np.partition(times, surplus - 1)[surplus - 1]
        idlest = np.concatenate([users[times < threshold], users[times == threshold]])
        yield from _drop_slowly(facts, learner, idlest[:surplus])


def _present_users(facts: Facts) -> np.ndarray:
    present = np.ones(len(facts.users.names), np.bool_)
    present[facts.users.free] = False
    return np.flatnonzero(present)


def _drop_slowly(facts: Facts, learner: Learner, users: np.ndarray) -> Steps[None]:
    for span in spans(len(users), _USERS_A_STEP):
        _drop_users(facts, learner, users[span].tolist())
        yield


def compact(facts: Facts, learner: Learner, source: Source) -> Steps[None]:
    """Reclaim the room of gone events. Models hold no positions, so no list changes."""
    stream = yield from facts.compacted()
    length, source = facts.length - facts.gone, source._replace(stream=stream)
    histories = yield from grown(new_histories(), "user", len(learner.world.histories.blocks))
    for span in spans(length, 4096):
        histories = yield from refiled(histories, source, np.arange(span.start, span.stop))
        yield
    facts.stream, facts.length, facts.gone = stream, length, 0
    learner.world = learner.world._replace(histories=histories)
