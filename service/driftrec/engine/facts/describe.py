"""The stored facts as plain values: one user, one item, totals, or all of them."""

from base64 import b64encode
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np

from driftrec.engine.facts.events import GONE, Row, rows_of
from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Steps, spans
from driftrec.schema.event_types import describe_types
from driftrec.schema.items import BLANK_ITEM, Item

_ROWS_A_STEP = 1000
_ID_CELLS_A_ROW = 1 << 14
_TYPES_SHOWN = 100


def describe_user(facts: Facts, name: str) -> Steps[Row | None]:
    """The user as they are at the first step. Records may be applied between the steps."""
    if (user := facts.users.find(name)) is None:
        return None
    columns = {name: column for name, column in facts.events.columns.items() if name != "users"}
    labels = {name: ids.names for name, ids in facts.events.labels.items()}
    about = {"user": facts.users.names[user], "aliases": list(facts.guests.get(user, ()))}
    positions, events = facts.events_of(user), []
    for span in spans(len(positions), _ROWS_A_STEP):
        rows = rows_of(columns, labels, positions[span])
        for event, item in zip(rows, columns["items"][positions[span]].tolist(), strict=True):
            if title := facts.catalogue.items.get(item, BLANK_ITEM).title:
                event["title"] = title
        events += [event for event in rows if "item" in event]  # else it was erased meanwhile
        yield
    return about | {"events": events}


def describe_item(facts: Facts, name: str) -> Row | None:
    if (item := facts.items.find(name)) is None:
        return None
    events = int(facts.item_counts[item])
    return _item_row(name, facts.catalogue.items.get(item, BLANK_ITEM)) | {"events": events}


def _item_row(name: str, item: Item) -> Row:
    fields = msgspec.structs.asdict(item).items()
    return {"item": name} | {key: list(x) if isinstance(x, tuple) else x for key, x in fields}


def totals(facts: Facts, weights: Mapping[str, float]) -> Row:
    counts = facts.type_counts
    commonest = np.argsort(-counts, kind="stable")[:_TYPES_SHOWN].tolist()
    types = {
        facts.types.names[slot]: int(counts[slot]) for slot in commonest if slot and counts[slot]
    }
    return {
        "events": facts.events.count,
        "users": facts.user_count,
        "items": facts.item_count,
        "types": types,
        "type_weights": describe_types(list(types), weights),
    }


def export(facts: Facts) -> Iterator[list[Row]]:
    """The facts as they are at this call, however they change while the chunks are read."""
    users = facts.events.columns["users"][: facts.events.length].copy()
    columns = facts.events.columns | {"users": users}
    labels = {name: ids.names.copy() for name, ids in facts.events.labels.items()}
    catalogue = list(facts.catalogue.items.items())
    merges = [(guest, user) for user, guests in facts.guests.items() for guest in guests]

    duplicates = facts.duplicates
    id_tables = duplicates.previous, duplicates.current.copy()  # the older one no longer changes
    erasures, uploads = list(duplicates.erasures.items()), list(duplicates.uploads.items())

    def chunks() -> Iterator[list[Row]]:
        for span in spans(len(catalogue), _ROWS_A_STEP):
            yield [
                {"kind": "item", **_item_row(labels["items"][slot], item)}
                for slot, item in catalogue[span]
            ]
        for span in spans(len(users), _ROWS_A_STEP):
            yield rows_of(columns, labels, span.start + np.flatnonzero(users[span] != GONE))
        for span in spans(len(merges), _ROWS_A_STEP):
            yield [
                {"kind": "merge", "from": guest, "into": labels["users"][user]}
                for guest, user in merges[span]
            ]
        for table in id_tables:
            for span in spans(len(table), _ID_CELLS_A_ROW):
                if hashes := table[span][table[span] != 0].astype("<u8").tobytes():
                    yield [{"kind": "event_ids", "hashes": b64encode(hashes).decode()}]
        for span in spans(len(erasures), _ROWS_A_STEP):
            yield [
                {"kind": "erasure", "hash": f"{key:016x}", "time": time}
                for key, time in erasures[span]
            ]
        for span in spans(len(uploads), _ROWS_A_STEP):
            yield [
                {"kind": "upload", "digest": digest, "rows": rows} for digest, rows in uploads[span]
            ]

    return chunks()
