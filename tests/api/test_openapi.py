import re
from collections import defaultdict
from itertools import chain

import msgspec
import pytest

from driftrec.api.routes.operations import Stats
from driftrec.api.shapes import ReplayReport, StoredItem, StoredUser
from loadtest.processes import wait_until

RATINGS = "user,item,rating,time\n" + "".join(
    f"u{n % 20},i{n * n % 47},{1 + n % 5},{1_700_000_000 + 9000 * n}\n" for n in range(300)
)


@pytest.fixture(scope="module")
def own_service(module_bench):
    """The examples change the settings and the models."""
    return module_bench.service("--model", "mf").start()


def operations_of(service):
    """In the order of /docs, which groups them by tag."""
    groups = defaultdict(list)
    for path, methods in service.get("/openapi.json")["paths"].items():
        for method, operation in methods.items():
            groups[operation["tags"][0]].append((method, path, operation))
    return chain(*groups.values())


def send_prefilled(service, method, path, operation):
    """As /docs does, with each example and each default that is not blank."""
    query = {"model": "mf"} if path == "/replay" else {}  # the usual four take long to load
    for parameter in operation["parameters"]:
        if parameter["in"] == "path":
            path = re.sub("{.*}", parameter["example"], path)
        elif (default := parameter["schema"].get("default")) not in (None, "", []):
            query[parameter["name"]] = default
    body = None
    if "requestBody" in operation:
        example = next(iter(operation["requestBody"]["content"].values()))["example"]
        body = example if isinstance(example, str) else msgspec.json.encode(example)
    return service.http.request(method, path, params=query, content=body)


def test_every_example_works_in_its_order(own_service):
    for method, path, operation in operations_of(own_service):
        if operation["operationId"] == "end_sync":
            own_service.call("PUT", "/items?sync=2027-01-31", json={"item": "i9"})
        response = send_prefilled(own_service, method, path, operation)
        assert response.status_code == 200, (method, path, response.text)
        if operation["operationId"] == "put_model":
            wait_until(lambda: all(x["serving"] for x in own_service.get("/models")["models"]))


def test_every_operation_names_its_key_and_has_a_schema(service):
    needs = {}
    for method, path, operation in operations_of(service):
        [needs[method, path]] = re.findall(r"Needs (.*)\.", operation["description"])
        for answer in operation["responses"]["200"]["content"].values():
            assert answer["schema"] != {"type": "object"}, path
    assert needs["get", "/health/live"] == "no key"
    assert needs["post", "/events"] == "the api key, the admin key or a token"
    assert needs["get", "/settings"] == "the api key or the admin key"
    assert needs["put", "/settings"] == "the admin key"
    event = service.get("/openapi.json")["components"]["schemas"]["Event"]
    assert event["required"] == ["user", "item"]


def test_the_answers_that_are_plain_dicts_have_just_the_fields_of_their_schemas(own_service):
    service = own_service
    item = {"item": "full", "title": "Full", "published": 1, "properties": {"price": 2}}
    service.call("PUT", "/items", json=item)
    event = {"user": "full", "item": "full", "type": "purchase", "rating": 5, "amount": 2, "id": 1}
    service.post("/events", event | {"recommendation": service.get("/trending")["recommendation"]})
    everything = dict.fromkeys(["full_rank", "next_visit", "diagnostics", "ranks"], True)
    query = {"model": ["mf", "trending"], "split": "time", **everything}
    for shape, answer in [
        (StoredUser, service.get("/users/full")),
        (StoredItem, service.get("/items/full")),
        (Stats, service.get("/stats")),
        (ReplayReport, service.call("POST", "/replay", params=query, content=RATINGS)),
    ]:
        assert msgspec.to_builtins(msgspec.convert(answer, shape)) == answer
