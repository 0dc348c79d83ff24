"""The stored facts as plain values: one user, one item, totals, or all of them."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from driftrec.engine.facts.catalogue import Catalogue
from driftrec.engine.facts.events import DTYPES, GONE, Row, rows_of
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.impressions import counts_at
from driftrec.engine.facts.parked import Crowd
from driftrec.engine.facts.parking import Sieve
from driftrec.engine.facts.traffic import LEAST_EXPORTED, export_traffic, ignored_row
from driftrec.kernels.arrays import Steps, spans
from driftrec.kernels.bitmaps import slots_of
from driftrec.schema.event_types import describe_types
from driftrec.schema.items import BLANK_ITEM

_ROWS_A_STEP, _ITEMS_A_STEP = 1000, 100
_ID_CELLS_A_ROW = 1 << 14
_TYPES_SHOWN = 100


def describe_user(facts: Facts, name: str) -> Steps[Row | None]:
    """The user as they are at the first step. Records may be applied between the steps."""
    account = facts.account_of(name)
    arms = {
        title: experiment.models[experiment.arm_of(account)]
        for title, experiment in facts.experiments.named.items()
        if experiment.users.find(account) is not None
    }
    more: Row = {"experiments": arms} if arms else {}
    if (user := facts.users.find(name)) is None:
        return {"user": name, "aliases": [], "events": [], **more} if more else None
    if counts := facts.impressions.counts_of(user, facts.time_of(user)):
        more["ignored"] = {facts.items.names[item]: round(x, 1) for item, x in counts.items()}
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
    return about | {"events": events} | more


def describe_item(facts: Facts, name: str) -> Row | None:
    item, catalogue = facts.items.find(name), facts.catalogue
    if item is None or (facts.sync and item not in catalogue.items and not facts.item_counts[item]):
        return None
    [fields] = catalogue.described([item])
    return {"item": facts.items.names[item], **fields, "events": int(facts.item_counts[item])}


def describe_items(facts: Facts, slots: list[int]) -> Steps[list[Row]]:
    rows: list[Row] = []
    for span in spans(len(slots), _ITEMS_A_STEP):
        held = [slot for slot in slots[span] if slot in facts.catalogue.items]
        rows += _item_rows(facts.catalogue, facts.items.names, held)
        yield
    return rows


def _item_rows(catalogue: Catalogue, names: list[str], slots: list[int]) -> list[Row]:
    rows = zip(slots, catalogue.described(slots), strict=True)
    return [{"item": names[slot], **fields} for slot, fields in rows]


def totals(facts: Facts, weights: Mapping[str, float]) -> Row:
    counts = facts.type_counts
    commonest = np.argsort(-counts, kind="stable")[:_TYPES_SHOWN].tolist()
    types = {
        facts.types.names[slot]: int(counts[slot]) for slot in commonest if slot and counts[slot]
    }
    return {
        "events": facts.event_count,
        "users": facts.user_count,
        "users_in_memory": facts.users.used,
        "items": facts.item_count - (len(facts.sync.unseen(facts)) if facts.sync else 0),
        "types": types,
        "type_weights": describe_types(list(types), weights),
    }


def export(facts: Facts) -> Steps[Iterator[list[Row]]]:
    """The facts as they are during these steps, however they change while the chunks are read."""
    users = facts.events.columns["users"][: facts.events.length].copy()
    columns = facts.events.columns | {"users": users}
    labels = {name: ids.names.copy() for name, ids in facts.events.labels.items()}
    catalogue = yield from facts.catalogue.copy()
    slots = slots_of(catalogue.catalogued)
    merges = [(guest, user) for user, guests in facts.guests.items() for guest in guests]

    duplicates = facts.duplicates
    id_tables = duplicates.previous, duplicates.current.copy()  # the older one no longer changes
    erasures, uploads = list(duplicates.erasures.items()), list(duplicates.uploads.items())

    traffic = yield from export_traffic(facts, labels)

    def chunks() -> Iterator[list[Row]]:
        for span in spans(len(slots), _ITEMS_A_STEP):
            rows = _item_rows(catalogue, labels["items"], slots[span].tolist())
            yield [{"kind": "item", **row} for row in rows]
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
        yield from traffic

    return chunks()


def parked_exporter(facts: Facts, sieve: Sieve) -> Callable[[Crowd], list[Row]]:
    """Gives the rows of parked users, under the ids that items and types have at this call."""
    labels = {
        name: ids.names.copy() for name, ids in facts.events.labels.items() if name != "users"
    }

    def rows_for(crowd: Crowd) -> list[Row]:
        left = sieve.sift(crowd)
        columns = {name: left[name] for name in DTYPES}
        rows = rows_of(columns, labels | {"users": crowd.names}, np.arange(len(columns["users"])))
        for name, user in zip(crowd.names, crowd.users, strict=True):
            if sieve.drops(user):
                continue
            rows += [{"kind": "merge", "from": guest, "into": name} for guest in user.guests]
            if user.ignored:
                counts = counts_at(*sieve.ignored_by(user), user.last_active, LEAST_EXPORTED)
                rows += [ignored_row(name, user.last_active, counts, labels["items"])] * bool(
                    counts
                )
        return rows

    return rows_for
