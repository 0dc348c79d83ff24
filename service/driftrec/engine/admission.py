"""What may enter the log: nothing past a limit, and no id that has been erased."""

from collections.abc import Callable, Container, Iterable
from functools import partial
from itertools import compress
from typing import Any

from msgspec import structs

from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.removal import is_missing, is_stale
from driftrec.errors import InputError
from driftrec.schema.cells import is_money, parse_decimals
from driftrec.schema.events import Events
from driftrec.schema.fields import MAX_ALL_CATEGORIES, MAX_TYPES
from driftrec.schema.items import ItemChange
from driftrec.schema.properties import ARTICLES, MAX_PROPERTIES, Kind, kind_of
from driftrec.schema.records import Exposures, ItemChanges, Merge, Record, Restore, Served


class _Quota:
    """A limit on distinct labels, which counts those on their way to the log too."""

    def __init__(self, field: str, limit: int, held: int, is_held: Callable[[str], bool]) -> None:
        self._field, self._limit, self._held, self._is_held = field, limit, held, is_held
        self._admitted: set[str] = set()

    def take(self, labels: Iterable[str]) -> None:
        new, room = set(), self._limit - self._held - len(self._admitted)
        for label in labels:
            if label not in self._admitted and not self._is_held(label):
                new.add(label)
                if len(new) > room:
                    raise InputError(
                        f"a service holds up to {self._limit:,} distinct values of {self._field}; "
                        f"it has {self._held:,}, and no room for {label!r}",
                        field=self._field,
                    )
        self._admitted |= new


class Admission:
    """For the records of one log entry."""

    def __init__(self, facts: Facts, parked: Container[str] = ()) -> None:
        """`parked` holds the ids that come back from the store with this entry."""
        self._facts, self._is_stale = facts, partial(is_stale, facts, parked=parked)
        types = facts.types
        self._types = _Quota("type", MAX_TYPES, types.used - 1, lambda x: types.find(x) is not None)
        self._categories: _Quota | None = None
        self._kinds: dict[str, Kind] = {}
        self._embedding_length: int | None = None

    def admit(self, record: Record) -> Record:
        """The record to log in its place."""
        match record:
            case Events():
                if record.types:
                    self._types.take(dict.fromkeys(record.types))
                if self._facts.duplicates.erasures:
                    self._blank_erased(record)
            case ItemChanges(changes):
                self._check_items(changes, reads_money=True)
            case Merge() if self._is_stale(record):
                return Restore()
            case Restore():
                items = [item for item in record.items if is_missing(self._facts, item["item"])]
                merges = [merge for merge in record.merges if not self._is_stale(merge)]
                self._check_items(items, reads_money=False)
                ignored = [x for x in record.ignored if not self._facts.is_erased(x.user, x.time)]
                exposures = list(map(self._without_erased, record.exposures))
                return structs.replace(
                    record, items=items, merges=merges, ignored=ignored, exposures=exposures
                )
            case Served() if self._facts.duplicates.erasures:
                return Served(record.lists, list(map(self._without_erased, record.exposures)))
        return record

    def _without_erased(self, given: Exposures) -> Exposures:
        kept = [not self._facts.is_erased(*x) for x in zip(given.users, given.times, strict=True)]
        users, arms, times = (
            list(compress(x, kept)) for x in (given.users, given.arms, given.times)
        )
        return Exposures(given.experiment, users, arms, times)  # type: ignore[arg-type]

    def _check_items(self, changes: list[ItemChange], reads_money: bool) -> None:
        catalogues = self._facts.catalogues()
        if self._categories is None:
            labels = catalogues[-1].categories.labels
            self._categories = _Quota(
                "categories",
                MAX_ALL_CATEGORIES,
                labels.used - 1,
                lambda x: labels.find(x) is not None,
            )
            for catalogue in catalogues:
                self._kinds |= catalogue.kinds()
                self._embedding_length = catalogue.embeddings.length or self._embedding_length
        kinds, length = dict(self._kinds), self._embedding_length
        for row, change in enumerate(changes):
            if properties := change.get("properties"):
                _check_kinds(properties, kinds, reads_money, row)
            if (vector := change.get("embedding")) and len(vector) != (
                length := length or len(vector)
            ):
                message = f"embedding has {len(vector)} numbers, and those of other items {length}"
                raise InputError(message, row=row, field="embedding")
        self._categories.take(x for change in changes for x in change.get("categories", ()))
        self._kinds, self._embedding_length = kinds, length

    def _blank_erased(self, events: Events) -> None:
        """The rows keep their places, and count as duplicates."""
        duplicates = self._facts.duplicates
        retries = () if events.skips_held else duplicates.retried_rows(events)
        for row in {*duplicates.erased_rows(events), *retries}:
            events.users[row] = events.items[row] = ""
            if events.ids:
                events.ids[row] = None


def _check_kinds(
    properties: dict[str, Any], kinds: dict[str, Kind], reads_money: bool, row: int
) -> None:
    """A property keeps the kind of its first value. Money is a number, unless that is text."""
    for name, value in properties.items():
        if value is None or (kind := kind_of(value)) == (held := kinds.get(name)):
            continue
        if reads_money and kind == "text" and held in ("number", None) and is_money(value):
            properties[name], kind = parse_decimals([value], name)[0], "number"
        if kinds.setdefault(name, kind) != kind:
            message = (
                f"the property {name} is {ARTICLES[kinds[name]]}, so it cannot be {value!r:.40}"
            )
            raise InputError(message, row=row, field=name)
        if len(kinds) > MAX_PROPERTIES:
            message = (
                f"a service holds up to {MAX_PROPERTIES} properties, and has no room for {name}"
            )
            raise InputError(message, row=row, field=name)
