import json
import re

from prometheus_client.parser import text_string_to_metric_families

from driftrec.logfile import generate_log
from loadtest.fuzz import fuzz
from loadtest.workload import Writers


def samples(service):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_count_requests_under_labels_that_no_caller_chooses(service):
    service.get("/recommend/first")  # a model gets its labels with its first list
    before = samples(service)
    for path in "/recommend/someone", "/recommend/u1?n=0", "/made-up/path":
        service.http.get(path)
    after = samples(service)
    assert after.keys() == before.keys()
    for key in ("recommend", "2xx"), ("recommend", "4xx"), ("other", "4xx"):
        assert after["driftrec_requests_total", *key] == before["driftrec_requests_total", *key] + 1
    assert after["driftrec_events",] == service.get("/stats")["events"]


def test_stats_hold_what_a_dashboard_shows(service):
    service.get("/recommend/u1")
    saved = service.post("/snapshot")
    stats = service.get("/stats")
    assert (stats["snapshot_offset"], stats["snapshot_bytes"]) == (saved["offset"], saved["bytes"])
    assert (stats["lag_entries"], stats["store_error"]) == (0, None)
    latency = stats["latency_ms"]["recommend"]
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"]
    assert stats["requests_per_second"] > 0


def test_health_answers_head_too(service):
    assert all(service.http.head(f"/health/{check}").is_success for check in ("live", "ready"))


def test_a_browser_checks_the_dashboard_for_a_newer_one(service):
    for path in "/", "/static/index.html":
        assert service.http.get(path).headers["cache-control"] == "no-cache"


def test_logs_are_json_lines(service):
    lines = [json.loads(line) for line in service.output().splitlines()]
    assert any(line["message"].startswith(f"ready on {service.url}") for line in lines)


def test_the_docs_load_nothing_from_other_hosts(service):
    page = service.http.get("/docs").text
    assert not re.search(r"https?://|=\"//", page)
    for path in re.findall(r'(?:src|href)="([^"]+)"', page):
        assert service.http.get(path).status_code == 200


def test_schemathesis_finds_no_server_error(start_service):
    service = start_service("--model", "mf")
    quick = ["--max-examples", "8", "--phases", "examples,fuzzing", "--exclude-path", "/replay"]
    result = fuzz(service, *quick)
    assert result.returncode == 0, result.stdout + result.stderr


def test_nothing_compiles_once_it_is_ready(start_service):
    service = start_service(env={"NUMBA_DEBUG_CACHE": 1, "PYTHONUNBUFFERED": 1})
    for seed in range(2):  # from nothing, and then from a snapshot
        service.post("/events", generate_log(3000, 50, 100, typed=True, rated=True).events())
        with Writers([service], count=1, seed=seed) as writers:
            writers.wait_for(60)
        service.call("PUT", "/items", json=[{"item": "new", "categories": ["c"]}])
        for path in "/recommend/u1", "/recommend/stranger", "/similar/i1", "/trending":
            page = service.get(path, explain=True, explore=0.5, seen_types="view", exclude="i2")
            service.get(path, cursor=page["next"], category="c")
        service.post("/recommend", {"history": ["i1"], "candidates": ["i2", "x"], "explain": True})
        for user in range(40):  # enough for the facts to be compacted
            service.call("DELETE", f"/users/u{user}")
        assert service.get("/stats")
        assert service.stop() == 0
        starting, _, serving = service.output().rpartition("ready on")
        assert "[cache]" in starting
        assert "[cache]" not in serving
        if not seed:
            service.start()
