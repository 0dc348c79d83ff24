"""Recognises events that must not be learned again: retries, re-sent files, erased people."""

import math
from collections.abc import Iterator, Set
from typing import Literal, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.kernels.recent import GENERATION, add_new, look_up, new_generation
from driftrec.schema.events import Events
from driftrec.schema.fields import MAX_BATCH
from driftrec.schema.records import Restore

Kind = Literal["user", "item"]
_CLOCKS_DIFFER = 60.0  # seconds, at most, between hosts that are set right
_IN_A_FILE = np.uint64(0x9E3779B97F4A7C15)  # keeps a file's ids apart from those of live events


def fingerprint(kind: Kind, name: str) -> int:
    return xxh3_64_intdigest(f"{kind} {name}".encode())


def _digests(ids: list[str | None]) -> Array:
    return np.array([xxh3_64_intdigest(id_.encode()) if id_ else 0 for id_ in ids], np.uint64)


def _rows(flags: Array) -> set[int]:
    return set(flags.nonzero()[0].tolist())


class KnownIds(NamedTuple):
    """The rows of a batch whose ids have been seen lately."""

    live: Set[int] = frozenset()
    in_files: Set[int] = frozenset()


class Duplicates:
    """Holds hashes only, so that an erased id is not stored."""

    def __init__(self) -> None:
        self.current, self.previous = new_generation(), new_generation()
        self.current_count = 0
        self.uploads: dict[str, int] = {}  # rows learned, by the file's digest
        self.erasures: dict[int, float] = {}  # the time of each, by fingerprint
        self.last_erasure = -math.inf

    def note_erasure(self, kind: Kind, name: str, time: float) -> None:
        self._note(fingerprint(kind, name), time)

    def _note(self, key: int, time: float) -> None:
        self.erasures[key] = max(time, self.erasures.get(key, time))
        self.last_erasure = max(time, self.last_erasure)

    def erased_at(self, kind: Kind, name: str) -> float:
        return self.erasures.get(fingerprint(kind, name), -math.inf)

    def sift(self, events: Events) -> tuple[set[int], KnownIds]:
        """Take note of a batch. Returns the rows to drop, and those that may be held."""
        dropped, known = set(self.erased_rows(events)), KnownIds()
        if "" in events.users:  # blanked before it was logged
            dropped.update(row for row, user in enumerate(events.users) if not user)
        if upload := events.upload:
            learned = self.uploads.get(upload.digest, 0)
            dropped.update(range(min(len(events), learned - upload.start)))
            self.uploads[upload.digest] = max(learned, upload.start + len(events))
        if events.ids:
            digests = _digests(events.ids)
            as_in_files = digests ^ (digests != 0) * _IN_A_FILE
            if events.skips_held:
                known = KnownIds(self._find(digests), _rows(self.add_digests(as_in_files)))
            else:
                dropped |= _rows(self.add_digests(digests))
                known = KnownIds(in_files=self._find(as_in_files))
        return dropped, known

    def erased_rows(self, events: Events) -> Iterator[int]:
        """Those from before the erasure of their user or their item."""
        if min(events.times, default=math.inf) > self.last_erasure:
            return
        rows = enumerate(zip(events.users, events.items, events.times, strict=True))
        received = math.inf if events.received is None else events.received
        for row, (user, item, time) in rows:
            erased = max(self.erased_at("user", user), self.erased_at("item", item))
            if erased > received + _CLOCKS_DIFFER:  # its host's clock was wrong
                erased = received - _CLOCKS_DIFFER
            if time <= erased:
                yield row

    def retried_rows(self, events: Events) -> Set[int]:
        return self._find(_digests(events.ids)) if events.ids else set()

    def restore(self, record: Restore) -> Steps[None]:
        for key, time in record.erasures:
            self._note(key, time)
        for digest, rows in record.uploads.items():
            self.uploads[digest] = max(rows, self.uploads.get(digest, 0))
        for hashes in record.event_ids:
            digests = np.frombuffer(hashes, "<u8")
            for span in spans(len(digests), MAX_BATCH):
                self.add_digests(digests[span].astype(np.uint64))
                yield

    def _find(self, digests: Array) -> set[int]:
        found = np.zeros(len(digests), np.bool_)
        look_up(self.current, self.previous, digests, found)
        return _rows(found)

    def add_digests(self, digests: Array) -> Array:
        if self.current_count >= GENERATION:
            self.previous, self.current, self.current_count = self.current, new_generation(), 0
        repeated = np.zeros(len(digests), np.bool_)
        self.current_count += add_new(self.current, self.previous, digests, repeated)
        return repeated
