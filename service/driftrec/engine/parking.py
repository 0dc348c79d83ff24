"""The part of the fold that moves users to the store and back. No list changes by that."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from driftrec.engine.earnings.ledgers import daily_sums, judge, ledger_of, roles_of
from driftrec.engine.facts.changes import UsersDropped, UsersReturned
from driftrec.engine.facts.events import is_filled
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.parked import (
    DELETED,
    Crowd,
    ParkedUser,
    crowd_of,
    decode_user,
    encode_user,
    pack_events,
)
from driftrec.engine.facts.parking import Parking, Values, bucket_of
from driftrec.engine.facts.removal import drop_users
from driftrec.kernels.arrays import Steps, spans
from driftrec.schema.records import Park, Retire

if TYPE_CHECKING:
    from driftrec.engine.engine import Engine

_USERS_A_STEP, _IDS_A_STEP = 128, 2000


def park(engine: "Engine", record: Park) -> Steps[None]:
    facts, parking = engine.facts, engine.facts.parking
    if parking.is_writing or record.previous != parking.round:
        return
    parking.leaving, parking.returned = dict.fromkeys(parking.returned, DELETED), {}
    parking.round, parking.is_writing = record.round, True
    for span in spans(len(record.users), _USERS_A_STEP):
        if users := sorted(set(facts.users.find_all(record.users[span]).tolist())):
            _move_out(engine, users)
            yield from engine.models.follow(UsersDropped(users))
        yield


def _move_out(engine: "Engine", users: list[int]) -> None:
    facts, parking = engine.facts, engine.facts.parking
    positions = facts.positions_of(*users)
    order = np.lexsort([facts.events.columns[x][positions] for x in ("serials", "times", "users")])
    columns = facts.events.take(positions[order])
    columns["roles"] = roles_of(facts, engine.settings.weights, columns)
    ledger, rows = ledger_of(columns)
    parking.add_earnings(*daily_sums(ledger, 1))
    for experiment in facts.experiments.named.values():
        list_ids, outcomes = columns["recommendations"][rows], experiment.parked_outcomes
        experiment.unjudged.update(judge(facts, experiment, users, ledger, list_ids, outcomes))

    counts = np.diff(columns["users"].searchsorted(users, "right"), prepend=0)
    for user, last_active, count, events, learned in zip(
        users,
        facts.last_active[users].tolist(),
        counts.tolist(),
        pack_events(columns, counts),
        engine.models.learned_of(users),
        strict=True,
    ):
        name, guests = facts.users.names[user], tuple(facts.guests.get(user, ()))
        ignored = facts.impressions.packed(user)
        parking.leaving[name] = encode_user(
            ParkedUser(parking.round, last_active, count, events, "", guests, ignored, learned)
        )
        for guest in guests:
            parking.leaving[guest] = encode_user(ParkedUser(parking.round, account=name))
    facts.park(users, positions)


def end_round(parking: Parking, round_: int) -> Steps[None]:
    if parking.is_writing and round_ == parking.round:
        names = list(parking.leaving)
        for span in spans(len(names), _IDS_A_STEP):
            parking.rounds[list(map(bucket_of, names[span]))] = round_
            yield
        parking.leaving, parking.is_writing = {}, False


def unpark(engine: "Engine", values: Values) -> Steps[None]:
    """Another replica may have brought some of them back first."""
    names = engine.facts.perhaps_parked(values)
    for span in spans(len(names), _USERS_A_STEP):
        users = {name: decode_user(values[name]) for name in names[span]}
        crowd = crowd_of({name: user for name, user in users.items() if not user.account})
        if crowd.names:
            yield from _move_in(engine, crowd, values)
        yield


def _move_in(engine: "Engine", crowd: Crowd, values: Values) -> Steps[None]:
    """The ids lead to their slots last, so that no read meets half a user."""
    facts, parking, stored = engine.facts, engine.facts.parking, crowd.columns
    left, ignoring = parking.sieve.sift(crowd), sum(bool(user.ignored) for user in crowd.users)
    yield from engine.reserve(len(crowd.names), 0, len(left["items"]), partial(is_filled, left))
    if ignoring:
        yield from facts.impressions.reserve(len(facts.users.names) + len(crowd.names), ignoring)
    slots = [
        None if parking.sieve.drops(user) else facts.users.claim(name)
        for name, user in zip(crowd.names, crowd.users, strict=True)
    ]
    learned = [
        (x, user.learned) for x, user in zip(slots, crowd.users, strict=True) if x is not None
    ]
    owners = np.array([slot or 0 for slot in slots], np.int32)[left["users"]]
    span = facts.put_back(left | {"users": owners})
    parking.users -= len(crowd.names)
    parking.events -= len(stored["items"])
    if not np.array_equal(left["items"], stored["items"]):
        facts.count_events(stored["types"], stored["items"], -1)
        facts.count_events(left["types"], left["items"], 1)
    if stored["roles"].any():
        parking.add_earnings(*daily_sums(ledger_of(stored)[0], -1))
    yield from engine.models.welcome(span, UsersReturned(len(owners), learned))

    for name, user, slot in zip(crowd.names, crowd.users, slots, strict=True):
        parking.note_return(name, user, values[name])
        if slot is None:
            facts.experiments.drop_user(name)
        else:
            _settle(facts, name, user, slot)
    facts.touch(np.array([slot for slot, _ in learned], np.int32))


def _settle(facts: Facts, name: str, user: ParkedUser, slot: int) -> None:
    facts.users.point(name, slot)
    facts.last_active[slot] = user.last_active
    if user.guests:
        facts.add_guests(slot, list(user.guests))
    if user.ignored:
        facts.impressions.add(slot, *facts.parking.sieve.ignored_by(user))
    for experiment in facts.experiments.named.values():
        if (row := experiment.users.find(name)) is not None:
            experiment.parked_outcomes[row] = 0


def retire(engine: "Engine", record: Retire) -> Steps[None]:
    facts, limits = engine.facts, engine.settings.limits
    slots = ((facts.users.find(name), time) for name, time in record.users.items())
    idle = [slot for slot, time in slots if slot is not None and facts.last_active[slot] <= time]
    surplus = facts.user_count - limits.users_kept if engine.settings.max_users else 0
    dropped = np.array(list(dict.fromkeys(idle))[: max(0, surplus)], np.int32)
    yield from drop_users(facts, dropped, engine.models.follow)
