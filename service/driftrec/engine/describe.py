"""The stored facts as plain values: one user, one item, totals, or all of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import structs

from driftrec.engine.catalogue import Details
from driftrec.engine.facts import Facts, spans
from driftrec.engine.kernels.world import GONE
from driftrec.engine.learner import Learner
from driftrec.kernels.arrays import finish

Row = dict[str, Any]
_EXPORT_ROWS = 1000
_TYPES_SHOWN = 100


def describe_user(facts: Facts, learner: Learner, name: str) -> Row | None:
    if (user := facts.users.find(name)) is None:
        return None
    positions = learner.positions(user)
    events = facts.rows(facts.stream, facts.items.names, positions)
    for event, item in zip(events, facts.stream.items[positions].tolist(), strict=True):
        if (details := facts.catalogue.details.get(item)) and details.title:
            event["title"] = details.title
    aliases = list(facts.guests.get(user, ()))
    return {"user": facts.users.names[user], "aliases": aliases, "events": events}


def describe_item(facts: Facts, name: str) -> Row | None:
    if (item := facts.items.find(name)) is None:
        return None
    events = len(finish(facts.positions_of_item(item)))
    return _item_row(name, facts.catalogue.details.get(item, Details())) | {"events": events}


def _item_row(name: str, details: Details) -> Row:
    return {"item": name, **structs.asdict(details), "categories": list(details.categories)}


def totals(facts: Facts) -> Row:
    counts = facts.type_counts
    commonest = np.argsort(-counts, kind="stable")[:_TYPES_SHOWN].tolist()
    return {
        "events": facts.length - facts.gone,
        "users": facts.user_count,
        "items": len(facts.items),
        "types": {
            facts.types.names[kind]: int(counts[kind])
            for kind in commonest
            if kind and counts[kind]
        },
    }


def export(facts: Facts) -> Iterator[list[Row]]:
    """The facts as they are at this call, however they change while the chunks are read."""
    stream, users = facts.stream, facts.stream.users[: facts.length].copy()
    user_ids, item_ids = facts.users.names.copy(), facts.items.names.copy()
    catalogue = list(facts.catalogue.details.items())
    merges = [(guest, user) for user, guests in facts.guests.items() for guest in guests]

    def chunks() -> Iterator[list[Row]]:
        for span in spans(len(catalogue), _EXPORT_ROWS):
            yield [
                {"kind": "item", **_item_row(item_ids[item], of)} for item, of in catalogue[span]
            ]
        for span in spans(len(users), _EXPORT_ROWS):
            positions = span.start + np.flatnonzero(users[span] != GONE)
            rows = zip(
                users[positions].tolist(), facts.rows(stream, item_ids, positions), strict=True
            )
            yield [{"user": user_ids[user], **row} for user, row in rows]
        for span in spans(len(merges), _EXPORT_ROWS):
            yield [
                {"kind": "merge", "from": guest, "into": user_ids[user]}
                for guest, user in merges[span]
            ]

    return chunks()
