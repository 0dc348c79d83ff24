"""The lists that this process has given, on their way to the log. No read waits for that."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from itertools import islice

from driftrec.engine.facts.facts import Facts
from driftrec.errors import DriftrecError
from driftrec.runtime.writer import Acknowledgement, Writer
from driftrec.schema.lists import Listing
from driftrec.schema.origins import origin_of, origin_text
from driftrec.schema.records import Exposures, Served

_POLL_SECONDS = 0.1
_WITH_A_WRITE_SECONDS, _ALONE_SECONDS = 1, 300  # that counts of lists wait
_MOST_ORIGINS, _MOST_EXPOSURES, _EXPOSURES_A_RECORD = 2_000, 500_000, 5_000


class ServedLists:
    def __init__(self, writer: Writer) -> None:
        self.lists: dict[tuple[str, int], int] = {}  # by origin and day
        self._exposures: dict[tuple[str, str], tuple[int, float]] = {}  # by experiment and user
        self._writer = writer
        self._sent_at = time.monotonic()
        self._sending: set[asyncio.Task[None]] = set()

    @property
    def has_exposures(self) -> bool:
        """Whether any are not yet in the log."""
        return bool(self._exposures or self._sending)

    def note(self, facts: Facts, listing: Listing, now: float) -> None:
        text = origin_text(listing.recommendation)
        if (key := (text, int(now // 86_400))) in self.lists or len(self.lists) < _MOST_ORIGINS:
            self.lists[key] = self.lists.get(key, 0) + 1
        if (name := origin_of(text).experiment) and (
            experiment := facts.experiments.named.get(name)
        ):
            user = facts.account_of(listing.user or "")
            if experiment.users.find(user) is None and len(self._exposures) < _MOST_EXPOSURES:
                self._exposures.setdefault(
                    (name, user), (experiment.models.index(listing.model), now)
                )

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if not self._sending:
                self.send_if_due(_ALONE_SECONDS)

    def send_if_due(self, seconds: float = _WITH_A_WRITE_SECONDS) -> None:
        """What is sent just before a write shares its commit, and is learned before it."""
        if self._exposures or (self.lists and time.monotonic() >= self._sent_at + seconds):
            self._sent_at = time.monotonic()
            with suppress(DriftrecError):  # all of it stays for the next try
                self._send()

    async def settle(self) -> None:
        """Wait until all so far has been logged, or has failed to be."""
        self.send_if_due(0)
        if self._sending:
            await asyncio.wait(self._sending)

    def _send(self) -> None:
        while self.lists or self._exposures:
            part = dict(islice(self._exposures.items(), _EXPOSURES_A_RECORD))
            rows = defaultdict(list)
            for (name, user), (arm, when) in part.items():
                rows[name].append((user, arm, when))
            exposures = [
                Exposures(name, *map(list, zip(*own, strict=True))) for name, own in rows.items()
            ]
            lists = [(text, day, count) for (text, day), count in self.lists.items()]
            receipt = self._writer.submit(Served(lists, exposures))
            self.lists = {}
            for key in part:
                del self._exposures[key]
            task = asyncio.create_task(self._follow(receipt, part))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def _follow(
        self,
        receipt: asyncio.Future[Acknowledgement],
        part: dict[tuple[str, str], tuple[int, float]],
    ) -> None:
        """An exposure is harmless to repeat. A count that was perhaps stored is not."""
        try:
            await receipt
        except DriftrecError:
            self._exposures |= part
            await asyncio.sleep(1)
