"""A list's id, which says where the list came from, so that reports need no record of each list."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh32_intdigest

from driftrec.errors import InputError
from driftrec.schema.fields import MODEL_NAME

SERIAL_BITS = 20
PLACEMENT = r"[^\x00-\x1f\x7f-\x9f]{1,64}"
LIST_ID = re.compile(rf"[0-9a-f]{{5}}~{MODEL_NAME}~({MODEL_NAME})?~({PLACEMENT})?")
_ORIGIN_FROM = 6


class Origin(NamedTuple):
    model: str
    experiment: str  # these two may be empty
    placement: str


def list_id(origin: Origin, user: str | None, items: Sequence[str]) -> str:
    """The same list has the same id on every replica."""
    serial = xxh32_intdigest("\0".join([user or "", *items]).encode()) >> 32 - SERIAL_BITS
    return f"{serial:05x}~{'~'.join(origin)}"


def origin_text(id_: str) -> str:
    return id_[_ORIGIN_FROM:]


@lru_cache(4096)
def origin_of(text: str) -> Origin:
    return Origin(*text.split("~", 2))


def parse_list_ids(ids: Sequence[str | None], field: str) -> list[str | None]:
    for row, id_ in enumerate(ids):
        if id_ and not LIST_ID.fullmatch(id_):
            message = f"{field} must be the `recommendation` of a list, not {id_!r:.60}"
            raise InputError(message, row=row, field=field)
    return [id_ or None for id_ in ids]


def parse_placement(text: str, field: str) -> str:
    if text and not re.fullmatch(PLACEMENT, text):
        raise InputError(f"{field} is up to 64 characters on one line", field=field)
    return text
