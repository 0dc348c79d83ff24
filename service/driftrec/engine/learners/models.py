"""The named models of one service, kept in step with the facts."""

from collections.abc import Callable, Iterator

import numpy as np

from driftrec.engine.facts.changes import Change, UsersReturned
from driftrec.engine.facts.events import GONE
from driftrec.engine.facts.facts import Facts
from driftrec.engine.learners.build import Build, Recipe, start_journal
from driftrec.engine.learners.inputs import Weighting, inputs_of
from driftrec.engine.learners.learner import Learner
from driftrec.engine.learners.live_ndcg import Sampler
from driftrec.engine.learners.named import STAND_IN, NamedModel
from driftrec.errors import ConflictError, InputError, UnavailableError
from driftrec.kernels.arrays import Array, Steps, spans, zeros
from driftrec.schema.fields import DEFAULT_NAME
from driftrec.schema.models import ModelStatus

_STAND_IN_SPEC = "trending"


class Models:
    def __init__(self, facts: Facts) -> None:
        self.named: dict[str, NamedModel] = {}
        self.builds_called = 0
        self._facts = facts
        self._sampler = Sampler()

    def learner_of(self, name: str) -> Learner:
        if (model := self.named.get(name)) is None:
            names = ", ".join(self.named)
            raise InputError(f"no model is named {name!r:.80}; there is {names}", field="model")
        if model.learner:
            return model.learner
        if model.error and not model.builds:
            raise ConflictError(f"the model {name} has failed: {model.error}", field="model")
        raise UnavailableError(f"the model {name} is still building", field="model")

    def statuses(self) -> list[ModelStatus]:
        return [model.status(name) for name, model in self.named.items()]

    def builds(self) -> Iterator[tuple[str, Build]]:
        """Those of the default model come first."""
        return ((name, build) for name, model in self.named.items() for build in model.builds)

    # Following the facts

    def reserve(self, users: int, items: int, events: int) -> Steps[None]:
        """Make room for these totals of users and items, and this many more events."""
        yield from self._each(lambda learner: learner.reserve(users, items))
        for _, build in self.builds():
            yield from build.journal.reserve(events)

    def refresh(self) -> None:
        """Point the learners at the facts' present arrays, before the next pause."""
        for model in self.named.values():
            if model.learner and model.serving:
                model.learner.inputs = inputs_of(self._facts, model.serving.weighting)

    def learn(self, start: int, stop: int) -> Steps[None]:
        """Learn events that have just been stored. All models are judged on the same sample."""
        positions = np.arange(start, stop, dtype=np.int32)
        users, done = self._facts.events.columns["users"][start:stop], 0
        for _, build in self.builds():
            build.journal.add_events(users)
        for index in self._sampler.choose(len(positions)):
            yield from self._learn(positions[done:index], users[done:index])
            judged = ((model.learner, model.curve) for model in self.named.values())
            self._sampler.judge(judged, positions[index : index + 1], users[index : index + 1])
            done = index
            yield
        yield from self._learn(positions[done:], users[done:])

    def _learn(self, positions: Array, users: Array) -> Steps[None]:
        return self._each(lambda learner: learner.learn_all(positions, users))

    def follow(self, change: Change) -> Steps[None]:
        for _, build in self.builds():
            build.journal.changes.append((build.journal.length, change))
        return self._each(lambda learner: learner.follow(change))

    def learned_of(self, users: list[int]) -> list[dict[int, bytes] | None]:
        """What to park of each user, by the number of each model's build."""
        held = {
            model.serving.number: rows
            for model in self.named.values()
            if model.learner and model.serving and (rows := model.learner.learned_of(users))
        }
        if not held:
            return [None] * len(users)
        return [dict(zip(held, rows, strict=True)) for rows in zip(*held.values(), strict=True)]

    def welcome(self, span: slice, change: UsersReturned) -> Steps[None]:
        """Take back parked users, whose events have just been stored again."""
        positions = np.arange(span.start, span.stop, dtype=np.int32)
        users = self._facts.events.columns["users"][span]
        for _, build in self.builds():
            build.journal.changes.append((build.journal.length, change))
            build.journal.add_events(users)
        numbers = {x.learner: x.serving.number for x in self.named.values() if x.serving}
        return self._each(lambda each: each.welcome(positions, users, change, numbers[each]))

    def _each(self, work: Callable[[Learner], Steps[None]]) -> Steps[None]:
        """A model that outgrows the memory is given up, so that the log can still be followed."""
        for model in self.named.values():
            try:
                if model.learner:
                    yield from work(model.learner)
            except MemoryError as error:
                model.serve(None, None)
                model.error = f"it ran out of memory: {error}"

    def compact(self) -> Steps[None]:
        """Reclaim the room of gone events. No list changes, so replicas need not agree on when."""
        facts = self._facts
        new_positions, kept = zeros(facts.events.length, np.int32), 0
        for span in spans(facts.events.length):
            counts = kept + np.cumsum(facts.events.columns["users"][span] != GONE)
            new_positions[span], kept = counts - 1, int(counts[-1])
            yield
        moved = []
        for model in self.named.values():
            if model.learner:
                moved.append((model.learner, (yield from model.learner.renumbered(new_positions))))
        yield from facts.adopt((yield from facts.events.compacted()))
        for learner, histories in moved:
            learner.common = learner.common._replace(histories=histories)
        self.refresh()

    # Building

    def call_build(self, name: str, spec: str, weighting: Weighting) -> Steps[None]:
        journal = yield from start_journal(self._facts)
        recipe = Recipe(self.builds_called, spec, weighting)
        self.builds_called += 1
        model = self.named.setdefault(name, NamedModel(spec))
        model.first_spec = spec
        model.add_build(Build(recipe, journal, is_agreed=False))
        if recipe.number == 0:  # a service's first model has no other to give way to
            model.end_build(recipe.number, None)

    def call_all_builds(self, weighting: Weighting) -> Steps[None]:
        for name, model in self.named.items():
            if spec := model.wanted_spec:
                yield from self.call_build(name, spec, weighting)

    def are_all_from(self, number: int) -> bool:
        """Whether the log has replaced every model by this build or a later one."""
        return all(not x.agreed or x.agreed.number >= number for x in self.named.values())

    def call_stand_in(self, weighting: Weighting) -> Steps[None]:
        """Let trending answer on this replica for a default model that it cannot have."""
        model = self.named[DEFAULT_NAME]
        if not (model.learner or model.builds):
            recipe = Recipe(STAND_IN, _STAND_IN_SPEC, weighting)
            model.add_build(Build(recipe, (yield from start_journal(self._facts)), is_agreed=True))

    def take_over(self, name: str, build: Build) -> Steps[bool]:
        """Learn the last of an agreed build's journal, between two records, and let it answer."""
        if build.is_dropped:
            return False
        learner = yield from build.next_round(self._facts)
        self.named[name].drop_builds([build])
        self.named[name].serve(learner, build.recipe)
        return True

    def give_up(self, name: str, build: Build, error: str) -> Steps[None]:
        """For a build that has failed on this replica, though the log says that it succeeded."""
        if not build.is_dropped:
            self.named[name].fail(build, error)
        yield

    def drop(self, name: str) -> None:
        if model := self.named.pop(name, None):
            model.drop_builds(model.builds)
