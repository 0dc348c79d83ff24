"""Carries out the builds that the log calls for, one at a time, in a thread beside the requests."""

import asyncio
import logging
import threading
import time
from pathlib import Path

from driftrec.engine.engine import Engine
from driftrec.engine.learners.build import Build
from driftrec.engine.learners.learner import Learner
from driftrec.errors import InputError, OverloadedError, UnavailableError
from driftrec.kernels.arrays import Steps
from driftrec.runtime.archive import archive_of
from driftrec.runtime.memory import free_bytes
from driftrec.runtime.replica import Replica
from driftrec.runtime.snapshots import Snapshots
from driftrec.runtime.stored_users import StoredUsers
from driftrec.runtime.writer import Writer
from driftrec.schema.fields import DEFAULT_NAME, MAX_BATCH
from driftrec.schema.records import BuildModel, EndBuild

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_RETRY_SECONDS = 0.5
_SPARE_BYTES = 32 << 20  # that a build leaves for requests
_CHECK_SECONDS = 0.1  # between two looks at the memory
_GIB = 1 << 30


class Builder:
    def __init__(
        self,
        replica: Replica,
        writer: Writer,
        snapshots: Snapshots,
        users: StoredUsers,
        folder: Path,
    ) -> None:
        self._users, self._folder = users, folder
        self._replica = replica
        self._writer = writer
        self._snapshots = snapshots
        self._stopping = threading.Event()
        self._asked: set[tuple[str, str]] = set()  # the names and SPECs that it found outdated
        self._stood_in: set[int] = set()  # for the default model's builds of these numbers
        self._failures: dict[Build, str] = {}  # that the log has yet to hear of

    async def run(self) -> None:
        while True:
            if not await self.work():
                await asyncio.sleep(_POLL_SECONDS)

    async def work(self) -> bool:
        """Do the next thing that is due, and say whether there was one."""
        engine = self._replica.engine
        try:
            if await self._replace_outdated(engine):
                return True
            for name, build in engine.models.builds():
                await self._carry_out(engine, name, build)
                return True
            return False
        except (UnavailableError, OverloadedError):  # the follower reports a store that is down
            await asyncio.sleep(_RETRY_SECONDS)
            return True

    async def _replace_outdated(self, engine: Engine) -> bool:
        """As after an upgrade. It goes through the log, so that all replicas build the same."""
        for name, model in engine.models.named.items():
            if not (model.is_outdated and model.agreed):
                continue
            if (wanted := (name, model.agreed.spec)) not in self._asked:
                await self._writer.submit(BuildModel(*wanted))
                self._asked.add(wanted)
                return True
            if name == DEFAULT_NAME and model.agreed.number not in self._stood_in:
                self._stood_in.add(model.agreed.number)
                await self._replica.change(engine.models.call_stand_in(engine.settings.weighting))
                return True
        return False

    async def _carry_out(self, engine: Engine, name: str, build: Build) -> None:
        if build not in self._failures:
            try:
                await self._build(engine, name, build)
                return
            except (UnavailableError, OverloadedError):
                raise
            except Exception as error:
                build.learner = build.archive = None
                cause = str(error) or repr(error)
                self._failures[build] = f"{build.recipe.spec} could not be built: {cause}"
                is_expected = isinstance(error, InputError | MemoryError)
                log.error("model %s: %s", name, self._failures[build], exc_info=not is_expected)
        if not build.is_agreed:
            await self._writer.submit(EndBuild(name, build.recipe.number, self._failures[build]))
        await self._replica.change(engine.models.give_up(name, build, self._failures.pop(build)))

    async def _build(self, engine: Engine, name: str, build: Build) -> None:
        began, spec = time.monotonic(), build.recipe.spec
        if build.learner is None:
            _check_room(build.estimate_bytes(engine.facts))
            await self._replica.compile(spec)
            log.debug("model %s: building %s", name, spec)
            if build.journal.census:
                build.archive = await archive_of(engine, build.journal, self._users, self._folder)
        while not build.is_dropped and engine is self._replica.engine:
            try:
                await asyncio.to_thread(self._run, build, build.next_round(engine.facts))
            except asyncio.CancelledError:
                self._stopping.set()
                raise
            if build.is_dropped or build.backlog > MAX_BATCH:
                continue
            if not build.is_agreed:
                await self._writer.submit(EndBuild(name, build.recipe.number))
            elif await self._replica.change(engine.models.take_over(name, build)):
                self._snapshots.urgent |= build.journal.length > 0  # or a restart would build again
                seconds, events = time.monotonic() - began, engine.facts.event_count
                log.info("model %s: built %s from %d events in %.1f s", name, spec, events, seconds)

    def _run(self, build: Build, steps: Steps[Learner]) -> None:
        next_check = time.monotonic() + _CHECK_SECONDS
        for _ in steps:
            if build.is_dropped or self._stopping.is_set():
                return
            if time.monotonic() > next_check:
                next_check = time.monotonic() + _CHECK_SECONDS
                if free_bytes() < _SPARE_BYTES:
                    raise MemoryError("the memory ran out")


def _check_room(model_bytes: int) -> None:
    """Every snapshot makes a copy of the model, so it needs its room twice."""
    needed, free = 2 * model_bytes + _SPARE_BYTES, free_bytes()
    if needed > free:
        raise MemoryError(
            f"it needs {needed / _GIB:.2f} GiB of memory, with its copy for snapshots, "
            f"and {max(free, 0) / _GIB:.2f} GiB is free"
        )
