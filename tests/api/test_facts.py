import time

import pytest

from loadtest.workload import export


def test_only_the_given_fields_of_an_item_change(service):
    teapot = {"item": "teapot", "title": "<b>Teapot</b>", "categories": ["pots"]}
    service.call("PUT", "/items", json=[teapot | {"expires": "2999-01-01"}])
    service.call("PUT", "/items", json=[{"item": "teapot", "expires": None}])
    assert service.get("/items/teapot") == teapot | {"hidden": False, "expires": None, "events": 0}
    assert service.get("/trending", category="pots")["items"][0]["title"] == teapot["title"]


@pytest.mark.parametrize(
    "bad", [{"hiden": True}, {"title": "x" * 5000}, {"categories": "pots"}, {"expires": "soon"}]
)
def test_a_bad_item_is_named_and_nothing_changes(service, bad):
    response = service.http.put("/items", json=[{"item": "bystander"}, {"item": "i1", **bad}])
    error = response.json()["error"]
    assert (response.status_code, error["row"], error["field"]) == (422, 1, *bad)
    assert service.http.get("/items/bystander").status_code == 404


def test_a_merge_moves_history_and_late_events_and_is_made_once(service):
    service.post("/events", {"user": "guest", "item": "i1"})
    for _ in range(2):
        service.post("/merge", {"from": "guest", "into": "member"})
    service.post("/events", {"user": "guest", "item": "i2"})
    member = service.get("/users/member")
    assert (member["aliases"], len(member["events"])) == (["guest"], 2)
    assert service.http.post("/merge", json={"from": "guest", "into": "u1"}).status_code == 409
    assert {"kind": "merge", "from": "guest", "into": "member"} in export(service)


def test_erasure_is_harmless_to_repeat_and_promises_a_purge_within_a_day(service):
    service.post("/events", {"user": "leaver", "item": "i1"})
    for _ in range(2):
        assert 0 < service.call("DELETE", "/users/leaver")["purged_by"] - time.time() < 86_400
    assert service.http.get("/users/leaver").json()["error"]["code"] == "not_found"


@pytest.mark.parametrize("path", ["/users/u1%0A", "/users/u1%FF", "/users/"])
def test_a_mangled_path_erases_nobody(service, path):
    assert service.http.delete(path).is_client_error
    assert service.get("/users/u1")["events"]
