"""Several processes on one Redis."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from loadtest import replicas
from loadtest.processes import wait_until
from tests.runtime.helpers import MODEL, events, on, refusal_to_start

pytestmark = pytest.mark.usefixtures("needs_redis")


def test_three_replicas_agree_after_a_sentinel_failover_under_load(bench):
    report = replicas.through_failovers(bench, requests=60, failovers=1, flags=MODEL, users=30)
    assert "all three agree" in report


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_after_and_paging_work_across_replicas_over_tls(bench, tmp_path):
    server, url = replicas.tls_url(bench, tmp_path)
    pair = bench.services(2, *MODEL, "--redis-url", url, "--redis-prefix", "shop")
    pair[0].post("/events", [{"user": n % 9, "item": n} for n in range(90)])
    listed, page = [], {}
    for turn in range(5):
        writer, reader = pair[turn % 2], pair[1 - turn % 2]
        offset = writer.post("/events", events(turn * 20, 20))["offset"]
        cursor = {"cursor": page["next"]} if page else {}
        page = reader.get("/recommend/1", after=offset, **cursor)
        assert reader.get("/stats")["offset"] == offset
        listed += [entry["item"] for entry in page["items"]]
    assert len(set(listed)) == 50
    assert list(server.client.info("keyspace")) == ["db3"]

    refused = bench.service("--redis-url", url.replace("word@", "wrong@"))
    seen = refusal_to_start(refused) + pair[0].output() + pair[0].http.get("/stats").text
    assert "refused the login" in seen
    assert "p@ss" not in seen
    assert "p%40ss" not in seen


def test_workers_read_their_own_writes_while_busy_and_end_with_their_parent(bench, redis_server):
    service = bench.service(*on(redis_server), "--workers", 2).start()
    wait_until(lambda: service.output().count("ready on") == 2)
    fresh_connection = {"Connection": "close"}

    def write_then_read(number):
        bulk = events(number * 300, 300)
        batch = [*bulk, {"user": f"new-{number}", "item": "i1"}]
        service.call("POST", "/events", json=batch, headers=fresh_connection)
        return service.call("GET", f"/recommend/new-{number}", headers=fresh_connection)["source"]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_then_read, range(100))) == {"model"}
    counted = 'driftrec_requests_total{route="recommend",status="2xx"} 100.0'
    wait_until(lambda: counted in service.http.get("/metrics").text)

    def port_is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", service.http.base_url.port)) != 0

    service.process.kill()
    service.process.wait()
    wait_until(port_is_closed)


def test_three_replicas_agree_on_a_cluster_that_fails_over_and_moves_the_log(bench, needs_redis):
    assert "all three agree" in replicas.on_a_cluster(bench, 40, 1, flags=MODEL, users=30)
