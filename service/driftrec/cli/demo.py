import random
import socket
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from driftrec.cli import visitors
from driftrec.cli.terminal import progress_bars, say
from driftrec.errors import DriftrecError

if TYPE_CHECKING:
    from driftrec.client import Client
    from driftrec.logfile import Log

_HOST, _USUAL_PORT = "127.0.0.1", 8000
_USERS, _ITEMS = 2_000, 1_200
_PAST_EVENTS, _PAST_DAYS = 60_000, 14
_LIVE_EVENTS = 120_000
_EVENTS_A_TICK, _VISITS_A_TICK, _TICK_SECONDS = 10, 4, 0.2


def demo(
    port: Annotated[
        int | None, Option(min=1, max=65535, help="[default: 8000, or any free one]")
    ] = None,
    url: Annotated[
        str | None, Option(help="Start nothing: feed the demo's past to this service, and exit.")
    ] = None,
    live: Annotated[
        bool, Option("--live", help="With --url: go on to stream the demo's events and visitors.")
    ] = False,
) -> None:
    """Run a throwaway service on a generated music log."""
    from driftrec.client import Client

    if url:
        with Client(url) as client:
            log = _generate()
            _feed_past(client, log)
            if live:
                with suppress(KeyboardInterrupt):  # the usual way to end it
                    visitors.start_experiment(client)
                    _feed_live(client, log)
        return

    from driftrec.api.server import serve
    from driftrec.runtime.settings import Settings

    port = _free_port(port)
    say("Starting. The first run compiles the model, which can take a minute.")
    with TemporaryDirectory(prefix="driftrec-demo-") as folder:
        # Nothing comes from the environment, where DRIFTREC_REDIS_URL may name a real store.
        settings = Settings.model_construct(port=port, data_dir=Path(folder), log_level="warning")
        Thread(target=_perform, args=[f"http://{_HOST}:{port}"], daemon=True).start()
        serve(settings)


def _free_port(wanted: int | None) -> int:
    """Checked before the feeder starts, so that it cannot reach somebody else's service."""
    try:
        with socket.create_server((_HOST, wanted or _USUAL_PORT)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if wanted:
            raise DriftrecError(f"cannot listen on port {wanted}: {error.strerror}") from None
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _generate() -> "Log":
    """A log whose first events are the last two weeks, and whose others are yet to happen."""
    from driftrec.logfile import generate_log

    events = _PAST_EVENTS + _LIVE_EVENTS
    start, days = time.time() - _PAST_DAYS * 86_400, _PAST_DAYS * events / _PAST_EVENTS
    return generate_log(events, _USERS, _ITEMS, typed=True, start=start, days=days)


def _feed_past(client: "Client", log: "Log") -> None:
    from driftrec.logfile import generate_catalogue

    past = log.head(_PAST_EVENTS)
    with progress_bars("Learning") as advance:
        client.put_items(generate_catalogue(_ITEMS))
        receipt = client.send_log(
            past,
            digest=replace(past, times=None).digest(),  # the same on another day
            progress=lambda done: advance("Learning", done, len(past)),
        )
    known = f" (it already had {receipt.duplicates:,})" if receipt.duplicates else ""
    say(f"The service learned {receipt.accepted:,} events{known}.")
    say("User u600 likes jazz, and u601 techno.")


def _feed_live(client: "Client", log: "Log") -> None:
    from driftrec.logfile.generate import GENRES

    say("Simulated visitors test the model against trending: see Models and experiments.")
    say("Their clicks and purchases are made up, so the result says nothing of real users.")
    live, draw = replace(log, times=None), random.Random(0)
    for start in range(_PAST_EVENTS, len(log), _EVENTS_A_TICK):
        events: list[Any] = live.events(start, start + _EVENTS_A_TICK)
        client.send(events)
        for user in draw.choices(range(_USERS), k=_VISITS_A_TICK):
            visitors.visit(client, f"u{user}", GENRES[user % len(GENRES)], draw)
        time.sleep(_TICK_SECONDS)


def _perform(url: str) -> None:
    """Feed the past at once, and then the rest as it happens."""
    from driftrec.client import Client

    log = _generate()
    with Client(url) as client:
        while not client.is_ready():
            time.sleep(_TICK_SECONDS)
        try:
            _feed_past(client, log)
            visitors.start_experiment(client)
            print(f"\nDashboard  {url}/\nAPI docs   {url}/docs")
            print(f"Try        curl '{url}/recommend/u600?n=5'\n", flush=True)
            say("More events are streaming in. Ctrl-C ends the demo and deletes its data.")
            _feed_live(client, log)
        except DriftrecError as error:
            say(f"The demo's stream has stopped: {error}")
