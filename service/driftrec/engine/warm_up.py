"""Compiles, or loads from the cache, every kernel that a service with some model will call."""

from driftrec.engine.engine import Engine
from driftrec.kernels.arrays import finish
from driftrec.schema.events import Events
from driftrec.schema.filters import OneOf
from driftrec.schema.lists import ListRequest
from driftrec.schema.records import Configure, EraseItem, ItemChanges, Merge, Park, Unpark


def warm_up(spec: str) -> None:
    engine = Engine()
    finish(engine.apply(Configure(spec)))
    engine.finish_builds()
    finish(engine.apply(Events(["a", "b"], ["x", "y"], [0.0, 1.0], ids=["1", "2"])))
    finish(engine.apply(Merge("a", "b")))
    finish(engine.apply(Events(["b"], ["x"], [0.0], ids=["1"], skips_held=True)))
    finish(engine.apply(Configure(max_age_seconds=1e9)))
    for user in ("b", "stranger"):
        engine.recommend(ListRequest(user=user, now=0.0, seen_types=["view"]))
    finish(engine.apply(ItemChanges([{"item": "y", "properties": {"price": 1}}])))
    finish(engine.apply(ItemChanges([{"item": "z", "title": "z"}])))
    engine.recommend(ListRequest(now=0.0, filter=OneOf("price", (1,))))
    finish(engine.apply(Events(["b", "b"], ["y", "y"], [2.0, 3.0], ["impression", "purchase"])))
    finish(engine.attribution.refresh(engine.facts, engine.settings.weights))
    finish(engine.attribution.sums(engine.facts, 0, 1))
    finish(engine.apply(Park(1, 0, ["b"])))
    finish(engine.apply(Unpark(engine.facts.parking.leaving)))
    finish(engine.apply(EraseItem("y", 0.0)))  # most of the events, which compacts them
