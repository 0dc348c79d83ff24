"""What the client takes and gives."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Required, TypedDict

from msgspec import Struct

Id = str | int
Time = float | str | datetime


class Event(TypedDict, total=False):
    user: Required[Id]
    item: Required[Id]
    time: Time
    type: str
    value: float
    id: Id


class Item(TypedDict, total=False):
    item: Required[Id]
    title: str | None
    categories: Sequence[str]
    hidden: bool
    expires: Time | None


class ListOptions(TypedDict, total=False):
    include_seen: bool
    seen_types: Sequence[str]
    exclude: Sequence[Id]
    category: Sequence[str]
    cursor: str | None
    explain: bool
    explore: float
    after: str | None


class Receipt(Struct, frozen=True):
    """What a write did. Pass `offset` as `after` to read it from another replica."""

    accepted: int = 0  # events
    duplicates: int = 0
    updated: int = 0  # items
    offset: str | None = None

    def __add__(self, later: "Receipt") -> "Receipt":
        return Receipt(
            self.accepted + later.accepted,
            self.duplicates + later.duplicates,
            self.updated + later.updated,
            later.offset,
        )


class Entry(Struct, frozen=True, omit_defaults=True):
    item: str
    score: float
    title: str | None = None
    reason: dict[str, Any] | None = None


class Listing(Struct, frozen=True, omit_defaults=True, kw_only=True):
    user: str | None = None
    items: list[Entry]
    source: str
    next: str | None = None  # the `cursor` of the following page
