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


def _split(upload: Path, items_bytes: int) -> tuple[Path, Path | None]:
    """The log, and the catalogue that came before it."""
    if not items_bytes:
        return upload, None
    with upload.open("r+b") as both, upload.with_name("log").open("wb") as log:
        both.seek(size := min(items_bytes, upload.stat().st_size))
        shutil.copyfileobj(both, log)
        both.truncate(size)
    return upload.with_name("log"), upload


def main() -> None:
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)
    threading.Thread(target=_end_with_the_service, args=[Path(job.path)], daemon=True).start()
    try:
        options = dict(job.options)
        log, items = _split(Path(job.path), options.pop("items_bytes", 0))
        _say(replay(log, items=items, progress=_say_progress, max_bytes=job.max_bytes, **options))
    except DriftrecError as error:
        _say({"error": error.describe()})


if __name__ == "__main__":
    main()
