"""Compiles, or loads from the cache, every kernel that a service with some model will call."""

import subprocess
import sys
from contextlib import ExitStack

import numpy as np

from driftrec.engine.engine import Engine
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.kernels.arrays import finish
from driftrec.kernels.cache import is_cached
from driftrec.kernels.jit import core_count
from driftrec.kernels.terms import TERMS
from driftrec.models import parse_spec
from driftrec.models.base import NEXT_ITEMS
from driftrec.schema.events import Events
from driftrec.schema.fields import DEFAULT_NAME
from driftrec.schema.filters import OneOf
from driftrec.schema.lists import ListRequest
from driftrec.schema.records import Configure, EraseItem, ItemChanges, Merge, Park, Unpark


def warm_up(spec: str) -> None:
    """The first time, a second process fills the cache while this one compiles the learning."""
    with ExitStack() as stack:
        if core_count() > 1 and not is_cached("answer"):
            command, quiet = [sys.executable, "-Pm", __name__, spec], subprocess.DEVNULL
            helper = stack.enter_context(subprocess.Popen(command, stdout=quiet, stderr=quiet))
            stack.callback(helper.kill)
        _use_every_kernel(spec)


def _compile_all_but_learning(spec: str) -> None:
    inputs = _use_every_kernel("trending").models.learner_of(DEFAULT_NAME).inputs
    learner = Learner(parse_spec(spec), inputs)
    finish(learner.reserve(1, 1))
    learner.answer(Selection(-1, NONE, NONE, NONE, False, NEXT_ITEMS, 0.0), 1)
    finish(learner.describe(np.zeros(1, np.int32), np.zeros((1, TERMS), np.uint32)))


def _use_every_kernel(spec: str) -> Engine:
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
    return engine


if __name__ == "__main__":
    _compile_all_but_learning(sys.argv[1])
