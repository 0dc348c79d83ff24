"""The part of the fold that follows what users were shown: lists, exposures and impressions."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec import structs

from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.kernels.impressions import SHOWN, STEPS, TAKEN, level_at
from driftrec.schema.event_types import meanings
from driftrec.schema.events import Events
from driftrec.schema.origins import origin_of, origin_text
from driftrec.schema.records import Exposures, Restore, Served, Split

if TYPE_CHECKING:
    from driftrec.engine.engine import Engine

_ALWAYS_STORED, _OTHERS_FOR_ONE = 10_000, 4  # impressions, and other events for each one beyond
_ROWS_A_STEP = 500


def start_experiment(engine: "Engine", split: Split) -> str | None:
    """Returns the reason, if it is refused."""
    if missing := [name for name in split.arms if name not in engine.models.named]:
        return f"no model is named {missing[0]}"
    return engine.facts.experiments.start(structs.replace(split))


def note_served(facts: Facts, record: Served) -> Steps[None]:
    for text, day, lists in record.lists:
        key = facts.events.origin_code(text), day
        facts.lists[key] = facts.lists.get(key, 0) + lists
    for exposures in record.exposures:
        yield from _expose(facts, exposures)


def _expose(facts: Facts, exposures: Exposures) -> Steps[None]:
    experiment = facts.experiments.named.get(exposures.experiment)
    rows = list(zip(exposures.users, exposures.arms, exposures.times, strict=True))
    for span in spans(len(rows), _ROWS_A_STEP):
        for user, arm, time in rows[span]:
            if experiment and arm < len(experiment.models) and not facts.is_erased(user, time):
                experiment.expose(facts.account_of(user), arm, time)
        yield


def expose_takers(facts: Facts, events: Events) -> None:
    """A click proves an exposure, whose own record may have been lost with its replica."""
    for row, id_ in enumerate(events.recommendations or ()):
        origin = id_ and origin_of(origin_text(id_))
        experiment = origin and facts.experiments.named.get(origin.experiment)
        if origin and experiment and origin.model in experiment.models:
            time, split = events.times[row], experiment.split
            if int(split.started) <= time and split.ended is None:
                arm = experiment.models.index(origin.model)
                experiment.expose(facts.account_of(events.users[row]), arm, time)


def signs_of(engine: "Engine", events: Events) -> Array | None:
    """What each event does to a count of impressions, or None if none does anything."""
    is_empty = engine.facts.impressions.is_empty
    if is_empty and not events.types:
        return None
    types = events.types or [""] * len(events)
    signs = {name: engine.sign_of(name) for name in set(types)}
    if is_empty and SHOWN not in signs.values():
        return None
    return np.array([signs[name] for name in types], np.int8)


def sign_of(name: str, weights: dict[str, float]) -> int:
    [(kind, weight, _)] = meanings([name], weights)
    return TAKEN if weight > 0 else SHOWN if kind == "impression" and not weight else 0


def worth_storing(engine: "Engine", events: Events, signs: Array) -> Events:
    """Impressions are stored as events only while they are few. All of them are counted."""
    facts, is_shown = engine.facts, signs == SHOWN
    if not (events.thins_impressions and is_shown.any()):
        return events
    names = facts.types.names
    stored = sum(
        int(facts.type_counts[n]) for n, x in enumerate(names) if engine.sign_of(x) == SHOWN
    )
    room = _ALWAYS_STORED + (facts.event_count - stored) // _OTHERS_FOR_ONE - stored
    return events.select((~is_shown | (np.cumsum(is_shown) <= room)).tolist())


def count_impressions(engine: "Engine", events: Events, signs: Array) -> Steps[None]:
    facts = engine.facts
    for span in spans(len(events), 4 * _ROWS_A_STEP):
        count, times = span.stop - span.start, np.array(events.times[span])
        yield from engine.reserve(count, count)
        shown = int(np.count_nonzero(signs[span] == SHOWN))
        yield from facts.impressions.reserve(len(facts.users.names) + count, shown)
        users, items = facts.slots_for(events.users[span], events.items[span])
        np.maximum.at(facts.last_active, users, times)
        facts.impressions.count(users, items, signs[span], level_at(times))
        yield


def restore_traffic(engine: "Engine", record: Restore) -> Steps[None]:
    """An experiment whose models are missing, or whose lists are taken, comes back as ended."""
    facts = engine.facts
    for split in record.experiments:
        if split.name not in facts.experiments.named and start_experiment(engine, split):
            facts.experiments.start(
                structs.replace(split, ended=split.ended or max(split.started, facts.present))
            )
    for exposures in record.exposures:
        yield from _expose(facts, exposures)
    for text, day, lists in record.lists:
        key = facts.events.origin_code(text), day
        facts.lists[key] = max(lists, facts.lists.get(key, 0))
    for ignored in record.ignored:
        counts = {
            item: count
            for item, count in ignored.items.items()
            if facts.duplicates.erased_at("item", item) == -np.inf
        }
        if counts and not facts.is_erased(ignored.user, ignored.time):
            yield from engine.reserve(1, len(counts))
            yield from facts.impressions.reserve(len(facts.users.names) + 1, 1)
            users, items = facts.slots_for([ignored.user], list(counts))
            facts.last_active[users] = np.maximum(facts.last_active[users], ignored.time)
            facts.impressions.drop_user(user := int(users[0]))  # its stored ones are among these
            levels = level_at(ignored.time) + STEPS * np.log2(list(counts.values()))
            facts.impressions.add(user, items, np.maximum(levels, 1))
        yield
