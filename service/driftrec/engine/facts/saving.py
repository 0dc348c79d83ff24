"""The facts as a snapshot's arrays, and back."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from driftrec.engine.facts import terms
from driftrec.engine.facts.catalogue import Catalogue
from driftrec.engine.facts.columns import KINDS, Texts
from driftrec.engine.facts.events import DTYPES, GONE, MAY_BE_SHORT, EventTable
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.ids import Ids
from driftrec.engine.facts.parking_saving import load_parking, save_parking
from driftrec.engine.facts.sync import Sync
from driftrec.engine.facts.traffic import estimate_traffic, load_traffic, save_traffic
from driftrec.engine.snapshot import as_lines, from_lines, prefixed, under
from driftrec.errors import StoredDataError
from driftrec.kernels.arrays import Array, copied, copy_of, finish, spans, zeros
from driftrec.kernels.bitmaps import bitmap_of, slots_of, words_for
from driftrec.kernels.recent import GENERATION, add_new
from driftrec.schema.events import REQUIRED
from driftrec.schema.items import Item
from driftrec.schema.origins import SERIAL_BITS
from driftrec.schema.properties import Kind

_TERMS = f"terms_{terms.VERSION}"  # kept only to make a start quick


def save_facts(facts: Facts, still_read: Sequence[Array]) -> dict[str, Array]:
    """`still_read` holds, for each build, the user of each event as that build knows it."""
    events, duplicates = facts.events, facts.duplicates
    columns = {name: column[: events.length] for name, column in events.columns.items()}
    users = columns["users"] = copy_of(columns["users"])
    if events.gone:  # nothing of an erased event reaches the store, once no build needs it
        gone = np.flatnonzero(users == GONE)
        for known in still_read:
            gone = gone[known[gone] == GONE]
        for name in columns.keys() - {"users"}:
            column = columns[name] = copy_of(columns[name])
            column[gone[gone < len(column)]] = 0
    return {
        **prefixed("events", columns),
        **{name: as_lines(ids.names) for name, ids in events.labels.items()},
        "free_users": np.array(facts.users.free, np.int64),
        "free_items": np.array(facts.items.free, np.int64),
        "erased_items": np.array(facts.erased_items, np.int64),
        "last_active": copy_of(facts.last_active[: len(facts.users.names)]),
        "guests": as_lines(facts.guests.items()),
        **_save_catalogue(facts.catalogue, len(facts.items.names)),
        **prefixed("sync", _save_sync(facts)),
        **prefixed("traffic", save_traffic(facts)),
        **prefixed("parking", save_parking(facts.parking) if facts.parking.round else {}),
        "item_counts": copy_of(facts.item_counts[: len(facts.items.names)]),
        "arrived": np.array([events.arrived]),
        "variants": as_lines(facts.variants.items()),
        "clock": facts.clock.copy(),
        "type_counts": facts.type_counts.copy(),
        "event_ids": duplicates.current[duplicates.current != 0],
        "older_event_ids": duplicates.previous[duplicates.previous != 0],
        "uploads": as_lines(duplicates.uploads.items()),
        "erasures": as_lines(duplicates.erasures.items()),
    }


def load_facts(arrays: dict[str, Array]) -> Facts:
    facts, events = Facts(), _load_events(arrays)
    facts.events = events
    finish(facts.reserve(len(facts.users.names), len(facts.items.names)))
    finish(facts.adopt(events))
    facts.users.free = arrays["free_users"].tolist()
    facts.last_active[: len(facts.users.names)] = arrays["last_active"]
    facts.touched[:] = facts.last_active - facts.last_active.max(initial=0)
    if parking := under("parking", arrays):
        facts.parking = load_parking(parking)
    for user, names in from_lines(arrays["guests"], tuple[int, list[str]]):
        facts.add_guests(user, names)
    facts.types.free = [slot for slot, name in enumerate(facts.types.names) if slot and not name]
    blank_items = [slot for slot, name in enumerate(facts.items.names) if not name]
    _load_catalogue(facts.catalogue, arrays, blank_items)
    _load_sync(facts, under("sync", arrays), blank_items)
    if traffic := under("traffic", arrays):
        load_traffic(facts, traffic)
    facts.variants = dict(from_lines(arrays.get("variants", as_lines([])), tuple[str, int]))
    for name, slot in facts.variants.items():
        facts.items.point(name, slot)
    facts.erased_items = blank_items
    if "free_items" in arrays:  # format 1 freed none
        facts.items.free = arrays["free_items"].tolist()
        facts.erased_items = arrays["erased_items"].tolist()
    facts.type_counts, facts.clock[:] = arrays["type_counts"], arrays["clock"]
    if "item_counts" in arrays:
        facts.item_counts[: len(facts.items.names)] = arrays["item_counts"]
    else:
        np.add.at(facts.item_counts, events.columns["items"][events.columns["users"] != GONE], 1)

    duplicates = facts.duplicates
    for table, name in (duplicates.previous, "older_event_ids"), (duplicates.current, "event_ids"):
        repeated = np.zeros(len(arrays[name]), np.bool_)
        duplicates.current_count = add_new(table, table, arrays[name], repeated)
    duplicates.uploads = dict(from_lines(arrays["uploads"], tuple[str, int]))
    duplicates.erasures = dict(from_lines(arrays["erasures"], tuple[int, float]))
    duplicates.last_erasure = max(duplicates.erasures.values(), default=duplicates.last_erasure)
    return facts


def _save_catalogue(catalogue: Catalogue, items: int) -> dict[str, Array]:
    arrays = {
        "catalogue": as_lines(catalogue.items.items()),
        "properties": as_lines(catalogue.kinds().items()),
        _TERMS: copy_of(catalogue.terms[:items]),
    }
    for number, column in enumerate([catalogue.embeddings, *catalogue.properties.values()]):
        arrays |= prefixed(
            f"columns.{number}", column.saved(words_for(items)) if column.count else {}
        )
    return arrays


def _load_catalogue(catalogue: Catalogue, arrays: dict[str, Array], erased: list[int]) -> None:
    catalogue.remove(erased)
    catalogue.put(dict(from_lines(arrays["catalogue"], tuple[int, Item])))
    for name, kind in from_lines(arrays.get("properties", as_lines([])), tuple[str, Kind]):
        catalogue.properties[name] = KINDS[kind]()
    for number, column in enumerate([catalogue.embeddings, *catalogue.properties.values()]):
        if saved := under(f"columns.{number}", arrays):
            column.load(saved)
        finish(column.reserve(len(catalogue.catalogued)))
    finish(catalogue.tidy())
    if _TERMS not in arrays:
        for span in spans(len(slots := list(catalogue.items)), 10_000):
            catalogue.set_terms(slots[span])
        catalogue.redescribed.clear()  # the models are built again
    elif len(arrays[_TERMS]):
        catalogue.terms = finish(copied(arrays[_TERMS], len(catalogue.expiry)))


def _save_sync(facts: Facts) -> dict[str, Array]:
    arrays = {"last": as_lines([facts.last_sync])}
    if sync := facts.sync:
        arrays |= _save_catalogue(sync.draft, len(facts.items.names))
        arrays |= {"sent": slots_of(sync.sent), "added": slots_of(sync.added)}
        arrays |= {"name": as_lines([sync.name]), "created": np.array(sync.created, np.int64)}
    return arrays


def _load_sync(facts: Facts, arrays: dict[str, Array], erased: list[int]) -> None:
    if arrays:
        [facts.last_sync] = from_lines(arrays["last"], tuple[str, int])
    if "name" in arrays:
        [name], nothing = from_lines(arrays["name"], str), zeros(0, np.int64)
        sync = facts.sync = Sync(name, Catalogue(), nothing, nothing, arrays["created"].tolist())
        finish(sync.reserve(len(facts.items.names)))
        _load_catalogue(sync.draft, arrays, erased)
        for bitmap, slots in (sync.sent, arrays["sent"]), (sync.added, arrays["added"]):
            bitmap[:] = bitmap_of(np.bincount(slots) > 0, len(bitmap))


def _load_events(arrays: dict[str, Array]) -> EventTable:
    """Kernels check no bounds, so every slot is checked here."""
    events = EventTable()
    events.length = len(arrays["events.users"])
    events.gone = int(np.count_nonzero(arrays["events.users"] == GONE))
    if "arrived" not in arrays:
        serials = np.arange(events.length, dtype=np.uint32)
        arrays = arrays | {"events.serials": serials, "arrived": np.array([events.length])}
    events.arrived = int(arrays["arrived"][0])
    for name, dtype in DTYPES.items():
        if name not in REQUIRED and f"events.{name}" not in arrays:  # it is newer than the snapshot
            events.columns[name] = zeros(0 if name in MAY_BE_SHORT else events.length, dtype)
            continue
        column = events.columns[name] = arrays[f"events.{name}"]
        if column.dtype != dtype or (len(column) != events.length and name not in MAY_BE_SHORT):
            raise StoredDataError("the snapshot's events have columns of the wrong type or length")
        if name in events.labels:
            ids = events.labels[name] = Ids(from_lines(arrays[name], str), name not in REQUIRED)
            least = GONE if name == "users" else 0
            most = len(ids.names) << SERIAL_BITS * (name == "recommendations")
            if len(column) and not least <= column.min() <= int(column.max()) < most:
                raise StoredDataError("the snapshot's events name an id that it does not hold")
    return events


def estimate_facts(facts: Facts) -> int:
    """About their bytes in a snapshot, with no copying. The text is judged by a sample of it."""
    events = facts.events
    columns = sum(column[: events.length].nbytes for column in events.columns.values())
    texts: list[Any] = [facts.users.names, facts.items.names, facts.variants.keys()]
    texts += [facts.parking.leaving.items(), facts.parking.returned.keys()]
    columns += facts.item_counts[: len(facts.items.names)].nbytes
    for catalogue in facts.catalogues():
        texts.append(catalogue.items.values())
        columns += catalogue.terms[: len(facts.items.names)].nbytes
        for column in [catalogue.embeddings, *catalogue.properties.values()]:
            columns += column.bytes_for(len(facts.items.names))
            texts.append(column.labels.names if isinstance(column, Texts) else ())
    text = sum(
        len(values) * (16 + len(msgspec.json.encode(sample)) // len(sample))
        for values in texts
        if (sample := list(islice(reversed(values), 100)))
    )
    return columns + text + estimate_traffic(facts) + min(2 * GENERATION, events.length) * 8
