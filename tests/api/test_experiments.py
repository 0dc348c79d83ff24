import json
from random import Random

import pytest

from driftrec.cli import run
from driftrec.client import Client
from driftrec.errors import ConflictError, InputError
from driftrec.logfile import generate_log
from loadtest.processes import wait_until
from loadtest.workload import export, wait_for_builds
from tests.reference.earnings import recount, reported


def visit(services, draw, user):
    listing = draw.choice(services).get(f"/recommend/{user}", placement="home")
    event = {"user": user, "item": listing["items"][0]["item"]}
    sent = [
        event | {"type": "click", "recommendation": listing["recommendation"]},
        event | {"type": "purchase", "amount": 20},
        event | {"type": "refund", "amount": 5},
    ][: draw.choice([0, 0, 1, 2, 3])]
    for _ in range(2):  # a retry
        draw.choice(services).post(
            "/events", [x | {"id": f"{user}-{n}"} for n, x in enumerate(sent)]
        )
    return listing["model"], len(sent)


def test_three_replicas_agree_with_a_recount_after_a_kill_and_a_restore(bench, redis_url, tmp_path):
    services, draw = bench.services(3, "--model", "mf", "--redis-url", redis_url), Random(0)
    first = services[0]
    first.post("/events", generate_log(2000, 30, 60).events())
    first.call("PUT", "/models/best", json={"spec": "trending"})
    for service in services:
        wait_until(lambda service=service: "best" in wait_for_builds(service))
    first.call(
        "PUT", "/experiments/x", json={"arms": {"best": 1, "default": 1}, "placement": "home"}
    )
    for service in services:
        wait_until(lambda service=service: service.get("/experiments")["experiments"])
    visits = {f"u{n}": visit(services, draw, f"u{n}") for n in range(120)}
    for service in services:
        service.get("/experiments/x")  # which logs its last exposures
    for service in services:
        service.kill()
    for service in services:
        service.launch()

    for service in services:
        service.wait_ready()
        events = [row for row in export(service) if "kind" not in row]
        earnings = service.get("/stats")["earnings"]
        assert reported(earnings) == recount(events)
        assert sum(row["lists"] for row in earnings["totals"]) == 120
        assert sum(row["revenue"] for row in earnings["totals"]) == sum(
            {2: 20, 3: 15}.get(sent, 0) for _, sent in visits.values()
        )
        for arm in service.get("/experiments/x")["arms"]:
            own = [sent for model, sent in visits.values() if model == arm["model"]]
            assert arm["users"] == len(own)
            assert arm["click_rate"] == pytest.approx(sum(sent > 0 for sent in own) / len(own))
            assert arm["conversion_rate"] == pytest.approx(sum(sent > 1 for sent in own) / len(own))
    rows = map(json.loads, first.http.get("/experiments/x/users").text.splitlines())
    assert {x["user"]: (x["model"], x["clicked"]) for x in rows} == {
        user: (model, sent > 0) for user, (model, sent) in visits.items()
    }
    assert 'driftrec_revenue{model="best",placement="home"}' in first.http.get("/metrics").text

    first.post("/events", {"user": "u1", "items": ["i1", "i2"], "type": "impression"})
    restored = bench.service("--model", "mf").start()
    assert run(["export", str(tmp_path / "all"), "--url", first.url]) == 0
    for _ in range(2):
        assert run(["send", str(tmp_path / "all"), "--url", restored.url]) == 0
        for path in "/experiments/x", "/users/u1":
            assert restored.get(path) == first.get(path)
        assert restored.get("/stats")["earnings"] == first.get("/stats")["earnings"]
    assert restored.get("/recommend/u99", placement="home")["model"] == visits["u99"][0]


def test_an_experiments_life(start_service):
    service = start_service("--model", "mf")
    with Client(service.url) as client:
        client.put_model("best", "trending")
        client.wait_for_builds()
        offset, arms = client.stats()["offset"], {"best": 1, "default": 1}
        listing = client.recommend("ann", placement="home")
        assert client.stats()["offset"] == offset
        assert client.stats()["earnings"]["totals"][0]["lists"] == 1
        with pytest.raises(InputError, match="recommendation"):
            client.send(
                {"user": "ann", "item": "tea", "recommendation": listing.recommendation[:9]}
            )
        with pytest.raises(InputError, match="no model is named 'absent'"):
            client.put_experiment("x", {"absent": 1, "default": 1})
        assert client.put_experiment("x", arms) == client.put_experiment("x", arms)
        for change in lambda: client.delete_model("best"), lambda: client.put_experiment("y", arms):
            with pytest.raises(ConflictError, match="x is running"):
                change()
        client.recommend_batch([{"user": "ann"}, {"user": "bob"}, {}])
        client.end_experiment("x")
        client.recommend("cy")
        assert sorted(row["user"] for row in client.experiment_users("x")) == ["ann", "bob"]
        assert "no clear difference" in client.experiment("x").summary
        with pytest.raises(ConflictError, match="a new name"):
            client.put_experiment("x", arms)
        client.end_experiment("x", forget=True)
        assert client.experiments() == []
