"""The life of one serving process: start, answer, drain, save."""

import asyncio
import gc
import logging
import multiprocessing
import os
import resource
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
import uvloop

from driftrec.api.app import Gate, open_to_sites
from driftrec.api.protocol import SPARE_CONNECTIONS, Http
from driftrec.runtime.counters import SharedCounters
from driftrec.runtime.service import Service
from driftrec.runtime.settings import Settings

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
MAX_CONNECTIONS = 10_000
_OTHER_FILES = 128  # for the store, snapshots and replays
_DRAIN_SECONDS = 5


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again once it has drained, before the last snapshot."""
        yield


def work(settings: Settings, listener: socket.socket, counters: SharedCounters) -> None:
    sys.setswitchinterval(0.0005)  # the longest that a snapshot's thread can hold up a request
    uvloop.run(_work(settings, listener, counters))


async def _work(settings: Settings, listener: socket.socket, counters: SharedCounters) -> None:
    service = Service(settings, counters)
    server = _Server(_config(service))
    _stop_on_signals(service, server)
    running = asyncio.create_task(service.run())
    running.add_done_callback(lambda _: setattr(server, "should_exit", True))
    ready = asyncio.create_task(_announce(service, listener.getsockname()[1]))
    if settings.workers > 1:  # leave the port to the siblings until this one can answer too
        await asyncio.wait([running, ready], return_when=asyncio.FIRST_COMPLETED)

    await server.serve([listener])
    if not running.done():
        await service.save_before_exit()
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


def _config(service: Service) -> uvicorn.Config:
    gate = Gate(service)
    return uvicorn.Config(
        open_to_sites(gate, service.settings.cors_origins),
        http=type("Http", (Http,), {"answer_at_once": gate.answer_at_once}),
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # paths hold users' ids
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_connection_limit() + SPARE_CONNECTIONS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )


def _connection_limit() -> int:
    """Takes as many open files as the system allows; the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = MAX_CONNECTIONS + _OTHER_FILES
    files = files if hard == resource.RLIM_INFINITY else min(files, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    limit = max(files - _OTHER_FILES, files // 4)
    if limit < MAX_CONNECTIONS:
        log.warning("with %d open files allowed, the service holds %d connections", files, limit)
    return limit


def _stop_on_signals(service: Service, server: uvicorn.Server) -> None:
    loop, parent = asyncio.get_running_loop(), multiprocessing.parent_process()

    def stop() -> None:
        if not service.started.is_set():
            os._exit(0)  # nothing needs saving, and a thread that compiles cannot be stopped
        server.should_exit = True

    def stop_as_orphan(sentinel: int) -> None:
        loop.remove_reader(sentinel)
        stop()

    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, stop)
    if parent:
        loop.add_reader(parent.sentinel, stop_as_orphan, parent.sentinel)


async def _announce(service: Service, port: int) -> None:
    await service.started.wait()
    gc.freeze()  # or every full collection would walk all that was imported and loaded
    gc.set_threshold(20_000, 10, 50)  # a batch in hand should start no walk through all the ids
    host, spec = service.settings.host, service.replica.engine.stats()["model"]
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("ready on %s with %s at offset %s", address, spec, service.replica.position)
