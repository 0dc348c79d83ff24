"""Runs each replay in a process of its own, so that it never touches or slows the live model."""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from driftrec.errors import InputError, OverloadedError, TooLargeError, UnavailableError

_LOWEST_PRIORITY = 19
_LONGEST_LINE = 64 << 20


class Job(msgspec.Struct):
    """What the process is told on its first line of input."""

    path: str
    max_bytes: int
    options: Mapping[str, Any]  # the fields of ReadOptions and of ReplayOptions


class Replays:
    def __init__(self, limit: int, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._limit = limit
        self._running = 0

    @asynccontextmanager
    async def receive(self, upload: AsyncIterable[bytes]) -> AsyncIterator[Path]:
        """Take one of the places for a replay, and hold the upload in a temporary file."""
        if self._running >= self._limit:
            raise OverloadedError(f"{self._limit} replays are running, which is the limit")
        self._running += 1
        try:
            with tempfile.TemporaryDirectory(prefix="driftrec-replay-") as folder:
                path = Path(folder, "upload")
                await self._save(upload, path)
                yield path
        finally:
            self._running -= 1

    @asynccontextmanager
    async def run(
        self, path: Path, options: Mapping[str, Any]
    ) -> AsyncIterator[AsyncIterator[dict[str, Any]]]:
        """The lines of progress and then the report. Leaving the context ends the process."""
        # The loop's subprocesses fork, which stops all reads, and longer as the model grows.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "driftrec.runtime.replay_process"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "TMPDIR": str(path.parent)},  # so that a kill leaves no files
        )
        assert process.stdin
        output = asyncio.StreamReader(_LONGEST_LINE)
        try:
            _give_way(process.pid)
            pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(output), process.stdout
            )
            with closing(pipe):
                job = msgspec.json.encode(Job(str(path), self.max_bytes, options))
                await asyncio.to_thread(process.stdin.write, job + b"\n")
                yield _messages(output)
        finally:
            process.kill()
            process.stdin.close()
            await asyncio.to_thread(process.wait)

    def check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLargeError(f"the upload is larger than {self.max_bytes:,} bytes")

    async def _save(self, upload: AsyncIterable[bytes], path: Path) -> None:
        try:
            with path.open("wb") as file:
                async for chunk in upload:
                    self.check_size(file.tell() + len(chunk))
                    await asyncio.to_thread(file.write, chunk)
        except OSError as error:
            raise UnavailableError(f"cannot hold the upload: {error.strerror}") from error


def _give_way(pid: int) -> None:
    """Live requests come first. On Linux, a low priority alone still makes them wait for a core."""
    os.setpriority(os.PRIO_PROCESS, pid, _LOWEST_PRIORITY)
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))


async def _messages(output: asyncio.StreamReader) -> AsyncIterator[dict[str, Any]]:
    async for line in output:
        message = msgspec.json.decode(line)
        if refusal := message.get("error"):
            kind = TooLargeError if refusal.pop("code") == TooLargeError.code else InputError
            raise kind(**refusal)
        yield message
        if "progress" not in message:
            return
    raise UnavailableError("the replay ended with no report, perhaps for lack of memory")
