"""What a user of the Compose file and of the image relies on."""

import re
import secrets
import shutil
import signal
import time

import httpx
import jwt
from playwright.sync_api import expect, sync_playwright

from loadtest.containers.compose import Compose, docker
from loadtest.processes import QUIET_CHROMIUM, START_SECONDS, wait_until
from loadtest.workload import Writers, check_agreement, lists

_PUBLISHED = {"ports": ["127.0.0.1::8000"]}
_DEMO_PAST = 60_000


def demo(folder):
    """The README's command, from the dashboard to Ctrl-C."""
    with Compose(folder) as compose, sync_playwright() as playwright:
        terminal, api = compose.up_attached(), compose.api()
        wait_until(lambda: api.get("/stats")["events"] > _DEMO_PAST, START_SECONDS)
        chromium = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        expect.set_options(timeout=60_000)
        page.goto(api.url)
        expect(page.locator("#state")).to_have_text("Live")
        # The past arrives by the thousand, so two digits are the stream's.
        rate = page.locator("#rate strong")
        expect(rate).to_have_text(re.compile(r"^[1-9]\d(\.\d+)?$"))
        shown = rate.inner_text()
        expect(page.locator("#curve .curve")).to_have_count(2)
        page.get_by_label("User id").fill("u600")
        page.get_by_role("button", name="Look up").click()
        expect(page.locator("#user .answer")).to_contain_text("(Jazz)")
        page.get_by_role("link", name="Models and experiments").click()
        expect(page.locator("#experiments")).to_contain_text("simulated-visitors")
        assert not faults, faults

        terminal.signal(signal.SIGINT)
        terminal.process.wait(90)
        _check_exits(compose, "feeder", "driftrec", "redis")
    return f"the dashboard shows {shown} events a second and the experiment; Ctrl-C ends all with 0"


def settings(folder):
    key, secret, site = secrets.token_hex(16), secrets.token_hex(32), "https://shop.example"
    given = {"ADMIN_KEY": key, "TOKEN_SECRET": secret, "CORS_ORIGINS": site, "MAX_USERS": 5000}
    given = {f"DRIFTREC_{name}": value for name, value in (given | {"WORKERS": 2}).items()}
    with Compose(folder, settings=given) as compose:
        compose.up()
        admin = compose.api(key=key)
        wait_until(lambda: admin.get("/stats")["events"] > _DEMO_PAST, START_SECONDS)
        stats = admin.get("/stats")
        assert (stats["max_users"], stats["workers"]) == (5000, 2), stats
        assert compose.api().http.get("/stats").status_code == 401
        page = compose.api(key=jwt.encode({"sub": "u1", "exp": int(time.time()) + 600}, secret))
        answer = page.http.get("/recommend/u1", headers={"Origin": site})
        assert answer.status_code == 200, answer.text
        assert answer.headers["Access-Control-Allow-Origin"] == site
        compose.run("stop")
        _check_exits(compose, "feeder", "driftrec", "redis")
    return "a key, a token secret, an origin, a cap on users and two workers all take effect"


def persistence(folder):
    with Compose(folder) as compose:
        compose.up("driftrec")
        api = compose.api()
        writers = _write([api])
        before = lists(api)
        compose.run("exec", "driftrec", "touch", "/data/fork-1.jsonl")
        compose.run("down")
        compose.up("driftrec")
        writers.check(api)
        assert lists(api) == before
        assert compose.run("exec", "driftrec", "ls", "/data") == "fork-1.jsonl"
    return f"{writers}; after down and up, none lost and the same lists"


def replicas(folder):
    names = "replica-1", "replica-2"
    with Compose(folder, "replicas", overrides=dict.fromkeys(names, _PUBLISHED)) as compose:
        compose.up("driftrec")
        compose.up("proxy")
        proxy, first_addresses = compose.api("proxy", 8080), set(map(compose.address, names))
        proxy.http.event_hooks["response"].append(raise_if_cut_off)
        with Writers([proxy]) as writers:
            writers.wait_for(200)
            for name in names:
                routes = compose.api(name).get("/stats")["latency_ms"]
                assert any("events" in route for route in routes), f"{name} got only {routes}"
            compose.run("stop", "replica-1")
            writers.wait_for(200)

        # Docker hands out the lowest free address, so a replica now gets that of `driftrec`.
        compose.run("stop", "driftrec", "replica-2")
        compose.run("start", "replica-1")
        assert compose.address("replica-1") not in first_addresses
        wait_until(proxy.is_ready)
        compose.run("start", "driftrec", "replica-2")
        check_agreement([compose.api(name) for name in ("driftrec", *names)])
        writers.check(proxy)

        proxy.post("/events", {"user": "a/b ü", "item": "tea"})
        wait_until(lambda: proxy.get("/recommend/a%2Fb%20%C3%BC")["user"] == "a/b ü")
        _check_replay(proxy)
        assert "/recommend" not in compose.run("logs", "proxy"), "the proxy logs requests"
        compose.run("stop")
        _check_exits(compose, "proxy", *names)
    return f"{writers} through the proxy; none lost or doubled, and all three agree"


def read_only(folder):
    """On the embedded store, which is the one that writes."""
    locked = {
        "user": "12345",
        "read_only": True,
        "tmpfs": ["/tmp"],
        "cap_drop": ["ALL"],
        "environment": {"DRIFTREC_REDIS_URL": ""},
    }
    with Compose(folder, overrides={"driftrec": locked}) as compose:
        compose.up("driftrec")
        api = compose.api()
        writers = _write([api])
        compose.run("restart", "driftrec")
        writers.check(compose.api())
        _check_replay(api)

        # With a writable root numba reports each kernel that it compiles. Here it cannot.
        verbose, command = "--env=NUMBA_DEBUG_CACHE=1", ("models", "--compile")
        image = compose.inspect("driftrec")["Image"]
        writable = docker("run", "--rm", verbose, image, *command)
        assert "data saved" not in writable, "the image lacks a compiled kernel"
        expected, loaded = (
            set(re.findall(r"data loaded from '(.+?)'", output))
            for output in (writable, compose.run("exec", verbose, "driftrec", "driftrec", *command))
        )
    assert expected, "numba has reported nothing"
    assert loaded == expected, f"compiled again: {expected - loaded}"
    return f"user 12345 stores, restarts and replays, and reads all {len(loaded)} compiled kernels"


def stop(folder):
    with Compose(folder) as compose:
        compose.up("driftrec")
        api = compose.api()
        _write([api])
        offset = api.post("/events", {"user": "ann", "item": "tea"})["offset"]
        assert api.get("/stats")["snapshot_offset"] != offset
        began = time.monotonic()
        compose.run("stop")
        seconds = time.monotonic() - began
        _check_exits(compose, "driftrec", "redis")
        assert re.search(f"saved a snapshot .* at offset {offset}", compose.run("logs"))

        container = compose.inspect("driftrec")["Id"]
        compose.run("start", "redis")
        docker("start", container)
        time.sleep(0.2)  # Python is running, and the service has not yet set its handlers
        docker("stop", container)
        assert compose.inspect("driftrec")["State"]["ExitCode"] != 137, "it had to be killed"
    return f"exit code 0 and a last snapshot in {seconds:.1f} s; a stop during the start is heeded"


def _write(services):
    with Writers(services) as writers:
        writers.wait_for(300)
    return writers


def raise_if_cut_off(response):
    """The proxy cannot know that a write is safe to repeat, so it leaves that to the writer."""
    if response.status_code in (502, 504):
        raise httpx.NetworkError(response.reason_phrase)


def _check_replay(api):
    rows = [f"{moment},u{moment % 31},i{moment % 47}" for moment in range(1, 1000)]
    upload = "\n".join(["time,user,item", *rows])
    api.call("POST", "/replay", content=upload, params={"model": "blend"})


def _check_exits(compose, *services):
    states = {name: compose.inspect(name)["State"] for name in services}
    ends = {name: (state["Status"], state["ExitCode"]) for name, state in states.items()}
    assert set(ends.values()) == {("exited", 0)}, ends
