"""The process behind POST /replay. It reads a Job, and writes progress and the report as JSON."""

import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

import msgspec

from driftrec.errors import DriftrecError
from driftrec.evaluation.source import replay
from driftrec.runtime.replays import Job


def _say(message: dict[str, Any]) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


def _say_progress(model: str, done: int, total: int) -> None:
    _say({"progress": {"model": model, "done": done, "total": total}})


def _end_with_the_service(upload: Path) -> None:
    """Input ends only if the service was killed, and then nobody else would clean up."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(upload.parent, ignore_errors=True)
    os._exit(1)


def main() -> None:
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)
    threading.Thread(target=_end_with_the_service, args=[Path(job.path)], daemon=True).start()
    try:
        _say(replay(job.path, progress=_say_progress, max_bytes=job.max_bytes, **job.options))
    except DriftrecError as error:
        _say({"error": error.describe()})


if __name__ == "__main__":
    main()
