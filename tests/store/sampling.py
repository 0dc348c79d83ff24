"""Small stores as each format wrote them. Once released, a sample is never written again.

When a format's number goes up, add its sample: python -m tests.store.sampling
"""

import shutil
import tempfile
import time
from pathlib import Path

import msgspec

from driftrec import Recommender
from driftrec.engine import snapshot
from driftrec.schema import exports
from driftrec.store import base
from loadtest.processes import Bench, wait_until
from loadtest.workload import export, wait_for_builds

FOLDER = Path(__file__).parent / "samples"
CURRENT = FOLDER / f"store-{base.FORMAT}-facts-{snapshot.FORMAT}"


def write_every_kind_of_record(service, part):
    user, guest, gone, item = (f"{name}-{part}" for name in ("user", "guest", "gone", "東京"))
    events = [
        {"user": user, "item": item, "time": 100, "type": "purchase", "value": 4.5, "id": part},
        {"user": guest, "item": "007", "time": 101, "rating": 9},
        {"user": gone, "item": "007", "time": 102},
        {"user": user, "item": gone, "time": 103, "type": "dislike"},
    ]
    service.post("/events", events, upload=part, start=0)
    details = {"title": "Café", "categories": ["a", "b"], "hidden": True, "expires": 9e9}
    service.call("PUT", "/items", json=[{"item": item, **details}, {"item": f"new-{part}"}])
    service.post("/merge", {"from": guest, "into": user})
    service.call("DELETE", f"/users/{gone}")
    service.call("DELETE", f"/items/{gone}")


def write_a_shop(service):
    """Properties, a sync, an experiment and impressions, with all users but one parked."""
    tea = {"item": "tea", "properties": {"price": 2.5, "tags": ["a"], "sale": True, "by": "é"}}
    service.call("PUT", "/items?sync=a", json=[tea | {"variants": ["tea-1"], "embedding": [1, 0]}])
    service.post("/syncs/a", {"items": 1})
    service.call("PUT", "/models/second", json={"spec": "popular"})
    wait_for_builds(service)
    service.call("PUT", "/experiments/x", json={"arms": {"default": 1, "second": 1}})
    for user in "abcd":
        id_ = service.get(f"/recommend/{user}")["recommendation"]
        bought = {"type": "purchase", "amount": 5, "recommendation": id_, "id": user}
        events = [{"item": "tea-1", **bought}, {"item": "jam", "rating": 4, "value": 0.5}]
        events += [{"item": "pot", "type": "impression"}] * 3
        service.post("/events", [{"user": f"guest-{user}", **event} for event in events])
        service.post("/merge", {"from": f"guest-{user}", "into": user})
        wait_until(lambda: service.get("/stats")["users_in_memory"] == 1)
        if user == "b":
            service.post("/snapshot")
    time.sleep(2)  # for the last round to be written


def shop_facts(service):
    rows = service.http.get("/export").text.splitlines()
    totals = service.get("/stats")["earnings"]["totals"]
    return {"export": sorted(rows), "totals": totals, "results": service.get("/experiments/x")}


def sample_shop(bench):
    redis = bench.redis()
    for name, flags in ("embedded", []), ("redis", ["--redis-url", redis.url]):
        service = bench.service("--model", "mf", *flags, env={"DRIFTREC_USERS_IN_MEMORY": 1})
        write_a_shop(service.start())
        (CURRENT / f"shop-{name}.json").write_bytes(msgspec.json.encode(shop_facts(service)))
        service.kill()
        if not flags:
            shutil.copytree(
                service.data_dir, CURRENT / "shop", ignore=shutil.ignore_patterns("*-shm")
            )
    (CURRENT / "shop.msgpack").write_bytes(dump_redis(redis.client))


def dump_redis(client):
    def contents(key):
        return client.xrange(key) if client.type(key) == b"stream" else client.hgetall(key)

    keys = [key for key in client.scan_iter() if client.pttl(key) == -1]
    return msgspec.msgpack.encode({key: contents(key) for key in keys})


def load_redis(client, dump):
    for key, contents in msgspec.msgpack.decode(dump).items():
        if isinstance(contents, dict):
            client.hset(key, mapping=contents)
        else:
            for name, fields in contents:
                client.xadd(key, fields, name)


def save_recommender(path):
    recommender = Recommender("mf", weights={"share": 4})
    recommender.learn_many(
        "aabc", "xyyz", [1, 2, 3, 4], ["", "share", "", "dislike"], [4.5, *[None] * 3]
    )
    recommender.save(path)


def main():
    shutil.rmtree(CURRENT, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
        redis = bench.redis()
        embedded, in_redis = bench.service(), bench.service("--redis-url", redis.url)
        for service in embedded, in_redis:
            service.env |= {"DRIFTREC_MODEL": "mf", "DRIFTREC_EVENT_WEIGHTS": "share=4"}
            service.env["DRIFTREC_RATING_SCALE"] = "1,10"
            service.env["NUMBA_CACHE_DIR"] = service.folder  # so that a build is slow to start
            service.start().post("/events", {"user": "guest-early", "item": "007", "time": 99})
            write_every_kind_of_record(service, "snapshot")
            for name, spec in ("second", "popular"), ("dropped", "popular"):
                service.call("PUT", f"/models/{name}", json={"spec": spec})
            wait_for_builds(service)
            service.call("PUT", "/models/pending", json={"spec": "habit"})
            service.call("DELETE", "/users/guest-early")
            assert service.get("/models")["models"][-1]["state"] == "building"
            service.post("/snapshot")
            wait_for_builds(service)
            service.call("DELETE", "/models/dropped")
            service.call("PUT", "/settings", json={"max_users": 1000})
            write_every_kind_of_record(service, "log")
            exported, facts = service.http.get("/export").content, export(service)
            service.kill()
        shutil.copytree(embedded.data_dir, CURRENT / "embedded")
        (CURRENT / "redis.msgpack").write_bytes(dump_redis(redis.client))
        (CURRENT / "facts.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(facts))
        (FOLDER / f"export-{exports.FORMAT}.jsonl").write_bytes(exported)
        save_recommender(CURRENT / "recommender.npz")
        sample_shop(bench)


if __name__ == "__main__":
    main()
