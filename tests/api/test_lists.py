import pytest


def test_an_answer_has_the_documented_shape(service):
    answer = service.get("/recommend/u1", n=3)
    assert (answer["user"], answer["source"], len(answer["items"])) == ("u1", "model", 3)
    assert all(entry.keys() == {"item", "score"} for entry in answer["items"])
    assert service.post("/recommend", {"user": "u1", "n": 3}) == answer


def test_strangers_and_unknown_items_get_trending(service):
    trending = service.items("/trending")
    assert service.items("/recommend/nobody") == service.items("/similar/nothing") == trending


def test_reasons_name_the_history(service):
    own = {event["item"] for event in service.get("/users/u1")["events"]}
    for entry in service.get("/recommend/u1", explain=True)["items"]:
        assert set(entry["reason"].get("items", ())) <= own
    assert service.get("/trending", explain=True)["items"][0]["reason"] == {"kind": "trending"}


def test_a_guest_history_is_personal_and_not_stored(service):
    offset = service.get("/stats")["offset"]
    answer = service.post("/recommend", {"history": ["i1", "unheard-of", 5]})
    assert answer["source"] == "model"
    assert service.get("/stats")["offset"] == offset


def test_candidates_are_ranked_with_the_unknown_last(service):
    body = {"user": "u1", "candidates": ["unheard-of", "i2", "i3"], "include_seen": True}
    assert service.post("/recommend", body)["items"][2]["item"] == "unheard-of"
    assert service.post("/recommend", {"user": "u1", "candidates": []})["items"] == []


def test_a_share_of_slots_explores(service):
    service.call("PUT", "/items", json=[{"item": f"unseen-{n}"} for n in range(5)])
    entries = service.get("/recommend/u1", explore=0.2, explain=True)["items"]
    assert [entry["reason"]["kind"] for entry in entries].count("new") == 2


def test_an_offset_that_is_not_learned_is_a_503(service):
    assert service.items("/trending", after=service.get("/stats")["offset"])
    response = service.http.get("/trending", params={"after": "999999-1"})
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")


@pytest.mark.parametrize(
    "query",
    [
        "n=0",
        "n=1001",
        "n=ten",
        "n=1&n=2",
        "explain=maybe",
        "explore=nan",
        "after=x",
        "cursor=!",
        "k=3",
    ],
)
def test_a_bad_option_is_named(service, query):
    response = service.http.get(f"/recommend/u1?{query}")
    assert (response.status_code, response.json()["error"]["field"]) == (422, query.split("=")[0])


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/recommend", {"user": "u1", "limit": 3}, "limit"),
        ("/recommend", {"history": ["i1"] * 10_001}, "history"),
        ("/recommend?n=3", {"user": "u1"}, "n"),
    ],
)
def test_a_bad_option_in_a_post_is_named(service, path, body, field):
    response = service.http.post(path, json=body)
    assert (response.status_code, response.json()["error"]["field"]) == (422, field)


def test_similar_takes_a_kind_and_a_user(service):
    seen = {event["item"] for event in service.get("/users/u1")["events"]}
    for kind in "alike", "together":
        everything = service.items("/similar/i1", n=100, kind=kind)
        unseen = [item for item in everything if item not in seen]
        assert service.items("/similar/i1", kind=kind, user="u1") == unseen[:10] != everything[:10]
    assert service.http.get("/similar/i1?kind=other").json()["error"]["field"] == "kind"
    assert service.http.get("/trending?kind=alike").status_code == 422
