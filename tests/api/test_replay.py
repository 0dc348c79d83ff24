import gzip
import json
import socket
from contextlib import ExitStack

import pytest

from driftrec.logfile import generate_log
from loadtest.live_ndcg import live_ndcg, replayed_ndcg
from loadtest.processes import wait_until

LOG = "user,item,type\n" + "".join(f"u{n % 20},i{n * n % 47},view\n" for n in range(300))


def test_a_client_that_asks_before_each_event_gets_the_ndcg_of_replay(start_service):
    service, events = start_service(), generate_log(1200, 60, 300).events()
    replayed = replayed_ndcg(service, events)
    assert service.get("/stats")["events"] == 0
    assert live_ndcg(service, events) == pytest.approx(replayed, abs=1e-12)


def test_progress_comes_before_the_report(service):
    response = service.http.post(
        "/replay?model=mf&k=5&weights=view=2&columns=user=user",
        content=gzip.compress(LOG.encode()),
        headers={"Accept": "application/x-ndjson"},
    )
    *progress, report = map(json.loads, response.text.splitlines())
    assert progress[-1] == {"progress": {"model": "mf", "done": 300, "total": 300}}
    assert (report["k"], report["weights"]["view"], report["weights"]["dislike"]) == (5, 2, -1)
    assert (report["log"]["events"], report["log"]["skipped"]) == (300, 0)


@pytest.mark.parametrize(
    ("query", "body", "status", "cause"),
    [
        pytest.param("model=magic", LOG, 422, "the models are", id="model"),
        pytest.param("k=0", LOG, 422, "k:", id="k"),
        pytest.param("weights=view=nan", LOG, 422, "view", id="weights"),
        pytest.param("file=other.csv", LOG, 422, "unknown option", id="option"),
        pytest.param("", "a,b\n1,2\n", 422, "user", id="columns"),
        pytest.param("", b"x" * 5_000_001, 413, "larger than", id="size"),
        pytest.param("", gzip.compress(bytes(6_000_000)), 413, "decompressed", id="bomb"),
    ],
)
def test_a_bad_replay_is_refused_with_its_cause(service, query, body, status, cause):
    response = service.http.post(f"/replay?{query}", content=body)
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]


def test_replays_are_limited_and_hanging_up_frees_the_place(service):
    def status():
        return service.http.post("/replay", content="").status_code

    log = "user,item\n" + "".join(f"{n % 999},{n % 9973}\n" for n in range(50_000))
    query = "&".join(["model=mf:negatives=1000"] * 30)  # far longer than the wait below
    head = f"POST /replay?{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(log)}\r\n"
    head += "Accept: application/x-ndjson\r\n"
    with ExitStack() as connections:
        for _ in range(2):
            connection = socket.create_connection(("127.0.0.1", service.http.base_url.port))
            connections.enter_context(connection).sendall(f"{head}\r\n{log}".encode())
            assert b"200 OK" in connection.recv(100)
        assert status() == 429
        assert service.items("/recommend/u1")
    wait_until(lambda: status() == 422)
