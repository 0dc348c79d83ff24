"""The engine, and the place in the log that it stands for."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from driftrec.engine import saving
from driftrec.engine.engine import Engine, Outcome
from driftrec.engine.snapshot import Snapshot
from driftrec.errors import UnavailableError
from driftrec.kernels.arrays import Result, Steps
from driftrec.runtime.warm_up import warm_up
from driftrec.schema.events import Events
from driftrec.schema.records import Record
from driftrec.store.base import ORIGIN, LogEntry, Position
from driftrec.store.codec import decode_entry

log = logging.getLogger(__name__)

_SLOW_STEP_SECONDS, _RELIEF_SECONDS = 0.003, 0.001
_SLICE_SECONDS = 0.0004  # at least, of learning between two turns for reads
_REMEMBERED_STAMPS = 50_000


class Replica:
    """The follower and the builder change this by turns. Requests read the engine at any time."""

    def __init__(self) -> None:
        self.engine = Engine()
        self.position = ORIGIN
        self.events_followed = 0
        self.bytes_followed = 0
        self.trouble: str | None = None  # why the log cannot be followed now
        self._whole = True  # false from the start of an entry to its end, so for good if it fails
        self._stamps: deque[int] = deque(maxlen=_REMEMBERED_STAMPS)
        self.between_entries = asyncio.Lock()
        self._changed = asyncio.Event()
        self._outcomes: dict[Position, list[Outcome]] | None = None
        self._compiled: set[str] = set()
        self._next_pause = 0.0

    async def apply(self, entry: LogEntry) -> None:
        records = decode_entry(entry.payload)
        async with self.between_entries:
            self._whole = False
            if self.position == ORIGIN:
                self.engine = Engine()
            outcomes = [await self._apply(record) for record in records]
            self._whole = True
            if self._outcomes is not None:
                self._outcomes[entry.position] = outcomes
            self.bytes_followed += len(entry.payload)
            self.move_to(entry.position)
        await self._let_reads_in()

    async def restore(self, snapshot: Snapshot | None, position: Position) -> None:
        """Start again from a snapshot, or from nothing. The old engine answers until then."""
        if snapshot:
            engine = await asyncio.to_thread(saving.restore, snapshot)
            for model in engine.models.named.values():
                if model.serving:
                    await self.compile(model.serving.spec)
        async with self.between_entries:
            if snapshot:
                self.engine = engine
            self._whole = True
            self._stamps.clear()
            self.move_to(position)

    def move_to(self, position: Position) -> None:
        self.position = position
        self._stamps.append(position.stamp)
        self._announce()

    def report(self, trouble: str | None) -> None:
        self.trouble = trouble
        self._announce()

    async def compile(self, spec: str) -> None:
        if spec not in self._compiled:
            log.info("loading %s; its first use compiles it, which can take a minute", spec)
            await asyncio.to_thread(warm_up, spec)
            self._compiled.add(spec)

    def extends(self, head: Position) -> bool:
        """Whether this state has all that a log ending at `head` has, and more.

        A log's first entry is only its settings, which a fresh process writes to an empty store.
        """
        return self.position.sequence > head.sequence and (
            head.sequence <= 1 or head.stamp < self._stamps[0] or head.stamp in self._stamps
        )

    async def wait_for(self, position: Position, seconds: float) -> None:
        """Wait until all up to `position` is learned."""
        try:
            async with asyncio.timeout(seconds):
                while not self.position.covers(position):
                    if self.trouble:
                        raise UnavailableError(self.trouble)
                    await self._changed.wait()
        except TimeoutError:
            raise UnavailableError(
                f"this replica is at offset {self.position} and has not yet learned {position}"
            ) from None

    @contextmanager
    def collecting_outcomes(self) -> Iterator[dict[Position, list[Outcome]]]:
        """For the writer, whose entry may be applied before it hears where that was stored."""
        self._outcomes = {}
        try:
            yield self._outcomes
        finally:
            self._outcomes = None

    async def capture(self) -> tuple[Snapshot, Position]:
        """A copy of the state. Learning pauses meanwhile, and reads do not."""
        async with self.between_entries:
            if not self._whole or self.position == ORIGIN:
                raise UnavailableError(self.trouble or "this replica is reloading")
            return await asyncio.to_thread(saving.capture, self.engine), self.position

    async def change(self, steps: Steps[Result]) -> Result:
        """Run work that changes the engine, between two entries."""
        async with self.between_entries:
            return await self.finish(steps)

    async def _apply(self, record: Record) -> Outcome:
        if isinstance(record, Events):
            self.events_followed += len(record)
        return await self.finish(self.engine.apply(record))

    async def finish(self, steps: Steps[Result]) -> Result:
        """Run the engine's work to its result, with turns for requests between its steps."""
        while True:
            began = time.perf_counter()
            try:
                next(steps)
            except StopIteration as end:
                result: Result = end.value
                return result
            await self._let_reads_in(time.perf_counter() - began)

    async def _let_reads_in(self, step_seconds: float = 0) -> None:
        """Pause by time: a turn after each small entry would starve learning on a busy loop."""
        if time.perf_counter() > self._next_pause:
            await asyncio.sleep(0)  # in which they are read
            # Then they are answered. A slow step, as on fresh pages, may have left a queue of them.
            await asyncio.sleep(_RELIEF_SECONDS if step_seconds > _SLOW_STEP_SECONDS else 0)
            self._next_pause = time.perf_counter() + _SLICE_SECONDS

    def _announce(self) -> None:
        self._changed.set()
        self._changed.clear()
