import json
import time
from urllib.parse import quote

import pytest

GOOD = '{"user": "innocent", "item": "i1"}'


def history(service, user):
    return service.get(f"/users/{quote(user, safe='')}")["events"]


def test_the_next_request_reflects_a_new_user_and_a_new_item(service):
    assert service.get("/recommend/newcomer")["source"] == "trending"
    assert service.http.get("/users/newcomer").status_code == 404
    answer = service.post("/events", {"user": "newcomer", "item": "novelty"})
    assert answer == {"accepted": 1, "duplicates": 0, "offset": service.get("/stats")["offset"]}
    assert service.get("/recommend/newcomer")["source"] == "model"
    assert "novelty" not in service.items("/recommend/newcomer", n=1000)
    assert "novelty" in service.items("/recommend/u1", n=1000)


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ('{\n "user": "shape",\n "item": 1\n}\n', 1),
        ('\ufeff [{"user": "shape", "item": 1}, {"user": "shape", "item": 2}]', 2),
        ('{"user": "shape", "item": 1}\r\n\r\n{"user": "shape", "item": 2}\r\n', 2),
        ("[]", 0),
    ],
)
def test_an_object_an_array_and_lines_are_all_read(service, body, count):
    assert service.call("POST", "/events", content=body.encode())["accepted"] == count


def test_other_spellings_and_every_field_are_stored(service):
    started = time.time()
    first = {"user_id": 2**64 - 1, "item_id": "007", "timestamp": 1767348000000, "rating": 4.5}
    second = {"user": str(2**64 - 1), "item": 7, "time": "2999-01-01", "type": "Cart", "x": [{}]}
    service.post("/events", [first, second])
    rated, carted = history(service, "18446744073709551615")
    assert rated == {"item": "007", "time": 1767348000, "rating": 4.5}
    assert (carted["item"], carted["type"]) == ("7", "cart")
    assert started <= carted["time"] <= time.time()
    assert service.get("/stats")["types"]["cart"] >= 1


@pytest.mark.parametrize(
    "name", ["a/b", "/", "https://x.test/p?q=1#f", "50%", "%2F", "東京", "a b+"]
)
def test_any_accepted_id_works_in_a_path(service, name):
    service.post("/events", {"user": name, "item": name})
    path = quote(name, safe="")
    assert service.get(f"/recommend/{path}")["user"] == name
    assert service.get(f"/similar/{path}")["source"] == "model"
    assert service.get(f"/items/{path}")["item"] == history(service, name)[0]["item"] == name


def test_a_retry_is_counted_and_not_learned(service):
    batch = [{"user": "retrier", "item": "i1", "id": name} for name in ("r1", "r2", "r1")]
    assert service.post("/events", batch)["duplicates"] == 1
    assert service.post("/events", batch)["accepted"] == 0
    assert len(history(service, "retrier")) == 2


def test_an_upload_resumes(service):
    batch = [{"user": "sender", "item": n} for n in range(3)]
    assert service.get("/uploads/abc") == {"rows": 0}
    service.post("/events", batch[:2], upload="abc", start=0)
    assert service.post("/events", batch, upload="abc", start=0)["accepted"] == 1
    assert service.get("/uploads/abc") == {"rows": 3}


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ('{"item": "i1"}', "user"),
        ('{"user": "u1", "item": null}', "item"),
        ('{"user": 1.5, "item": "i1"}', "user"),
        ('{"user": true, "item": "i1"}', "user"),
        ('{"user": "..", "item": "i1"}', "user"),
        (json.dumps({"user": "u1", "item": "x" * 1025}), "item"),
        ('{"user": "u1", "item": "i1", "time": "soon"}', "time"),
        ('{"user": "u1", "item": "i1", "value": 1e300}', "value"),
        ('{"user": "u1", "item": "i1", "type": "a\\nb"}', "type"),
        ('{"user": "u1", "item": "i1", "id": ""}', "id"),
    ],
)
@pytest.mark.parametrize("layout", ["[{},{}]", "{}\n{}"])
def test_a_bad_event_names_its_row_and_field_and_nothing_is_stored(service, layout, bad, field):
    response = service.http.post("/events", content=layout.format(GOOD, bad))
    error = response.json()["error"]
    assert (response.status_code, error["row"], error["field"]) == (422, 1, field)
    assert field in error["message"]
    assert service.http.get("/users/innocent").status_code == 404


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        pytest.param(b"", 422, "empty", id="empty"),
        pytest.param(b'{"user": "u1", ', 422, "not valid JSON", id="cut"),
        pytest.param(b'{"user": "u1", "item": "i1", "value": NaN}', 422, "NaN", id="nan"),
        pytest.param(b'{"user": "\xff", "item": "i1"}', 422, "UTF-8", id="bytes"),
        pytest.param(b'"hello"', 422, "object", id="text"),
        pytest.param(b'{"x":' + b"[" * 100_000, 422, "nested", id="deep"),
        pytest.param(GOOD.encode() * 10_001, 422, "10,000", id="many"),
        pytest.param(b"{}" * 1_000_001, 413, "1,000,000 values", id="crowded"),
        pytest.param(b" " * (33 << 20), 413, "larger than", id="huge"),
    ],
)
def test_a_bad_body_names_its_cause_and_changes_nothing(service, body, status, cause):
    offset = service.get("/stats")["offset"]
    response = service.http.post("/events", content=body)
    assert response.status_code == status
    assert cause.lower() in response.json()["error"]["message"].lower()
    assert service.get("/stats")["offset"] == offset
