"""The stored facts as plain values: one user, one item, totals, or all of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import structs

from driftrec.engine.catalogue import Details
from driftrec.engine.facts import Facts, spans
from driftrec.engine.kernels.world import GONE
from driftrec.engine.learner import Learner
from driftrec.kernels.arrays import Steps

Row = dict[str, Any]
_ROWS_A_STEP = 1000
_TYPES_SHOWN = 100


def describe_user(facts: Facts, learner: Learner, name: str) -> Steps[Row | None]:
    """The user as they are at the first step. Records may be applied between the steps."""
    if (user := facts.users.find(name)) is None:
        return None
    stream, positions, events = facts.stream, learner.positions(user), []
    about = {"user": facts.users.names[user], "aliases": list(facts.guests.get(user, ()))}
    for span in spans(len(positions), _ROWS_A_STEP):
        rows = facts.rows(stream, facts.items.names, positions[span])
        for event, item in zip(rows, stream.items[positions[span]].tolist(), strict=True):
            if (details := facts.catalogue.details.get(item)) and details.title:
                event["title"] = details.title
        events += [event for event in rows if event["item"]]  # else it was erased meanwhile
        yield
    return about | {"events": events}


def describe_item(facts: Facts, name: str) -> Row | None:
    if (item := facts.items.find(name)) is None:
        return None
    events = int(facts.item_counts[item])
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
        for span in spans(len(catalogue), _ROWS_A_STEP):
            yield [
                {"kind": "item", **_item_row(item_ids[item], of)} for item, of in catalogue[span]
            ]
        for span in spans(len(users), _ROWS_A_STEP):
            positions = span.start + np.flatnonzero(users[span] != GONE)
            rows = zip(
                users[positions].tolist(), facts.rows(stream, item_ids, positions), strict=True
            )
            yield [{"user": user_ids[user], **row} for user, row in rows]
        for span in spans(len(merges), _ROWS_A_STEP):
            yield [
                {"kind": "merge", "from": guest, "into": user_ids[user]}
                for guest, user in merges[span]
            ]

    return chunks()
