import re

import pytest

from tests.runtime.helpers import refusal_to_start

API_ROUTES = {"/events", "/uploads/x", "/recommend", "/recommend/x", "/similar/x", "/trending"}
API_ROUTES |= {"/merge", "/settings", "/recommend/batch", "/tokens"}


def test_each_route_needs_its_key(start_service):
    keys = {"DRIFTREC_API_KEY": "old-secret,new-secret", "DRIFTREC_ADMIN_KEY": "admin-secret"}
    service = start_service("--model", "mf", env=keys)

    def status(method, path, key):
        headers = {"Host": "shop.test"} | ({"Authorization": f"Bearer {key}"} if key else {})
        code = service.http.request(method, path, headers=headers).status_code
        return code if code in (401, 403) else "in"

    for template, methods in service.get("/openapi.json")["paths"].items():
        path = re.sub(r"{.*}", "x", template)
        for method in methods:
            is_api = path in API_ROUTES and method != "put"
            expected = [401, 401, *["in" if is_api else 403] * 2, "in"]
            expected = ["in"] * 5 if path.startswith("/health") else expected
            tried = [None, "wrong", "old-secret", "new-secret", "admin-secret"]
            assert [status(method, path, key) for key in tried] == expected, (method, path)
    assert [status("GET", path, None) for path in ("/", "/docs")] == ["in", "in"]
    stats = service.http.get("/stats", headers={"Authorization": "bearer admin-secret"})
    assert stats.status_code == 200
    assert "secret" not in stats.text + service.output()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "rebound.test"}, 403),
        ({"Host": "localhost.rebound.test:8000"}, 403),
        ({"Origin": "https://elsewhere.test"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
@pytest.mark.parametrize("path", ["/trending", "/stats"])
def test_with_no_keys_a_foreign_host_or_origin_is_refused(service, path, headers, status):
    assert service.http.get(path, headers=headers).status_code == status


def test_no_auth_takes_any_host_but_no_foreign_page(start_service):
    service = start_service("--model", "mf", "--no-auth")
    assert service.http.get("/stats", headers={"Host": "driftrec:8000"}).status_code == 200
    assert service.http.get("/stats", headers={"Origin": "https://x.test"}).status_code == 403


def test_allowed_hosts_narrow_no_auth(start_service):
    service = start_service("--model", "mf", "--no-auth", env={"DRIFTREC_ALLOWED_HOSTS": "Recs,b"})
    hosts = ["recs:8000", "localhost:8080", "rebound.test:8000"]
    statuses = [service.http.get("/stats", headers={"Host": host}).status_code for host in hosts]
    assert statuses == [200, 200, 403]


def test_a_port_in_use_is_one_clear_line(bench, service):
    assert "cannot listen" in refusal_to_start(bench.service("--port", service.http.base_url.port))
