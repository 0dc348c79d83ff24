"""Cuts rows into requests of a size that a service takes without holding up its readers."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from driftrec.client.connection import encode

_MOST_BYTES = 1 << 20
_SENDING_SECONDS = 0.003


def batches(rows: Iterable[object], size: int) -> Iterator[tuple[int, bytes]]:
    """The number of rows in each, and its JSON."""
    rows = iter(rows)
    while batch := list(islice(rows, size)):
        yield from _within_limit(batch)


def _within_limit(batch: list[object]) -> Iterator[tuple[int, bytes]]:
    if len(text := encode(batch)) <= _MOST_BYTES or len(batch) == 1:
        yield len(batch), text
    else:
        size = max(1, len(batch) * _MOST_BYTES // len(text) // 2)
        yield from batches(batch, size)


def made_ahead(bodies: Iterator[bytes]) -> Iterator[bytes]:
    """The next one is made while the service works on this one."""

    def make_next() -> bytes:
        time.sleep(_SENDING_SECONDS)  # or each system call of the sending would wait for the GIL
        return next(bodies, b"")

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, bodies, b"")
        while body := coming.result():
            coming = pool.submit(make_next)
            yield body
