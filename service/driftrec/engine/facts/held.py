"""Finds the rows of a file that the service already holds, from live traffic or another file."""

from collections import Counter, defaultdict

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
    tags, held = tags_of(events.ids or [None] * len(events)), []
    suspects: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # rows, with their items
    for row in range(len(events)) if events.skips_held else known.in_files:
        user, item = facts.users.find(events.users[row]), facts.items.find(events.items[row])
        if user is not None and item is not None:
            is_known = row in known.in_files or row in known.live
            if is_known or events.times[row] < facts.last_active[user] + 0.001:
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
    return held + _repeated_ids(events, tags)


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
