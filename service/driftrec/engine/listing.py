"""The shape of a request for a list, and of its answer."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from driftrec.errors import InputError
from driftrec.kernels.arrays import Array

MAX_PAGED = 2000  # items; a cursor names them all, and must fit in a URL


class ListRequest(Struct, kw_only=True):
    """With no user, history or `similar_to`, this asks what is trending."""

    now: float  # for expiry
    user: str | None = None
    similar_to: str | None = None
    history: Sequence[str] = ()
    candidates: Sequence[str] | None = None
    n: int = 10
    include_seen: bool = False
    seen_types: Sequence[str] = ()
    exclude: Sequence[str] = ()
    category: Sequence[str] = ()
    cursor: str | None = None
    explain: bool = False
    explore: float = 0.0


class Entry(Struct, omit_defaults=True, gc=False):
    item: str
    score: float
    title: str | None = None
    reason: dict[str, Any] | None = None


class Listing(Struct, omit_defaults=True, kw_only=True):
    user: str | None = None
    items: list[Entry]
    source: Literal["model", "trending"]
    next: str | None = None


def write_cursor(listed: Array) -> str:
    """A cursor is the slots of the items listed so far, so any replica can go on from it.

    A candidate that has no slot stands as -1 - its place among the candidates.
    """
    return urlsafe_b64encode(listed.tobytes()).decode().rstrip("=")


def read_cursor(cursor: str, item_count: int) -> Array:
    try:
        listed = np.frombuffer(bytearray(urlsafe_b64decode(cursor + "==")), np.int32)
    except ValueError:
        listed = None
    if listed is None or not 0 < len(listed) <= MAX_PAGED or listed.max() >= item_count:
        raise InputError("cursor is not the `next` of an earlier answer", field="cursor")
    return listed
