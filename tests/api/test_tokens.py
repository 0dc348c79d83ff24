import base64
import itertools
import json
import re
import time

import jwt
import pytest

SECRET, SITE = "s" * 32, "https://shop.test"
OPEN = {("post", x) for x in ("/events", "/recommend", "/recommend/batch")}
OPEN |= {("get", x) for x in ("/recommend/{user}", "/similar/{item}", "/trending")}
NUMBERS = itertools.count()
UNSIGNED = base64.urlsafe_b64encode(b'{"alg": "none"}').decode()


@pytest.fixture(scope="module")
def service(module_bench):
    env = {"DRIFTREC_API_KEY": "api", "DRIFTREC_ADMIN_KEY": "admin", "DRIFTREC_CORS_ORIGINS": SITE}
    service = module_bench.service(
        "--model", "mf", env=env | {"DRIFTREC_TOKEN_SECRET": f"{SECRET}2,{SECRET}"}
    )
    service.http.headers["Authorization"] = "Bearer admin"
    service.start().post("/events", {"user": "victim", "item": "secret"})
    return service


@pytest.fixture
def user():
    return f"holder-{next(NUMBERS)}"


def signed(user, seconds=60, secret=SECRET):
    key = jwt.Key.load(secret, "HS256")
    return jwt.encode({"sub": user, "exp": int(time.time()) + seconds}, key)


def call(service, token, method, path, body=None):
    return service.http.request(
        method, path, json=body, headers={"Authorization": f"Bearer {token}"}
    )


def test_a_good_an_expired_and_an_altered_token_on_every_route(service, user):
    good = call(service, "api", "POST", "/tokens", {"user": user}).json()["token"]
    head, _, signature = good.split(".")
    claims = base64.urlsafe_b64encode(json.dumps({"sub": "victim", "exp": 4e9}).encode())
    bad = [
        signed(user, -1),
        f"{head}.{claims.decode().rstrip('=')}.{signature}",
        signed(user, secret="x" * 32),
        ".".join([UNSIGNED, good.split(".")[1], ""]),
        jwt.encode({"sub": user}, jwt.Key.load(SECRET, "HS256")),
    ]
    for template, methods in service.get("/openapi.json")["paths"].items():
        path = re.sub(r"{.*}", user, template)
        for method in methods if not template.startswith("/health") else ():
            status = call(service, good, method, path).status_code
            assert status in ((200, 422) if (method, template) in OPEN else (403,)), (method, path)
            assert {call(service, x, method, path).status_code for x in bad} == {401}, (
                method,
                path,
            )


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/recommend/victim", None),
        ("GET", "/similar/tea?user=victim", None),
        ("POST", "/recommend", {"user": "victim"}),
        ("POST", "/recommend/batch", {"requests": [{}, {"user": "victim"}]}),
        ("POST", "/events", [{"item": "tea"}, {"user": "victim", "item": "tea"}]),
        ("POST", "/events", {"customerId": "victim", "item": "tea"}),
        ("POST", "/events", {"item": "tea", "anonymousId": "victim"}),
        ("POST", "/events", {"item": "tea", "time": 1}),
        ("POST", "/events", {"item": "tea", "when": "2020-01-31"}),
        ("POST", "/events", {"type": "purchase", "products": [{"sku": "tea", "revenue": 9}]}),
        ("POST", "/events", {"item": "tea", "type": "refund"}),
        ("POST", "/events", {"item": "tea", "type": "made up"}),
        ("POST", "/events?upload=abc&start=99", {"item": "tea"}),
        ("POST", "/merge", {"from": "victim", "into": "holder-1"}),
    ],
)
def test_a_token_reaches_no_other_user_and_sets_no_time_or_money(service, user, method, path, body):
    events = service.get("/stats")["events"]
    assert call(service, signed(user), method, path, body).status_code == 403
    assert service.get("/stats")["events"] == events


def test_a_tokens_own_events_and_ids(service, user):
    event = {"item": "tea", "type": "Order Completed", "price": 9, "id": f"order-{user}"}
    beacon = service.http.post(
        f"/events?token={signed(user)}", json=event, headers={"Authorization": ""}
    )
    assert beacon.json()["accepted"] == 1
    assert call(service, signed(user), "POST", "/events", event).json()["duplicates"] == 1
    assert service.post("/events", event | {"user": "victim"})["accepted"] == 1
    [stored] = service.get(f"/users/{user}")["events"]
    assert (stored["type"], "amount" in stored) == ("purchase", False)
    as_key = service.http.post("/events?token=api", json=event, headers={"Authorization": ""})
    assert as_key.status_code == 401


def test_a_guests_token_ends_at_login(service, user):
    service.post("/merge", {"from": user, "into": "victim"})
    assert call(service, signed(user), "GET", f"/recommend/{user}").status_code == 403
    assert call(service, signed(user), "POST", "/events", {"item": "tea"}).status_code == 403


def test_a_token_has_a_rate_limit_that_spares_other_users(service, user):
    statuses = (
        call(service, signed(user), "GET", "/trending?n=1000").status_code for _ in range(200)
    )
    assert 429 in statuses
    assert call(service, signed(f"{user}-other"), "GET", "/trending").status_code == 200


def test_only_listed_sites_may_call(service):
    def allowed(origin):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        answer = service.http.options("/events", headers=asking)
        return answer.headers.get("access-control-allow-origin")

    assert (allowed(SITE), allowed("https://other.test")) == (SITE, None)


def test_with_no_keys_a_listed_site_still_needs_a_token_which_outlives_a_restart(start_service):
    service = start_service("--model", "mf", env={"DRIFTREC_CORS_ORIGINS": SITE})
    token = service.post("/tokens", {"user": "ann"})["token"]
    assert token not in service.http.get("/export").text
    service.restart().http.headers["Origin"] = SITE
    assert service.http.get("/trending").status_code == 403
    statuses = [
        call(service, token, "GET", path).status_code for path in ("/recommend/ann", "/stats")
    ]
    assert statuses == [200, 403]
