"""Runs many passes over one course, on all cores."""

import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from typing import Any

from driftrec.errors import DriftrecError
from driftrec.evaluation.course import Course

Judge = Callable[[Course, str], Any]  # of a SPEC; a module's function, so that it can be pickled
_course: Course  # in a worker


def _adopt(course: Course) -> None:
    global _course
    _course = course
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker with no traceback


def _work(judge: Judge, spec: str) -> Any:
    return judge(_course, spec)


@contextmanager
def judging(
    judge: Judge, course: Course, jobs: int
) -> Iterator[Callable[[Iterable[str]], Iterator[Any]]]:
    """Gives a function from SPECs to their verdicts, in order."""
    if jobs == 1:
        yield partial(map, partial(judge, course))
        return
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), _adopt, (course,))
    try:
        yield partial(pool.map, partial(_work, judge))
    except BrokenProcessPool:
        raise DriftrecError("a worker died, perhaps for lack of memory: try fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)
