"""The models as part of a snapshot, and back. A build is saved as its journal, and starts again."""

from contextlib import suppress

from msgspec import Struct

from driftrec.engine.facts.changes import Change
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.parking_saving import load_census, save_census
from driftrec.engine.learners.build import Build, Journal, Recipe, parse_online_spec
from driftrec.engine.learners.inputs import inputs_of
from driftrec.engine.learners.learner import LAYOUT, Learner
from driftrec.engine.learners.models import Models
from driftrec.engine.learners.named import NamedModel
from driftrec.engine.snapshot import as_lines, from_lines, prefixed, under
from driftrec.errors import InputError, StoredDataError
from driftrec.kernels.arrays import (
    WIDTH,
    Array,
    State,
    arrays_of,
    copy_of,
    finish,
    grown,
    padded,
    with_arrays,
)
from driftrec.kernels.terms import HASHES


class _LayoutError(Exception):
    """Saved arrays that are not what this release has for that model."""


class SavedBuild(Struct):
    recipe: Recipe
    is_agreed: bool
    start: int


class SavedModel(Struct):
    name: str
    first_spec: str
    agreed: Recipe | None
    builds: list[SavedBuild] = []
    serving: Recipe | None = None
    layouts: tuple[int, int] | None = None  # of the serving one's common and own arrays
    error: str | None = None


def save_models(models: Models, facts: Facts) -> tuple[list[SavedModel], dict[str, Array]]:
    saved, arrays = [], {}
    for index, (name, model) in enumerate(models.named.items()):
        builds: list[SavedBuild] = []
        layouts = None
        for build in model.builds:
            journal, path = build.journal, f"{index}.builds.{len(builds)}"
            builds.append(SavedBuild(build.recipe, build.is_agreed, journal.start))
            arrays[f"{path}.users"] = journal.users[: journal.length]  # it is only added to
            arrays[f"{path}.terms"] = journal.terms
            arrays[f"{path}.changes"] = as_lines(journal.changes)
            if journal.census:
                arrays |= prefixed(f"{path}.census", save_census(journal.census))
        if model.learner:
            layouts, learned = _layouts(model.learner), _learned_arrays(model.learner, facts)
            arrays |= prefixed(str(index), {path: copy_of(x) for path, x in learned.items()})
        saved.append(
            SavedModel(
                name, model.first_spec, model.agreed, builds, model.serving, layouts, model.error
            )
        )
    return saved, arrays


def load_models(saved: list[SavedModel], arrays: dict[str, Array], facts: Facts) -> Models:
    models = Models(facts)
    for index, of in enumerate(saved):
        model = models.named[of.name] = NamedModel(of.first_spec, of.agreed, error=of.error)
        for place, build in enumerate(of.builds):
            journal = _load_journal(build.start, under(f"{index}.builds.{place}", arrays), facts)
            model.builds.append(Build(build.recipe, journal, build.is_agreed))
        if of.serving:
            with suppress(InputError, _LayoutError):  # then it is built again
                learned = under(str(index), arrays)
                model.serve(_load_learner(of.serving, of.layouts, learned, facts), of.serving)
    return models


def estimate_models(models: Models, facts: Facts) -> int:
    """About their bytes in a snapshot, with no copying."""
    learners = (model.learner for model in models.named.values() if model.learner)
    learned = sum(x.nbytes for each in learners for x in _learned_arrays(each, facts).values())
    return learned + sum(
        4 * build.journal.length + build.journal.terms.nbytes for _, build in models.builds()
    )


def _load_journal(start: int, arrays: dict[str, Array], facts: Facts) -> Journal:
    users = arrays["users"]
    if len(users) != facts.events.length or users.max(initial=-1) >= len(facts.users.names):
        raise StoredDataError("a build in the snapshot does not match its events")
    terms = arrays.get("terms", facts.catalogue.terms[: len(facts.items.names)].copy())
    changes = from_lines(arrays["changes"], tuple[int, Change])
    census = load_census(own, facts.parking) if (own := under("census", arrays)) else None
    return Journal(start, users, len(users), terms, census, changes)


def _layouts(learner: Learner) -> tuple[int, int]:
    return LAYOUT, learner.spec.model.layout


def _rows(facts: Facts, used_lines: Array, has_content: bool) -> dict[str | None, int]:
    users, items = padded(len(facts.users.names)), padded(len(facts.items.names))
    content: dict[str | None, int] = {
        "described": items * has_content,
        "term": HASHES * has_content,
    }
    return {"user": users, "item": items, "cell": int(used_lines[0]) * WIDTH, **content}


def _learned_arrays(learner: Learner, facts: Facts) -> dict[str, Array]:
    rows = _rows(facts, learner.common.histories.used_lines, learner.has_content)
    return {
        path: array[: rows.get(role.axis)]
        for prefix, state in (("common.", learner.common), ("model.", learner.model))
        for path, array, role in arrays_of(state, prefix)
        if role.saved
    }


def _load_learner(
    recipe: Recipe, layouts: tuple[int, int] | None, arrays: dict[str, Array], facts: Facts
) -> Learner:
    learner = Learner(parse_online_spec(recipe.spec), inputs_of(facts, recipe.weighting))
    if layouts != _layouts(learner):
        raise _LayoutError
    by_term = [path for path, _, role in arrays_of(learner.model, "model.") if role.axis == "term"]
    has_content = any(len(arrays.get(path, ())) for path in by_term)
    rows = _rows(facts, arrays["common.histories.used_lines"], has_content)

    def loaded(state: State, prefix: str) -> State:
        saved = {}
        for path, empty, role in arrays_of(state, prefix):
            if role.saved:
                shape = (rows[role.axis], *empty.shape[1:]) if role.axis else empty.shape
                array = arrays.get(path)
                if array is None or (array.shape, array.dtype) != (shape, empty.dtype):
                    raise _LayoutError(path)  # kernels check no bounds
                saved[path] = array
        return finish(grown(with_arrays(state, saved, prefix), "item", rows["item"]))

    learner.common = loaded(learner.common, "common.")
    learner.model = loaded(learner.model, "model.")
    if has_content:
        finish(learner.reserve_content())
    return learner
