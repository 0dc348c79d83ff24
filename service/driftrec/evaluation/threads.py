"""Takes several models through a log at once, one to a core."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from driftrec.evaluation.passes import Progress
from driftrec.kernels.arrays import Result
from driftrec.kernels.jit import core_count
from driftrec.models import Spec

_MOST_THREADS = 4  # each holds a model


def side_by_side(
    evaluate: Callable[[Spec, Progress], Result], specs: list[Spec], progress: Progress | None
) -> list[Result]:
    """`progress` is called on the caller's thread. An error or Ctrl-C there stops them all."""
    news: SimpleQueue[Any] = SimpleQueue()
    stopping = threading.Event()

    def tell(*step: Any) -> None:
        if stopping.is_set():
            raise CancelledError
        news.put(step)

    # A batch model's fit uses all cores itself.
    threads = min(core_count(), _MOST_THREADS) if all(x.model.online for x in specs) else 1
    if min(threads, len(specs)) == 1:
        return [evaluate(spec, progress or (lambda *_: None)) for spec in specs]
    pool = ThreadPoolExecutor(threads)
    try:
        jobs = [pool.submit(evaluate, spec, tell) for spec in specs]
        for job in jobs:
            job.add_done_callback(news.put)
        for _ in jobs:
            while isinstance(step := news.get(), tuple):
                if progress:
                    progress(*step)
            step.result()
        return [job.result() for job in jobs]
    finally:
        stopping.set()
        pool.shutdown(wait=False, cancel_futures=True)
