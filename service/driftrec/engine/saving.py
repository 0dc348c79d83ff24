"""A whole engine as a snapshot, and back."""

import msgspec

from driftrec.engine.engine import Engine, Reclaiming, StoredSettings
from driftrec.engine.facts.retention import Retention
from driftrec.engine.facts.saving import estimate_facts, load_facts, save_facts
from driftrec.engine.learners.build import Recipe
from driftrec.engine.learners.inputs import Weighting
from driftrec.engine.learners.lateness import Lateness
from driftrec.engine.learners.saving import SavedModel, estimate_models, load_models, save_models
from driftrec.engine.snapshot import FORMAT, Snapshot, prefixed, under
from driftrec.errors import StoredDataError
from driftrec.kernels.clock import UNSET, new_clock
from driftrec.schema.event_types import DEFAULT_WEIGHTS
from driftrec.schema.fields import DEFAULT_NAME


class _Meta(msgspec.Struct):
    format: int
    settings: StoredSettings
    models: list[SavedModel]
    builds_called: int
    lateness: Lateness
    retention: Retention
    reclaiming: Reclaiming


def capture(engine: Engine) -> Snapshot:
    """The state, fixed. Reads may run meanwhile, in another thread; changes may not."""
    facts, models = engine.facts, engine.models
    saved, learned = save_models(models, facts)
    stored = save_facts(facts, [build.journal.users for _, build in models.builds()])
    meta = _Meta(
        FORMAT,
        engine.settings,
        saved,
        models.builds_called,
        engine.lateness,
        engine.retention,
        engine.reclaiming,
    )
    arrays = prefixed("facts", stored) | prefixed("models", learned)
    return Snapshot(msgspec.to_builtins(meta), arrays)


def restore(snapshot: Snapshot) -> Engine:
    """An engine that adopts the snapshot's arrays."""
    try:
        snapshot = _upgraded(snapshot)
        meta = msgspec.convert(snapshot.meta, _Meta)
        engine = Engine(load_facts(under("facts", snapshot.arrays)))
        engine.models = load_models(meta.models, under("models", snapshot.arrays), engine.facts)
    except (KeyError, msgspec.DecodeError) as error:
        raise StoredDataError(f"the snapshot is incomplete: {error}") from error
    engine.models.builds_called = meta.builds_called
    engine.settings = msgspec.structs.replace(
        meta.settings, weights=DEFAULT_WEIGHTS | meta.settings.weights
    )
    engine.facts.catalogue.judge_coverage(engine.facts.item_count, meta.settings.catalogue_only)
    engine.lateness, engine.retention = meta.lateness, meta.retention
    engine.reclaiming = meta.reclaiming
    return engine


def estimate_snapshot(engine: Engine) -> int:
    """About its bytes."""
    return estimate_facts(engine.facts) + estimate_models(engine.models, engine.facts)


def _upgraded(snapshot: Snapshot) -> Snapshot:
    meta, arrays = snapshot
    if meta["format"] > FORMAT:
        raise StoredDataError(
            f"the stored data has format {meta['format']} and this release reads up to {FORMAT}: "
            "upgrade driftrec"
        )
    if meta["format"] == 1:  # it had one model, which the settings named
        spec, weights = meta["settings"]["spec"], meta["settings"]["weights"]
        added = {
            "models": [SavedModel(DEFAULT_NAME, spec, Recipe(0, spec, Weighting(weights)))],
            "builds_called": 1,
            "lateness": Lateness(events=len(arrays["facts.events.users"])),
            "retention": Retention(),
            "reclaiming": Reclaiming(),
        }
        meta = meta | msgspec.to_builtins(added)
        arrays = arrays | {
            "facts.clock": new_clock(UNSET if meta["clock"] is None else meta["clock"])
        }
    return Snapshot(meta, arrays)
