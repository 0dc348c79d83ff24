"""Sending what the service already holds, and restoring exports."""

import json
from pathlib import Path

import pytest

from loadtest.workload import export, wait_for_builds

T = 1_700_000_000


def write(name, header, *rows):
    Path(name).write_text("".join(f"{row}\n" for row in (header, *rows)))
    return name


def stored_bytes(service):
    return b"".join(path.read_bytes() for path in service.data_dir.iterdir())


@pytest.fixture
def service(start_service):
    return start_service("--model", "popular")


def test_nightly_files_overlap_each_other_and_live_events(driftrec, service, monkeypatch):
    monkeypatch.setattr("driftrec.client.client._EVENTS_A_BATCH", 2)
    service.post(
        "/events", [{"user": "a", "item": "x", "time": T}, {"user": "b", "item": "y", "id": 7}]
    )
    first = write("1.csv", "user,item,time", *[f"a,x,{T}"] * 3, f"c,z,{T + 1}")
    second = write(
        "2.csv", "id,user,item,time", f"6,c,z,{T + 1}000", f"7,b,y,{T + 2}", f"8,b,y,{T + 2}"
    )
    assert (
        driftrec("send", first, "--url", service.url).out
        == "Sent 3 events. The service already had 1.\n"
    )
    assert (
        driftrec("send", second, "--url", service.url).out
        == "Sent 1 event. The service already had 2.\n"
    )
    assert service.get("/stats")["events"] == 6


def test_a_column_of_ids_that_orders_share_is_not_taken_for_events_own(driftrec, service):
    log = write("1.csv", "id,user,item,time", f"1,a,x,{T}", f"1,a,x,{T}", f"1,a,y,{T}")
    assert driftrec("send", log, "--url", service.url).out == "Sent 3 events.\n"


@pytest.mark.parametrize(
    "limit", [{"max_users": 2}, {"idle_seconds": 1e5}, {"max_age_seconds": 1e5}]
)
def test_send_says_what_retention_dropped(driftrec, service, limit):
    service.call("PUT", "/settings", json=limit)
    service.post("/events", [{"user": user, "item": "x"} for user in "ab"])
    log = write("1.csv", "user,item,time", *(f"u{n},x,{T + n}" for n in range(5)))
    sent = driftrec("send", log, "--url", service.url).out
    assert sent == "Sent 5 events. Retention has dropped 5 events.\n"


@pytest.fixture
def backup(driftrec, service):
    settings = {"event_weights": {"wink": 4}, "rating_scale": [1, 10], "max_users": 500}
    service.call("PUT", "/settings", json=settings)
    service.call("PUT", "/models/second", json={"spec": "trending"})
    service.call(
        "PUT", "/items", json=[{"item": "x", "expires": "9999-12-31"}, {"item": "doomed-item"}]
    )
    rows = [("a", "x"), ("a", "x"), ("doomed-guest", "y"), ("b", "doomed-item"), ("early", "x")]
    events = [
        {"user": u, "item": i, "time": T, "id": f"e{n}", "rating": 9}
        for n, (u, i) in enumerate(rows)
    ]
    service.post("/events", events)
    service.post("/merge", {"from": "doomed-guest", "into": "doomed-user"})
    service.call("DELETE", "/users/early")
    driftrec("export", "backup.jsonl", "--url", service.url)
    return "backup.jsonl"


def test_an_export_is_a_whole_backup(driftrec, service, backup, start_service):
    fresh = start_service("--model", "trending")
    driftrec("send", backup, "--url", fresh.url)
    assert export(fresh) == export(service)
    assert fresh.get("/settings") | {"offset": 0} == service.get("/settings") | {"offset": 0}
    specs = {name: model["spec"] for name, model in wait_for_builds(fresh).items()}
    assert specs == {"default": "popular", "second": "trending"}
    assert "x" in fresh.items("/trending")
    retries = [{"user": "a", "item": "x", "id": "e0"}, {"user": "early", "item": "x", "time": T}]
    assert fresh.post("/events", retries)["duplicates"] == 2
    again = write("again.csv", "id,user,item,time", f"e0,a,x,{T + 5}")
    assert driftrec("send", again, "--url", fresh.url).out.startswith("Sent 0 events")


def test_a_backup_over_its_own_service_doubles_undoes_and_revives_nothing(
    driftrec, service, backup
):
    service.call("PUT", "/items", json=[{"item": "x", "hidden": True}])
    service.call("PUT", "/settings", json={"max_users": None})
    for path in "/users/doomed-user", "/items/doomed-item":
        service.call("DELETE", path)
    for _ in range(3):
        service.post("/snapshot")
    before = export(service)
    assert b"doomed" not in stored_bytes(service)

    assert "keeps its own settings" in driftrec("send", backup, "--url", service.url).err
    service.post("/merge", {"from": "doomed-guest", "into": "doomed-user"})
    service.post("/events", {"user": "doomed-guest", "item": "y", "id": "e2"})
    assert (export(service), service.get("/settings")["max_users"]) == (before, None)
    assert b"doomed" not in stored_bytes(service)

    service.post("/events", {"user": "new-guest", "item": "y"})  # they may come back
    service.post("/merge", {"from": "new-guest", "into": "doomed-user"})
    assert len(service.get("/users/doomed-user")["events"]) == 1


def test_an_export_that_is_not_whole_is_refused_before_anything_is_sent(
    driftrec, backup, start_service
):
    fresh, lines = start_service("--model", "popular"), Path(backup).read_text().splitlines(True)
    offset = fresh.get("/stats")["offset"]
    for text in (
        lines[:1],
        lines[:4],
        lines[:-1],
        [*lines[:4], lines[4][:20]],
        lines[:3] + lines[4:],
    ):
        Path("cut.jsonl").write_text("".join(text))
        error = driftrec("send", "cut.jsonl", "--url", fresh.url, status=1).err
        assert "cut short" in error or f"of its {json.loads(lines[-1])['rows']} rows" in error
    assert fresh.get("/stats")["offset"] == offset
