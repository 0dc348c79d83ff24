import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from driftrec import Client, ConflictError, DriftrecError, InputError, UnavailableError
from loadtest.processes import free_port


@pytest.fixture(scope="module")
def service(module_bench):
    keys = {"DRIFTREC_API_KEY": "app", "DRIFTREC_ADMIN_KEY": "boss"}
    return module_bench.service("--model", "popular", env=keys).start()


@pytest.fixture
def client(service):
    with Client(service.url, "boss") as client:
        yield client


@pytest.fixture
def lossy_proxy(service):
    """Passes each POST on, but loses the first answer and turns the second into a 503."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            key = {"Authorization": self.headers["Authorization"]}
            answers.append(service.http.post(self.path, content=body, headers=key))
            if len(answers) > 1:
                self.send_response_only(200 if len(answers) > 2 else 503)
                self.end_headers()
                self.wfile.write(answers[-1].content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def items(listing):
    return [entry.item for entry in listing.items]


def test_a_retry_learns_nothing_twice(client, lossy_proxy):
    with Client(lossy_proxy, "app") as unlucky:
        receipt = unlucky.send({"user": "retrier", "item": "x"})
    assert (receipt.accepted, receipt.duplicates) == (0, 1)
    assert len(client.user("retrier")["events"]) == 1


def test_any_number_of_events_is_batched_and_a_fault_has_its_overall_row(client):
    events = [{"user": f"many-{n % 50}", "item": n % 7} for n in range(12_000)]
    assert client.send(iter(events)).accepted == 12_000
    events[11_000] = {"user": "", "item": 1}
    with pytest.raises(InputError) as caught:
        client.send(events)
    assert (caught.value.row, caught.value.field) == (11_000, "user")


def test_rows_that_are_not_dicts_are_refused(client):
    with pytest.raises(InputError, match="to_dict"):
        client.send(pd.DataFrame({"user": [1], "item": [2]}))


def test_numpy_values_and_datetimes_are_sent(client):
    moment = datetime.now(UTC).replace(microsecond=0)
    client.send({"user": np.int64(2**62 + 1), "item": "n", "time": moment, "value": np.float32(2)})
    [event] = client.user(2**62 + 1)["events"]
    assert (event["time"], event["value"]) == (moment.timestamp(), 2)


@pytest.mark.parametrize("name", ["a/b", "50%", "https://x.test/?q=1#top", "../stats", "映画 1"])
def test_any_id_works_in_a_path(client, name):
    client.send({"user": name, "item": name})
    assert (client.user(name)["user"], client.item(name)["events"]) == (name, 1)
    assert name not in items(client.similar(name, 1000))
    assert "purged_by" in client.erase_user(name)
    assert "purged_by" in client.erase_item(name)
    assert client.user(name) is client.item(name) is None


def test_lists_and_their_options(client):
    assert client.put_items({"item": x, "title": x, "categories": ["tea"]} for x in "pqr").updated
    offset = client.send({"user": f"drinker-{n}", "item": x} for n, x in enumerate("pppqqr")).offset
    first = client.trending(2, category=["tea"], after=offset)
    rest = client.trending(2, category=["tea"], cursor=first.next)
    assert (items(first), items(rest), first.items[0].title) == (["p", "q"], ["r"], "p")
    assert items(client.recommend("drinker-0", category=["tea"], exclude=["r"])) == ["q"]
    assert items(client.recommend(history=["q"], candidates=["r", "q", "p"])) == ["p", "r"]


def test_a_second_merge_elsewhere_is_a_conflict(client):
    client.merge("guest", "ann")
    with pytest.raises(ConflictError):
        client.merge("guest", "bob")


def test_operations(client):
    assert client.is_live() is client.is_ready() is True
    assert client.snapshot()["offset"] == client.stats()["offset"]
    assert "driftrec_" in client.metrics()
    with pytest.raises(InputError, match="no user column"):
        client.replay(BytesIO(b"who,item\na,b\n"), "popular", weights={"view": 2})


def test_keys_come_from_the_environment(service, monkeypatch):
    monkeypatch.delenv("DRIFTREC_ADMIN_KEY", raising=False)
    monkeypatch.setenv("DRIFTREC_API_KEY", "app,older")
    with Client(service.url) as client:
        assert client.trending().source == "trending"
        with pytest.raises(DriftrecError, match="needs the admin key"):
            client.stats()
    with Client(service.url, "wrong") as client, pytest.raises(DriftrecError, match="_API_KEY"):
        client.trending()


def test_an_absent_service_is_named_without_its_password():
    with Client(f"http://me:secret@127.0.0.1:{free_port()}", retries=1) as client:
        assert not client.is_ready()
        with pytest.raises(UnavailableError, match=r"no answer from http://127\.0\.0\.1"):
            client.stats()


def test_settings_are_read_and_changed(client):
    assert client.put_settings(event_weights={"share": 2})["event_weights"]["share"] == 2
    assert [model.state for model in client.wait_for_builds()] == ["ready"]
    client.put_settings(event_weights=None)
    assert "share" not in client.settings()["event_weights"]
