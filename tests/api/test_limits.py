import pytest


def test_the_number_of_types_is_limited_until_some_are_gone(start_service):
    service = start_service("--model", "popular")
    service.post("/events", [{"user": "a", "item": "x", "type": f"t{n}"} for n in range(1000)])
    new = [{"user": "b", "item": "x", "type": kind} for kind in ("t1", "another")]
    refusal = service.http.post("/events", json=new)
    assert (refusal.status_code, refusal.json()["error"]["field"]) == (422, "type")
    assert service.post("/events", new[:1])["accepted"] == 1
    service.call("DELETE", "/users/a")
    assert service.post("/events", new)["accepted"] == 2


def test_the_number_of_categories_is_limited(service):
    items = [{"item": f"c{n}", "categories": [f"{n}-{k}" for k in range(100)]} for n in range(1001)]
    refusal = service.http.put("/items", json=items)
    assert (refusal.status_code, refusal.json()["error"]["field"]) == (422, "categories")
    assert service.http.get("/items/c0").status_code == 404


@pytest.mark.parametrize(
    "body",
    [
        (b'{"user":1,"item":2,"a":' + b'{"a":' * 5000 + b"1" + b"}" * 5001),
        (b'{"user":1,"item":2,"a":' + b"[" * 5000 + b"]" * 5000 + b"}"),
    ],
    ids=["objects", "arrays"],
)
def test_a_replay_refuses_a_file_that_is_nested_too_deeply(service, body):
    answer = service.http.post("/replay", params={"model": "popular"}, content=body)
    assert (answer.status_code, "nested" in answer.text) == (422, True), answer.text
