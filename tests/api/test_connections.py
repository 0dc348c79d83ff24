"""What one client can hold of the service, and clients with habits of their own."""

import json
import resource
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from loadtest.processes import wait_until

GET = b"GET /trending?n=1 HTTP/1.1\r\nHost: localhost\r\n\r\n"


def connect(service):
    return socket.create_connection(service.address, timeout=60)


def read_all(connection):
    return connection.makefile("rb").read()


def resident_bytes(service):
    return int(Path(f"/proc/{service.process.pid}/statm").read_text().split()[1]) * 4096


@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize("framing", ["length", "chunks"])
def test_a_request_for_http_2_keeps_its_body(service, is_split, framing):
    body = b'{"user": "java", "item": "i1"}'
    head = b"POST /events HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade, HTTP2-Settings\r\n"
    head += b"Upgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
    if framing == "length":
        head += b"Content-Length: %d\r\n\r\n" % len(body)
    else:
        head, body = (
            head + b"Transfer-Encoding: chunked\r\n\r\n",
            b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body),
        )
    with connect(service) as connection:
        for _ in range(2):
            connection.sendall(head if is_split else head + body)
            service.get("/trending")
            connection.sendall(body * is_split)
            assert b'"accepted":1' in connection.recv(1000)


def test_pipelined_requests_are_all_answered_in_order(service):
    requests = [GET.replace(b"trending", b"recommend/p%d" % number) for number in range(1500)]
    with connect(service) as connection:
        connection.sendall(
            b"".join(requests) + GET.replace(b"\r\n\r", b"\r\nConnection: close\r\n\r")
        )
        bodies = [
            part.partition(b"\r\n\r\n")[2] for part in read_all(connection).split(b"HTTP/1.1 200")
        ]
    assert [json.loads(body)["user"] for body in bodies[1:-1]] == [f"p{n}" for n in range(1500)]


def test_a_client_that_sends_and_never_reads_holds_little(service):
    before = resident_bytes(service)
    with connect(service) as connection, suppress(TimeoutError):
        connection.settimeout(2)
        connection.sendall(GET.replace(b"n=1", b"n=100") * 400_000)
    assert resident_bytes(service) - before < 30 << 20
    assert "Traceback" not in service.output()


@pytest.mark.parametrize(
    "start", [GET[:-2] + b"X: ", b"GET /", GET[:-2] + b"Transfer-Encoding: chunked\r\n\r\n0\r\nX: "]
)
def test_endless_headers_are_cut_off(service, start):
    with connect(service) as connection, pytest.raises(ConnectionError):
        connection.sendall(start + b"a" * (64 << 20))


def test_large_headers_are_named_as_the_cause(service):
    assert service.http.get("/trending", headers={"X": "a" * 100_000}).status_code == 200
    with connect(service) as connection:
        connection.sendall((GET[:-2] + b"X: ").ljust(128 * 1024 + 1, b"a"))
        assert read_all(connection).startswith(b"HTTP/1.1 431")


def test_stalled_requests_time_out_and_free_their_places(bench):
    service = bench.service("--model", "popular")
    service.with_prelude(
        "import driftrec.api.protocol as p; p.STALL_SECONDS = 1; p.IDLE_SECONDS = 5"
    ).start()
    upload = b"POST /replay HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\nuser,item\n"
    with ExitStack() as stack:
        idle, *stalled = (stack.enter_context(connect(service)) for _ in range(4))
        for connection, start in zip(stalled, [upload, upload, GET[:20]], strict=True):
            connection.sendall(start)
        assert all(read_all(connection).startswith(b"HTTP/1.1 408") for connection in stalled)
        idle.sendall(GET)
        assert read_all(idle).startswith(b"HTTP/1.1 200")  # and is closed in the end
    replay = {"params": {"model": "popular"}, "content": "user,item\na,b\n"}
    wait_until(lambda: service.http.post("/replay", **replay).status_code == 200)


@pytest.mark.parametrize("hard_limit", [256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]])
def test_many_connections_leave_files_for_health_checks_and_snapshots(bench, hard_limit):
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (256, {hard_limit}))"
    service = bench.service("--model", "popular").with_prelude(limit).start()
    with ExitStack() as stack:
        for _ in range(400):
            connection = stack.enter_context(connect(service))
            connection.sendall(GET)
            assert connection.recv(12) == b"HTTP/1.1 200"
        wait_until(service.is_ready)
        assert service.post("/snapshot")["bytes"]
        is_all_kept = len(list(Path(f"/proc/{service.process.pid}/fd").iterdir())) > 400
        assert is_all_kept == (hard_limit > 256)


@pytest.mark.parametrize(
    "path", ["/recommend/a%2Fb?n=2", "/similar/%FF", "/trending?n=0", "/trending/", "/recommend/"]
)
def test_a_plain_get_is_answered_as_any_other(service, path):
    plain, other = (service.http.get(path, headers=x) for x in ({}, {"Content-Length": "0"}))
    assert (plain.status_code, plain.content) == (other.status_code, other.content)
    assert plain.headers.keys() == other.headers.keys()
