"""What may enter the log: nothing past a limit, and no id that has been erased."""

from collections.abc import Callable, Iterable

from msgspec import structs

from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.removal import is_missing, is_stale
from driftrec.errors import InputError
from driftrec.schema.events import Events
from driftrec.schema.fields import MAX_ALL_CATEGORIES, MAX_TYPES
from driftrec.schema.items import ItemChange
from driftrec.schema.records import ItemChanges, Merge, Record, Restore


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

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        types, catalogue = facts.types, facts.catalogue
        self._types = _Quota("type", MAX_TYPES, types.used - 1, lambda x: types.find(x) is not None)
        self._categories = _Quota(
            "categories", MAX_ALL_CATEGORIES, catalogue.category_count, catalogue.has_category
        )

    def admit(self, record: Record) -> Record:
        """The record to log in its place."""
        match record:
            case Events():
                if record.types:
                    self._types.take(dict.fromkeys(record.types))
                if self._facts.duplicates.erasures:
                    self._blank_erased(record)
            case ItemChanges(changes):
                self._take_categories(changes)
            case Merge() if is_stale(self._facts, record):
                return Restore()
            case Restore():
                items = [item for item in record.items if is_missing(self._facts, item["item"])]
                merges = [merge for merge in record.merges if not is_stale(self._facts, merge)]
                self._take_categories(items)
                return structs.replace(record, items=items, merges=merges)
        return record

    def _take_categories(self, changes: list[ItemChange]) -> None:
        self._categories.take(x for change in changes for x in change.get("categories", ()))

    def _blank_erased(self, events: Events) -> None:
        """The rows keep their places, and count as duplicates."""
        duplicates = self._facts.duplicates
        retries = () if events.skips_held else duplicates.retried_rows(events)
        for row in {*duplicates.erased_rows(events), *retries}:
            events.users[row] = events.items[row] = ""
            if events.ids:
                events.ids[row] = None
