"""Listens on the port, and runs the service in this process or in several workers."""

import multiprocessing
import multiprocessing.connection
import signal
import socket
from multiprocessing.process import BaseProcess
from typing import Any

from driftrec.api.worker import STOP_SIGNALS, work
from driftrec.errors import DriftrecError, InputError
from driftrec.runtime.counters import SharedCounters, shared_memory
from driftrec.runtime.logs import configure_logs
from driftrec.runtime.settings import Settings


def serve(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. Call it on the main thread."""
    configure_logs(settings.log_level)
    memory = shared_memory(settings.workers)
    with _listen(settings.host, settings.port) as listener:
        if settings.workers == 1:
            work(settings, listener, SharedCounters(memory, 0, 1))
        else:
            _supervise(settings, listener, memory)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}") from None


def _supervise(settings: Settings, listener: socket.socket, memory: Any) -> None:
    """Replace a worker that is killed, and stop them all if one gives up."""
    context = multiprocessing.get_context("spawn")
    failures = context.SimpleQueue()

    def start(number: int, settings: Settings) -> BaseProcess:
        process = context.Process(
            target=_work_as_sibling, args=(settings, listener, memory, number, failures)
        )
        process.start()
        return process

    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.default_int_handler)
    workers: list[BaseProcess] = []
    try:
        workers.extend(start(number, settings) for number in range(settings.workers))
        while True:
            multiprocessing.connection.wait([worker.sentinel for worker in workers], timeout=1)
            for number, worker in enumerate(workers):
                if not failures.empty():
                    raise DriftrecError(failures.get())
                if (code := worker.exitcode) is not None:
                    if code > 0:
                        raise DriftrecError("a worker failed; the log above has the cause")
                    workers[number] = start(number, settings.as_stored())  # they may have changed
    except KeyboardInterrupt:
        pass
    finally:
        for stop in STOP_SIGNALS:
            signal.signal(stop, signal.SIG_IGN)
        listener.close()
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()


def _work_as_sibling(
    settings: Settings, listener: socket.socket, memory: Any, number: int, failures: Any
) -> None:
    configure_logs(settings.log_level)
    try:
        work(settings, listener, SharedCounters(memory, number, settings.workers))
    except DriftrecError as error:
        failures.put(error.message)
