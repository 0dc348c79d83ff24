"""Runs many passes over one dataset, on all cores."""

import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from typing import Any

from driftrec.errors import DriftrecError
from driftrec.evaluation.dataset import Dataset

Judge = Callable[[Dataset, str], Any]  # of a SPEC; a module's function, so that it can be pickled
_dataset: Dataset  # in a worker


def _adopt(dataset: Dataset) -> None:
    global _dataset
    _dataset = dataset
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker with no traceback


def _work(judge: Judge, spec: str) -> Any:
    return judge(_dataset, spec)


@contextmanager
def judging(
    judge: Judge, dataset: Dataset, jobs: int
) -> Iterator[Callable[[Iterable[str]], Iterator[Any]]]:
    """Gives a function from SPECs to their verdicts, in order."""
    if jobs == 1:
        yield partial(map, partial(judge, dataset))
        return
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), _adopt, (dataset,))
    try:
        yield partial(pool.map, partial(_work, judge))
    except BrokenProcessPool:
        raise DriftrecError("a worker died, perhaps for lack of memory: try fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)
