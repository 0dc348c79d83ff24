"""Recognises events that must not be learned again: retries, re-sent files, erased people."""

import math
from typing import Literal

import numpy as np
from xxhash import xxh3_64_intdigest

from driftrec.kernels.arrays import Array
from driftrec.kernels.recent import GENERATION, add_new, new_generation
from driftrec.schema.events import Events

Kind = Literal["user", "item"]
_CLOCKS_DIFFER = 60.0  # seconds, at most, between hosts that are set right


def fingerprint(kind: Kind, name: str) -> int:
    return xxh3_64_intdigest(f"{kind} {name}".encode())


class Duplicates:
    """Holds hashes only, so that an erased id is not stored."""

    def __init__(self) -> None:
        self.current, self.previous = new_generation(), new_generation()
        self.current_count = 0
        self.uploads: dict[str, int] = {}  # rows learned, by the file's digest
        self.erasures: dict[int, float] = {}  # the time of each, by fingerprint
        self.last_erasure = -math.inf

    def note_erasure(self, kind: Kind, name: str, time: float) -> None:
        key = fingerprint(kind, name)
        self.erasures[key] = max(time, self.erasures.get(key, time))
        self.last_erasure = max(time, self.last_erasure)

    def erased_at(self, kind: Kind, name: str) -> float:
        return self.erasures.get(fingerprint(kind, name), -math.inf)

    def sift(self, events: Events) -> list[int]:
        """Take note of a batch, and return the rows to drop."""
        dropped: set[int] = set()
        if upload := events.upload:
            learned = self.uploads.get(upload.digest, 0)
            dropped.update(range(min(len(events), learned - upload.start)))
            self.uploads[upload.digest] = max(learned, upload.start + len(events))
        if events.ids:
            digests = [xxh3_64_intdigest(id_.encode()) if id_ else 0 for id_ in events.ids]
            dropped.update(self.add_digests(np.array(digests, np.uint64)).nonzero()[0].tolist())
        if self.erasures and min(events.times, default=math.inf) <= self.last_erasure:
            rows = enumerate(zip(events.users, events.items, events.times, strict=True))
            received = math.inf if events.received is None else events.received
            for row, (user, item, time) in rows:
                erased = max(self.erased_at("user", user), self.erased_at("item", item))
                if erased > received + _CLOCKS_DIFFER:  # its host's clock was wrong
                    erased = received - _CLOCKS_DIFFER
                if time <= erased:
                    dropped.add(row)
        return sorted(dropped)

    def add_digests(self, digests: Array) -> Array:
        if self.current_count >= GENERATION:
            self.previous, self.current, self.current_count = self.current, new_generation(), 0
        repeated = np.zeros(len(digests), np.bool_)
        self.current_count += add_new(self.current, self.previous, digests, repeated)
        return repeated
