from unittest.mock import ANY

import pytest

from driftrec.logfile import generate_log
from loadtest.workload import lists, wait_for_builds

LOG = generate_log(6000, 50, 100, every_item=True)


def put(service, name, spec):
    return service.http.put(f"/models/{name}", json={"spec": spec})


def test_a_model_is_added_compared_and_dropped(bench):
    service, alone = (bench.service("--model", spec).launch() for spec in ("mf", "amf"))
    for each in service, alone:
        each.wait_ready().post("/events", LOG.events(0, 5000))
    answer = put(service, "rival", "amf:factors=10").json()
    assert (answer["name"], answer["spec"], answer["state"]) == ("rival", "amf", "building")
    assert wait_for_builds(service)["rival"] == {
        **{"name": "rival", "spec": "amf", "state": "ready", "progress": 1, "serving": "amf"},
        **{"online_ndcg": None, "error": None},
    }
    for start in range(5000, 6000, 10):
        for each in service, alone:
            each.post("/events", LOG.events(start, start + 10))
    named = {"model": "rival", "recommendation": ANY}
    assert lists(service, 50, model="rival") == [x | named for x in lists(alone, 50)]
    assert service.get("/trending")["model"] == "default"
    ndcgs = [model["online_ndcg"] for model in service.get("/models")["models"]]
    assert 0 < min(ndcgs) < max(ndcgs) < 1
    assert f'online_ndcg{{model="rival"}} {ndcgs[1]}' in service.http.get("/metrics").text

    statuses = [service.http.delete(f"/models/{name}").status_code for name in ["rival"] * 2]
    assert [*statuses, service.http.delete("/models/default").status_code] == [200, 200, 409]
    assert service.http.get("/trending?model=rival").json()["error"]["field"] == "model"


@pytest.mark.parametrize(
    ("name", "spec", "cause"),
    [
        ("x", "magic", "the models are"),
        ("x", "ials", "fitted in batches"),
        ("x", "mf:factors=0", "factors=0"),
        ("a b", "mf", "a name is 1 to 64"),
        ("x" * 65, "mf", "a name is 1 to 64"),
    ],
)
def test_a_bad_model_is_refused_and_not_stored(service, name, spec, cause):
    response = put(service, name, spec)
    assert response.status_code == 422
    assert cause in response.json()["error"]["message"]
    assert [model["name"] for model in service.get("/models")["models"]] == ["default"]


def test_the_number_of_models_is_limited(start_service):
    service = start_service("--model", "popular")
    statuses = [put(service, f"m{number}", "popular").status_code for number in [*range(16), 0]]
    assert statuses == [*[200] * 15, 422, 200]


def test_weights_and_retention_change_while_serving(start_service):
    service = start_service("--model", "trending")
    shared = {"user": "a", "item": "x", "type": "forward"}
    service.post("/events", [shared, {"user": "b", "item": "y"}, {"user": "c", "item": "y"}])
    assert service.items("/trending") == ["y", "x"]
    answer = service.call("PUT", "/settings", json={"event_weights": {"Forward": 5}})
    assert (answer["event_weights"]["forward"], answer["event_weights"]["purchase"]) == (5, 3)
    wait_for_builds(service)
    assert service.items("/trending") == ["x", "y"]

    service.call("PUT", "/settings", json={"max_users": 2})
    assert service.restart().get("/stats")["users"] == 2
    settings = service.get("/settings")
    assert (settings["max_users"], settings["event_weights"]["forward"]) == (2, 5)
    cleared = service.call("PUT", "/settings", json={"max_users": 0, "event_weights": None})
    assert (cleared["max_users"], "forward" in cleared["event_weights"]) == (None, False)
    for bad in {"max_users": -1}, {"event_weights": {"view": 101}}, {"weights": {}}:
        assert service.http.put("/settings", json=bad).status_code == 422


def test_late_history_starts_a_build(bench):
    late, in_order = bench.services(2, "--model", "mf")
    late.post("/events", LOG.events(5000))
    late.post("/events", LOG.events(0, 5000))
    in_order.post("/events", LOG.events())
    for _ in range(2):
        wait_for_builds(late)
        assert [x["items"] for x in lists(late, 50)] == [x["items"] for x in lists(in_order, 50)]
        late.restart()


def test_a_new_rating_scale_gives_stored_ratings_their_meaning(start_service):
    service = start_service("--model", "trending")
    rated = [{"user": user, "item": "x", "rating": 3} for user in "abc"]
    service.post("/events", [*rated, {"user": "d", "item": "y"}])
    assert service.items("/trending") == ["x", "y"]
    assert service.http.put("/settings", json={"rating_scale": [10, 1]}).status_code == 422
    assert service.call("PUT", "/settings", json={"rating_scale": [1, 10]})["rating_scale"] == [
        1,
        10,
    ]
    wait_for_builds(service)
    assert service.items("/trending") == ["y"]
    assert service.restart().get("/stats")["rating_scale"] == [1, 10]
