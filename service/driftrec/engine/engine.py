"""The fold: the one place where a record changes state."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import UNSET, Struct, structs

from driftrec.engine import parking, traffic
from driftrec.engine.earnings.attribution import Attribution
from driftrec.engine.facts import describe, removal
from driftrec.engine.facts.events import Row, has_cells
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.held import find_held
from driftrec.engine.facts.retention import Limits, Retention
from driftrec.engine.items import change_items, end_sync, tell_of_content
from driftrec.engine.learners.inputs import Weighting
from driftrec.engine.learners.lateness import Lateness
from driftrec.engine.learners.models import Models
from driftrec.engine.queries.lists import make_list
from driftrec.kernels.arrays import Steps, finish, spans
from driftrec.schema.event_types import DEFAULT_WEIGHTS
from driftrec.schema.events import Events
from driftrec.schema.exports import FORMAT, Header
from driftrec.schema.fields import DEFAULT_NAME
from driftrec.schema.lists import Listing, ListRequest
from driftrec.schema.origins import Origin
from driftrec.schema.ratings import FIVE_STARS, Scale
from driftrec.schema.records import (
    BuildModel,
    Configure,
    DropModel,
    EndBuild,
    EndPark,
    EndSplit,
    EndSweep,
    EndSync,
    EraseItem,
    EraseUser,
    ItemChanges,
    Merge,
    Park,
    Record,
    Restore,
    Retire,
    Served,
    Split,
    TokenSecret,
    Unpark,
)

MAX_EVENTS = 2_000_000_000  # positions have 31 bits, and other replicas may be appending too
_ROWS_A_STEP = 2000
_FEWEST_ERASED_ITEMS = 1000  # that are worth a build


class Outcome(NamedTuple):
    dropped: Sequence[int] = ()  # the rows of an Events record that were duplicates
    conflict: str | None = None  # why a merge or an erasure was refused
    retired: int = 0  # events that retention has dropped


class StoredSettings(Struct, frozen=True):
    weights: dict[str, float]
    max_users: int | None = None
    idle_seconds: float | None = None
    rating_scale: Scale = FIVE_STARS
    max_age_seconds: float | None = None
    catalogue_only: bool = False

    def described(self) -> Row:
        """As `PUT /settings` takes them."""
        fields = structs.asdict(self)
        return {"event_weights": fields.pop("weights"), **fields}

    @property
    def limits(self) -> Limits:
        age = self.max_age_seconds or math.inf
        return Limits(self.max_users or math.inf, min(self.idle_seconds or math.inf, age), age)

    @property
    def weighting(self) -> Weighting:
        return Weighting(self.weights, self.rating_scale)


class Reclaiming(Struct, frozen=True):
    """The first `items` erased slots are free once every model is from this build or later."""

    items: int = 0
    build: int = 0


class Engine:
    """Facts, and the models that are learned from them.

    The same records always lead to the same lists, once the builds that they call for are over.
    """

    def __init__(self, facts: Facts | None = None) -> None:
        self.facts = facts or Facts()
        self.models = Models(self.facts)
        self.settings = StoredSettings(DEFAULT_WEIGHTS)
        self.lateness = Lateness()
        self.retention = Retention()
        self.reclaiming = Reclaiming()
        self.attribution = Attribution()
        self._signs: dict[str, int] = {}

    def apply(self, record: Record) -> Steps[Outcome]:
        """Apply a record in short steps. Reads may run between them; another change may not."""
        facts, models, outcome = self.facts, self.models, Outcome()
        match record:
            case Events():
                outcome = yield from self._add_events(record)
            case ItemChanges(changes, sync):
                yield from change_items(self, changes, sync)
            case EndSync():
                outcome = Outcome(conflict=(yield from end_sync(self, record)))
            case Merge():
                outcome = Outcome(conflict=(yield from self._merge(record)))
            case EraseUser():
                outcome = Outcome(
                    conflict=(yield from removal.erase_user(facts, record, models.follow))
                )
            case EraseItem():
                outcome = Outcome(
                    conflict=(yield from removal.erase_item(facts, record, models.follow))
                )
                waiting = len(facts.erased_items) - self.reclaiming.items
                if waiting >= max(_FEWEST_ERASED_ITEMS, facts.item_count):
                    yield from self._rebuild_all()
            case Restore():
                yield from self._restore(record)
            case Configure():
                yield from self._configure(record)
            case BuildModel(name, spec):
                yield from models.call_build(name, spec, self.settings.weighting)
            case EndBuild(name, number, error) if name in models.named:
                models.named[name].end_build(number, error)
            case DropModel(name):
                if experiment := facts.experiments.using(name):
                    outcome = Outcome(conflict=f"the experiment {experiment} is running on {name}")
                else:
                    models.drop(name)
            case Split():
                outcome = Outcome(conflict=traffic.start_experiment(self, record))
            case EndSplit(name, time, forgets):
                facts.experiments.end(name, time, forgets)
            case Served():
                yield from traffic.note_served(facts, record)
            case TokenSecret(secret):
                facts.token_secret = facts.token_secret or secret
            case Park():
                yield from parking.park(self, record)
            case EndPark(round_):
                yield from parking.end_round(facts.parking, round_)
            case Unpark(values):
                yield from parking.unpark(self, values)
            case EndSweep(number):
                facts.parking.sweeps_done = max(facts.parking.sweeps_done, number)
            case Retire():
                yield from parking.retire(self, record)
        if facts.catalogue.redescribed:  # an erased item's content goes with it
            yield from tell_of_content(self)
        if self.reclaiming.items and models.are_all_from(self.reclaiming.build):
            facts.free_erased_items(self.reclaiming.items)
            self.reclaiming = Reclaiming()
        facts.catalogue.judge_coverage(facts.item_count, self.settings.catalogue_only)
        if not any(models.builds()):  # these would take events and types from under a build
            facts.free_unused_types()
            if 3 * facts.events.gone > facts.events.length:
                yield from models.compact()
        return outcome

    def finish_builds(self) -> None:
        """Carry out every build here and now, for an engine that has no replicas to agree with."""
        for name, model in self.models.named.items():
            if model.is_outdated and model.agreed:
                finish(self.apply(BuildModel(name, model.agreed.spec)))
        for name, build in list(self.models.builds()):
            finish(self.apply(EndBuild(name, build.recipe.number)))
            finish(self.models.take_over(name, build))

    def differences(self, wanted: Configure) -> Configure:
        """Those of these settings that would change anything."""
        default = self.models.named.get(DEFAULT_NAME)
        present = structs.asdict(self.settings) | {"spec": default and default.wanted_spec}
        if wanted.weights is not UNSET:  # an earlier release had fewer defaults
            wanted = structs.replace(wanted, weights=DEFAULT_WEIGHTS | wanted.weights)
        given = structs.asdict(wanted).items()
        return Configure(**{name: value for name, value in given if value != present[name]})

    def reserve(
        self, users: int = 0, items: int = 0, events: int = 0, uses: Callable[[str], bool] = bool
    ) -> Steps[None]:
        """Make room for this many more. It comes first, so that no reader meets a slot without.

        `uses` says whether the events use an optional column.
        """
        facts = self.facts
        columns, expiry = facts.events.columns, facts.catalogue.expiry
        users, items = users + len(facts.users.names), items + len(facts.items.names)
        yield from self.models.reserve(users, items, events)
        yield from facts.reserve(users, items)
        if events:
            yield from facts.reserve_events(events, uses)
        if facts.events.columns is not columns or facts.catalogue.expiry is not expiry:
            self.models.refresh()

    def _add_events(self, events: Events) -> Steps[Outcome]:
        facts, step, upload = self.facts, self.settings.limits.clock_step, events.upload
        dropped, known = facts.duplicates.sift(events)
        dropped.update((yield from find_held(facts, events, known)))
        if dropped:
            events = events.select([row not in dropped for row in range(len(events))])
        if (signs := traffic.signs_of(self, events)) is None:
            yield from self.store(events)
        else:
            yield from self.store(traffic.worth_storing(self, events, signs))
            yield from traffic.count_impressions(self, events, signs)
        if facts.experiments.running:
            traffic.expose_takers(facts, events)
        self.retention.note_host_time(events.received, step)
        if upload and upload.is_last:  # so that its sender hears of all that is dropped
            self.retention.sweep_soon()
        retired = yield from self._retire()
        yield from self.rebuild_if_late()
        return Outcome(sorted(dropped), retired=retired)

    def store(self, events: Events) -> Steps[None]:
        """Store and learn a batch that holds no duplicates."""
        facts, step = self.facts, self.settings.limits.clock_step
        for span in spans(len(events), _ROWS_A_STEP):
            part = events if len(events) <= _ROWS_A_STEP else events.select(span)
            start, types = facts.events.length, facts.types.used
            yield from self.reserve(len(part), len(part), len(part), partial(has_cells, part))
            self.lateness.late += facts.append(part, step)
            if facts.types.used > types:
                self.models.refresh()
            yield from self.models.learn(start, facts.events.length)
        self.lateness.events += len(events)

    def rebuild_if_late(self) -> Steps[None]:
        if self.lateness.calls_for_build(self.facts.event_count):
            yield from self._rebuild_all()

    def close_catalogue(self) -> None:
        """For a catalogue that has just taken the place of the last."""
        self.settings = structs.replace(self.settings, catalogue_only=True)
        self.facts.catalogue.judge_coverage(self.facts.item_count, is_whole=True)
        self.models.refresh()

    def _merge(self, record: Merge) -> Steps[str | None]:
        yield from self.reserve(users=1)
        conflict = yield from removal.merge(self.facts, record, self.models.follow)
        yield from self._retire()
        return conflict

    def _restore(self, record: Restore) -> Steps[None]:
        missing = [item for item in record.items if removal.is_missing(self.facts, item["item"])]
        yield from change_items(self, missing, None)
        for merge in record.merges:
            yield from self._merge(merge)
            yield
        yield from self.facts.duplicates.restore(record)
        yield from traffic.restore_traffic(self, record)

    def _configure(self, record: Configure) -> Steps[None]:
        changes = structs.asdict(self.differences(record))
        spec, changes = changes.pop("spec"), {k: x for k, x in changes.items() if x is not UNSET}
        self.settings = structs.replace(self.settings, **changes)
        self._signs = {}
        self.retention.sweep_soon()
        yield from self._retire()
        if changes.keys() & set(Weighting.__struct_fields__):
            self.facts.parking.call_sweep()  # for what their events have earned
            yield from self._rebuild_all()
        if spec is not UNSET:
            yield from self.models.call_build(DEFAULT_NAME, spec, self.settings.weighting)

    def _rebuild_all(self) -> Steps[None]:
        self.lateness = Lateness()
        self.reclaiming = Reclaiming(len(self.facts.erased_items), self.models.builds_called)
        return self.models.call_all_builds(self.settings.weighting)

    def _retire(self) -> Steps[int]:
        settings = self.settings
        return self.retention.apply(
            self.facts, settings.limits, settings.weights, self.models.follow
        )

    def recommend(self, request: ListRequest) -> Listing:
        """A user's list that names no model takes part in any experiment at its placement."""
        origin = Origin(request.model or DEFAULT_NAME, "", request.placement)
        experiment = self.facts.experiments.at(request.placement)
        if experiment and request.user is not None and request.model is None:
            model = experiment.models[experiment.arm_of(self.facts.account_of(request.user))]
            if self.models.named[model].learner:  # else the split is seen to be uneven
                origin = Origin(model, experiment.split.name, request.placement)
        return make_list(self.facts, self.models.learner_of(origin.model), request, origin)

    def sign_of(self, name: str) -> int:
        """What an event of this type does to a count of impressions."""
        if (sign := self._signs.get(name)) is None:
            sign = self._signs[name] = traffic.sign_of(name, self.settings.weights)
        return sign

    def describe_user(self, user: str) -> Steps[Row | None]:
        return describe.describe_user(self.facts, user)

    def describe_item(self, item: str) -> Row | None:
        return describe.describe_item(self.facts, item)

    def is_new(self, merge: Merge) -> bool:
        """Whether the guest is still nobody's."""
        guest = self.facts.users.find(merge.guest)
        return guest is None or (
            self.facts.users.names[guest] == merge.guest and guest not in self.facts.guests
        )

    def room(self) -> int:
        """How many more events can be held."""
        return MAX_EVENTS - self.facts.events.length

    def upload_progress(self, digest: str) -> int:
        return self.facts.duplicates.uploads.get(digest, 0)

    def stats(self) -> Row:
        default = self.models.named[DEFAULT_NAME]
        status = default.status(DEFAULT_NAME)
        models = {"model": status.serving or status.spec, "models": self.models.statuses()}
        return describe.totals(self.facts, self.settings.weights) | models | default.curve.figures()

    def export_header(self) -> Header:
        specs = {name: model.wanted_spec for name, model in self.models.named.items()}
        return Header(FORMAT, self.settings.described(), {k: x for k, x in specs.items() if x})

    def export(self) -> Steps[Iterator[list[Row]]]:
        return describe.export(self.facts)
