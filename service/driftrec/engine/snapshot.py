"""State as plain arrays and JSON values, and back.

Facts have a format that every later release reads. The learner's arrays are read only by a
release with the same LAYOUT; any other relearns them.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from driftrec.engine.catalogue import Details
from driftrec.engine.facts import Facts, spans
from driftrec.engine.ids import Ids
from driftrec.engine.kernels.world import GONE, Stream
from driftrec.engine.learner import Learner
from driftrec.errors import StoredDataError
from driftrec.kernels.arrays import (
    WIDTH,
    Array,
    State,
    arrays_of,
    copy_of,
    finish,
    grown,
    padded,
    with_arrays,
    zeros,
)
from driftrec.kernels.recent import GENERATION, add_new

FORMAT = 1
_VALUES_A_LINE = 2000  # encoding holds the interpreter lock, so readers wait for one line at most
Value = TypeVar("Value")


class Snapshot(NamedTuple):
    meta: dict[str, Any]
    arrays: dict[str, Array]


def _as_lines(values: Iterator[Any]) -> Array:
    """Values as JSON Lines, with an array of them on each line."""
    text = bytearray()
    while part := list(islice(values, _VALUES_A_LINE)):
        text += msgspec.json.encode(part) + b"\n"
    return np.frombuffer(text, np.uint8)


def _from_lines(text: Array, kind: type[Value]) -> list[Value]:
    decoder = msgspec.json.Decoder(list[kind])  # type: ignore[valid-type]
    return [value for line in text.tobytes().splitlines() for value in decoder.decode(line)]


def save_facts(facts: Facts) -> Snapshot:
    repeats = facts.repeats
    arrays = {
        f"events.{name}": column[: facts.length] for name, column in facts.stream._asdict().items()
    }
    users = arrays["events.users"] = copy_of(arrays["events.users"])
    if facts.gone:  # nothing of an erased event reaches the store
        gone = np.flatnonzero(users == GONE)
        for name in Stream._fields[1:]:
            column = arrays[f"events.{name}"] = copy_of(arrays[f"events.{name}"])
            column[gone[gone < len(column)]] = 0
    arrays |= {
        "users": _as_lines(iter(facts.users.names)),
        "free_users": np.array(facts.users.free, np.int64),
        "last_active": copy_of(facts.last_active[: len(facts.users.names)]),
        "guests": _as_lines(iter(facts.guests.items())),
        "items": _as_lines(iter(facts.items.names)),
        "catalogue": _as_lines(iter(facts.catalogue.details.items())),
        "types": _as_lines(iter(facts.types.names)),
        "type_counts": facts.type_counts.copy(),
        "event_ids": repeats.current[repeats.current != 0],
        "older_event_ids": repeats.previous[repeats.previous != 0],
        "uploads": _as_lines(iter(repeats.uploads.items())),
        "erasures": _as_lines(iter(repeats.erasures.items())),
    }
    meta = {"format": FORMAT, "clock": facts.clock if np.isfinite(facts.clock) else None}
    return Snapshot(meta, {f"facts.{name}": array for name, array in arrays.items()})


def load_facts(snapshot: Snapshot) -> Facts:
    def part(name: str) -> Array:
        return snapshot.arrays[f"facts.{name}"]

    facts = Facts()
    facts.users = Ids(_from_lines(part("users"), str))
    facts.users.free, facts.last_active = part("free_users").tolist(), part("last_active")
    for user, names in _from_lines(part("guests"), tuple[int, list[str]]):
        facts.add_guests(user, names)
    facts.items = Ids(_from_lines(part("items"), str))
    finish(facts.catalogue.reserve(len(facts.items.names)))
    for item, name in enumerate(facts.items.names):
        if not name:  # erased
            facts.catalogue.remove(item)
    for item, details in _from_lines(part("catalogue"), tuple[int, Details]):
        facts.catalogue.put(item, details)
    facts.types.add_all(_from_lines(part("types"), str))
    facts.type_counts = part("type_counts")
    facts.stream = Stream(*(part(f"events.{name}") for name in Stream._fields))
    facts.length = len(facts.stream.users)
    facts.gone = int(np.count_nonzero(facts.stream.users == GONE))
    if snapshot.meta["clock"] is not None:
        facts.clock = snapshot.meta["clock"]
    _check_stream(facts)
    facts.item_counts = zeros(len(facts.items.names), np.int64)
    for span in spans(facts.length):
        np.add.at(facts.item_counts, facts.stream.items[span][facts.stream.users[span] != GONE], 1)

    repeats = facts.repeats
    for table, name in ((repeats.previous, "older_event_ids"), (repeats.current, "event_ids")):
        repeats.current_count = add_new(
            table, table, part(name), np.zeros(len(part(name)), np.bool_)
        )
    repeats.uploads = dict(_from_lines(part("uploads"), tuple[str, int]))
    repeats.erasures = dict(_from_lines(part("erasures"), tuple[int, float]))
    repeats.last_erasure = max(repeats.erasures.values(), default=repeats.last_erasure)
    return facts


def _check_stream(facts: Facts) -> None:
    """Kernels check no bounds, so every slot is checked here."""
    stream = facts.stream
    for column, empty in zip(stream, Facts().stream, strict=True):
        if column.dtype != empty.dtype or (
            len(column) != facts.length and column is not stream.values
        ):
            raise StoredDataError("the snapshot's events have columns of the wrong type or length")
    slots = (
        (stream.users, facts.users, GONE),
        (stream.items, facts.items, 0),
        (stream.types, facts.types, 0),
    )
    for column, ids, least in slots:
        if len(column) and not least <= column.min() <= column.max() < len(ids.names):
            raise StoredDataError("the snapshot's events name an id that it does not hold")


def _rows(facts: Facts, used_lines: Array) -> dict[str | None, int]:
    users, items = padded(len(facts.users.names)), padded(len(facts.items.names))
    return {"user": users, "item": items, "cell": int(used_lines[0]) * WIDTH}


def estimate_bytes(learner: Learner, facts: Facts) -> int:
    """About the size of a snapshot, with no copying. The text is judged by a sample of it."""
    rows = _rows(facts, learner.world.histories.used_lines)
    learned = sum(
        array[: rows.get(role.axis)].nbytes
        for state in (learner.world, learner.model)
        for _, array, role in arrays_of(state)
        if role.saved
    )
    events = sum(column[: facts.length].nbytes for column in facts.stream)
    text = sum(
        len(values) * (16 + len(msgspec.json.encode(sample)) // len(sample))
        for values in (facts.users.names, facts.items.names, facts.catalogue.details.values())
        if (sample := list(islice(reversed(values), 100)))
    )
    hashes = min(2 * GENERATION, facts.length) * 8
    return learned + events + text + hashes


def save_learner(learner: Learner, facts: Facts) -> dict[str, Array]:
    rows = _rows(facts, learner.world.histories.used_lines)
    return {
        path: copy_of(array[: rows.get(role.axis)])
        for prefix, state in (("world.", learner.world), ("model.", learner.model))
        for path, array, role in arrays_of(state, prefix)
        if role.saved
    }


def load_learner(learner: Learner, facts: Facts, arrays: dict[str, Array]) -> None:
    rows = _rows(facts, arrays["world.histories.used_lines"])

    def loaded(state: State, prefix: str) -> State:
        saved = {}
        for path, empty, role in arrays_of(state, prefix):
            if role.saved:
                array = saved[path] = arrays[path]
                shape = (rows[role.axis], *empty.shape[1:]) if role.axis else empty.shape
                if (array.shape, array.dtype) != (shape, empty.dtype):
                    raise StoredDataError(
                        f"the snapshot's array {path} has the wrong shape or type"
                    )
        return finish(grown(with_arrays(state, saved, prefix), "item", rows["item"]))

    learner.world, learner.model = loaded(learner.world, "world."), loaded(learner.model, "model.")
