"""Finds the rows of a file that the service already holds, from live traffic or another file."""

from collections import Counter, defaultdict
from itertools import repeat

import numpy as np

from driftrec.engine.facts.duplicates import KnownIds
from driftrec.engine.facts.events import tags_of
from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.schema.events import Events, milliseconds

_USERS_A_STEP = 32


def find_held(facts: Facts, events: Events, known: KnownIds) -> Steps[list[int]]:
    """A row is held if its user has an event with its item and its id, or else its time and type.

    An id counts only with its user and item, because a file's may be mere row numbers. Live events
    are compared by id alone, and only if a file has had that id.
    """
    if not (events.skips_held or known.in_files):
        return []
    tags, held = tags_of(events.ids) if events.ids else [0] * len(events), []
    suspects: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # rows, with their items
    for row in sorted({*known.in_files, *known.live, *_not_the_latest(facts, events)}):
        user, item = facts.users.find(events.users[row]), facts.items.find(events.items[row])
        if user is not None and item is not None:
            suspects[user].append((row, item))
    users = list(suspects)
    for span in spans(len(users), _USERS_A_STEP):
        pairs = [(row, user, item) for user in users[span] for row, item in suspects[user]]
        stored = _Stored(facts, users[span], np.unique([item for _, _, item in pairs]))
        for row, user, item in pairs:
            if tags[row] and (user, item, tags[row]) in stored.tagged:
                held.append(row)
            elif events.skips_held:
                kind = facts.types.find(events.types[row] if events.types else "")
                content = user, item, kind, milliseconds(events.times[row])
                copies = (stored.untagged_copies if tags[row] else stored.copies)[content]
                # Backups and format 1 keep only the recent ids, and not which event had which.
                lost_its_tag = row in known.live and (user, item) in stored.untagged
                if lost_its_tag or copies > ((events.occurrences and events.occurrences[row]) or 0):
                    held.append(row)
        yield
    return held + (_repeated_ids(events, tags) if events.ids else [])


def _not_the_latest(facts: Facts, events: Events) -> list[int]:
    """The rows of a file that are no later than their user's last event."""
    if not events.skips_held:
        return []
    names = dict.fromkeys(events.users)
    slots = zip(names, map(facts.users.find, names), strict=True)
    last = {name: facts.last_active.item(slot) for name, slot in slots if slot is not None}
    until = np.fromiter(map(last.get, events.users, repeat(-np.inf)), np.float64, len(events))
    return np.flatnonzero(np.array(events.times) < until + 0.001).tolist()


class _Stored:
    """The events of some users with some items."""

    def __init__(self, facts: Facts, users: list[int], items: Array) -> None:
        columns = facts.events.columns
        positions = facts.positions_of(*users)
        positions = positions[np.isin(columns["items"][positions], items)]
        tags, has_cell = np.zeros(len(positions), np.uint32), positions < len(columns["ids"])
        tags[has_cell] = columns["ids"][positions[has_cell]]
        contents = zip(
            *(columns[name][positions].tolist() for name in ("users", "items", "types")),
            milliseconds(columns["times"][positions]).tolist(),
            strict=True,
        )
        rows = list(zip(contents, tags.tolist(), strict=True))
        self.tagged = {(*content[:2], tag) for content, tag in rows if tag}
        self.copies = Counter(content for content, _ in rows)
        self.untagged_copies = Counter(content for content, tag in rows if not tag)
        self.untagged = {content[:2] for content in self.untagged_copies}


def _repeated_ids(events: Events, tags: list[int]) -> list[int]:
    firsts: dict[tuple[str, str, int], int] = {}
    rows = enumerate(zip(events.users, events.items, tags, strict=True))
    return [row for row, key in rows if key[2] and firsts.setdefault(key, row) != row]
