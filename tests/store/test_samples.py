"""Every format that was ever released opens, whole."""

import json
import shutil

import pytest

from driftrec import Recommender
from driftrec.cli import run
from driftrec.schema.exports import FORMAT as EXPORT_FORMAT
from loadtest.workload import export, facts_among, wait_for_builds
from tests.store.sampling import CURRENT, FOLDER, load_redis, shop_facts


def test_the_current_format_has_a_sample():
    assert CURRENT.is_dir()


@pytest.mark.parametrize("kind", ["embedded", "redis"])
@pytest.mark.parametrize("sample", sorted(FOLDER.glob("store-*")), ids=lambda path: path.name)
def test_a_sample_opens_with_all_that_it_held(request, bench, sample, kind):
    service = bench.service()
    if kind == "redis":
        redis = request.getfixturevalue("redis_server")
        load_redis(redis.client, (sample / "redis.msgpack").read_bytes())
        service.env["DRIFTREC_REDIS_URL"] = redis.url
    else:
        shutil.copytree(sample / "embedded", service.data_dir)

    facts = list(map(json.loads, (sample / "facts.jsonl").read_bytes().splitlines()))
    assert export(service.start()) == facts
    models = wait_for_builds(service)
    assert list(models) == (
        ["default"] if "facts-1" in sample.name else ["default", "second", "pending"]
    )
    for name in models:
        assert service.output().count(f"model {name}: built") <= 1
        assert "007" in service.items("/trending", model=name)
    assert "damaged" not in service.output()
    assert service.get("/stats")["event_weights"]["share"] == 4
    assert set(service.items("/recommend/guest-log")) == {"new-snapshot", "new-log"}
    for part in "snapshot", "log":
        assert service.get(f"/uploads/{part}") == {"rows": 4}
        retries = [{"user": "x", "item": "y", "id": part}, {"user": f"gone-{part}", "item": "y"}]
        assert (
            service.post("/events", [{"time": 102, **event} for event in retries])["accepted"] == 0
        )


@pytest.mark.parametrize("kind", ["embedded", "redis"])
@pytest.mark.parametrize("shop", sorted(FOLDER.glob("*/shop")), ids=lambda path: path.parent.name)
def test_a_shop_with_parked_users_opens(request, bench, shop, kind):
    service = bench.service()
    if kind == "redis":
        redis = request.getfixturevalue("redis_server")
        load_redis(redis.client, shop.with_suffix(".msgpack").read_bytes())
        service.env["DRIFTREC_REDIS_URL"] = redis.url
    else:
        shutil.copytree(shop, service.data_dir)
    assert shop_facts(service.start()) == json.loads(
        shop.with_name(f"shop-{kind}.json").read_bytes()
    )
    assert service.get("/stats")["users_in_memory"] == 1
    user = service.get("/users/guest-a")
    assert (user["user"], len(user["events"]), list(user["ignored"])) == ("a", 5, ["pot"])


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/recommender.npz")), ids=lambda path: path.parent.name
)
def test_a_saved_recommender_opens(path):
    recommender = Recommender.load(path)
    assert [entry.item for entry in recommender.recommend()] == ["y", "x"]
    assert [entry.item for entry in recommender.recommend("b")] == ["x"]
    assert recommender.user_vectors().ids == ["a", "b", "c"]


@pytest.mark.parametrize("number", range(1, EXPORT_FORMAT + 1))
def test_an_export_of_each_format_restores(start_service, number):
    sample = FOLDER / f"export-{number}.jsonl"
    header, *facts = map(json.loads, sample.read_bytes().splitlines())
    assert header["format"] == number
    service = start_service("--model", "popular")
    assert run(["send", str(sample), "--url", service.url]) == 0
    assert export(service) == facts_among(facts)
