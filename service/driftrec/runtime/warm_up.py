"""Compiles, or loads from the cache, every kernel that a service with some model will call."""

import fcntl
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numba
import numpy as np

from driftrec.engine.engine import Engine
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.kernels.arrays import finish
from driftrec.kernels.cache import note_for
from driftrec.kernels.jit import core_count
from driftrec.kernels.terms import TERMS
from driftrec.models import MODELS, parse_spec
from driftrec.models.base import NEXT_ITEMS
from driftrec.runtime.memory import free_bytes
from driftrec.schema.events import Events
from driftrec.schema.fields import DEFAULT_NAME
from driftrec.schema.filters import OneOf
from driftrec.schema.lists import ListRequest
from driftrec.schema.records import Configure, EraseItem, ItemChanges, Merge, Park, Unpark

_HELPER_BYTES = 600 << 20


def warm_up(spec: str) -> None:
    """Other processes do the compiling, which would slow requests and keep hundreds of MB."""
    note = _note_of(spec)
    if note and not note.exists():
        with suppress(OSError), note.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # workers that start together would each do it all
            _fill_cache(spec)
    _warm_up_here(spec)  # it compiles whatever they have not


def compile_every_model() -> None:
    """Each process takes several models, and so compiles what they share once."""
    specs = [name for name, model in MODELS.items() if model.online]
    with ProcessPoolExecutor(max(1, _helper_count()), get_context("spawn")) as helpers:
        list(helpers.map(_warm_up_here, specs))


def _note_of(spec: str) -> Path | None:
    return note_for(str(numba.typeof(parse_spec(spec).new_state())))


def _warm_up_here(spec: str) -> None:
    _use_every_kernel(spec)
    if note := _note_of(spec):
        with suppress(OSError):
            note.touch()


def _helper_count() -> int:
    return int(min(len(_PARTS), core_count(), free_bytes() / _HELPER_BYTES))


def _fill_cache(spec: str) -> None:
    quiet = subprocess.DEVNULL
    with ExitStack() as helpers:
        for part in islice(_PARTS, max(0, _helper_count())):
            command = [sys.executable, "-Pm", __name__, part, spec]
            helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
            helpers.callback(helpers.enter_context(helper).wait)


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


def _end_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


# The learning takes longest, and by then the second part has left the rest in the cache.
_PARTS = {"all": _use_every_kernel, "rest": _compile_all_but_learning}

if __name__ == "__main__":
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    _PARTS[sys.argv[1]](sys.argv[2])
