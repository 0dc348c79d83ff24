"""What stands under one name: the model that answers, and the builds that will replace it."""

from dataclasses import dataclass, field

from driftrec.engine.learners.build import Build, Recipe
from driftrec.engine.learners.learner import Learner
from driftrec.engine.learners.live_ndcg import Curve
from driftrec.schema.models import ModelState, ModelStatus

STAND_IN = -1  # the number of a build that the log did not call for


@dataclass
class NamedModel:
    """`agreed`, and the builds that await agreement, are the same on every replica.

    The rest can differ, since each builds at its own pace and has its own memory.
    """

    first_spec: str  # to show while no build is agreed
    agreed: Recipe | None = None  # the last build that the log says has succeeded
    builds: list[Build] = field(default_factory=list)  # an agreed one, or one that is not, or both
    learner: Learner | None = None
    serving: Recipe | None = None  # what the learner was built by
    error: str | None = None
    curve: Curve = field(default_factory=Curve)

    @property
    def wanted_spec(self) -> str | None:
        """What it will be once its builds are over, if they succeed."""
        if self.builds and not self.builds[-1].is_agreed:
            return self.builds[-1].recipe.spec
        return self.agreed.spec if self.agreed else None

    @property
    def is_outdated(self) -> bool:
        """Whether this replica lacks the agreed model, with no build under way to give it one."""
        return not self.builds and self.serving != self.agreed

    def add_build(self, build: Build) -> None:
        self.drop_builds([other for other in self.builds if not other.is_agreed])
        self.builds.append(build)
        if build.recipe.number != STAND_IN:
            self.error = None

    def drop_builds(self, builds: list[Build]) -> None:
        for build in builds:
            build.is_dropped = True
        self.builds = [build for build in self.builds if not build.is_dropped]

    def end_build(self, number: int, error: str | None) -> None:
        """Only the first word on a build counts."""
        build = self.builds[-1] if self.builds else None
        if build is None or build.is_agreed or build.recipe.number != number:
            return
        if error:
            self.fail(build, error)
        else:
            self.drop_builds(self.builds[:-1])
            self.agreed, build.is_agreed = build.recipe, True

    def fail(self, build: Build, error: str) -> None:
        if build is self.builds[-1]:  # else a later one is on its way
            self.error = error
        self.drop_builds([build])

    def serve(self, learner: Learner | None, recipe: Recipe | None) -> None:
        """The live NDCG carries on only across a rebuild of the same model."""
        before = self.serving
        if not (
            before and recipe and (before.spec, before.weighting) == (recipe.spec, recipe.weighting)
        ):
            self.curve = Curve()
        self.learner, self.serving = learner, recipe

    def status(self, name: str) -> ModelStatus:
        is_real = self.serving is not None and self.serving.number != STAND_IN
        state: ModelState = "ready"
        progress = 1.0
        if self.builds:
            state, progress = "building", min(0.99, self.builds[-1].progress)
        elif not is_real:
            state, progress = "failed" if self.error else "building", 0.0
        spec, serving = self.wanted_spec or self.first_spec, self.serving and self.serving.spec
        ndcg = self.curve.rolling()[0]
        return ModelStatus(name, spec, state, progress, serving or None, ndcg, self.error)
