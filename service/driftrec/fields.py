"""What an id, a time and a type may be, and the limits on a request: for HTTP and files alike."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from types import NoneType
from typing import cast
from unicodedata import normalize

from driftrec.errors import InputError

MAX_ID_BYTES = 1_024
MAX_LABEL_BYTES = 128  # an event's type or an item's category
MAX_TITLE_BYTES = 4_096
MAX_CATEGORIES = 100  # of one item
MAX_VALUE = 1e6  # the size of a rating, so that squared errors stay finite
MAX_BATCH = 10_000  # events, item changes or ids in one request
MAX_LIST = 1_000
MAX_BODY_BYTES = 32 << 20

MILLISECONDS_FROM = 1e11  # as seconds, this would be the year 5138
EARLIEST_TIME = datetime(1900, 1, 1, tzinfo=UTC).timestamp()

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UNROUTABLE = frozenset({"", ".", ".."})  # HTTP clients rewrite these in a path


def parse_id(value: str | int, field: str, row: int | None = None) -> str:
    """The id as text: 7 and "7" are one id, and "007" is another."""
    text = str(value)
    if text in _UNROUTABLE:
        raise InputError(f'{field} may not be empty, "." or ".."', row=row, field=field)
    return _checked_line(text, MAX_ID_BYTES, field, row)


def parse_ids(values: Sequence[str | int], field: str) -> list[str]:
    """`parse_id` for a column. Short, printable ids, the usual kind, pass in one sweep."""
    texts = list(map(str, values))
    if (
        max(map(len, texts), default=0) <= MAX_ID_BYTES // 4
        and "".join(texts).isprintable()
        and _UNROUTABLE.isdisjoint(texts)
    ):
        return texts
    return [parse_id(text, field, row) for row, text in enumerate(texts)]


def parse_label(text: str, field: str, row: int | None = None) -> str:
    return _checked_line(text, MAX_LABEL_BYTES, field, row)


def parse_type(text: str, field: str = "type", row: int | None = None) -> str:
    """Types match in any case and any Unicode spelling. Ids, which go back to the app, do not."""
    return parse_label(normalize("NFKC", text).strip().lower(), field, row)


def parse_time(value: float | str, field: str = "time", row: int | None = None) -> float:
    """Unix seconds, from seconds, milliseconds or ISO 8601, where no zone means UTC."""
    try:
        seconds = _seconds(value)
    except (ValueError, OverflowError):
        seconds = math.nan
    if not EARLIEST_TIME <= seconds < math.inf:
        raise InputError(
            f"{field} must be Unix seconds, milliseconds or ISO 8601, from the year 1900 on, "
            f"not {value!r:.40}",
            row=row,
            field=field,
        )
    return seconds


def parse_times(values: Sequence[float | str | None], now: float) -> list[float]:
    """Events' times, where None and the future are now. Past Unix seconds pass in one sweep."""
    kinds = set(map(type, values))
    if kinds == {NoneType}:
        return [now] * len(values)
    seconds = cast(list[float], list(values))
    is_plain = kinds == {float} and math.isfinite(sum(seconds))
    if is_plain and EARLIEST_TIME <= min(seconds) <= max(seconds) <= now:
        return seconds
    return [
        now if given is None else min(parse_time(given, "time", row), now)
        for row, given in enumerate(values)
    ]


def check_size(text: str, limit: int, field: str, row: int | None = None) -> str:
    if len(text.encode()) > limit:
        raise InputError(f"{field} is longer than {limit:,} bytes", row=row, field=field)
    return text


def _checked_line(text: str, limit: int, field: str, row: int | None) -> str:
    if _CONTROL.search(check_size(text, limit, field, row)):
        raise InputError(f"{field} contains a control character", row=row, field=field)
    return text


def _seconds(value: float | str) -> float:
    try:
        number = float(value)
    except (ValueError, TypeError):  # text, or a datetime
        moment = datetime.fromisoformat(str(value).strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return number / 1000 if number >= MILLISECONDS_FROM else number
