"""The one parser of times, for HTTP, files and exports. A time with no zone is in UTC."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from types import NoneType
from typing import Any, Literal, cast
from zoneinfo import ZoneInfo

from driftrec.errors import InputError

Time = int | float | str
Order = Literal["day-first", "month-first"]

EARLIEST = datetime(1900, 1, 1, tzinfo=UTC).timestamp()
# The most seconds that a number can be. A larger one counts milliseconds, or less still.
LATEST_EVENT = 1e11  # the year 5138, or 1973 in milliseconds
LATEST_EXPIRY = 2.535e11  # just past the year 9999, which stands for "never" in many databases
COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?"  # 20240131, perhaps with 134500

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
# Hours ahead of UTC. CST, IST and AST each name several zones, so they are refused.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2}
_ZONES |= {"eet": 2, "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10}
_ZONES |= {"aedt": 11, "nzst": 12, "nzdt": 13, "brt": -3, "edt": -4, "est": -5, "cdt": -5}
_ZONES |= {"mdt": -6, "mst": -7, "pdt": -7, "pst": -8, "hst": -10}

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_SPELLING = re.compile(
    rf"{_WEEKDAY}{_PART}[-/., ]+{_PART}[-/., ]+(\d{{1,4}})"
    r"(?:(?:[,:t]| at)? ?(?<!\d)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?)? ?(.*)",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"([A-Za-z ]+ \d\d?) (\d\d?:.*) (\d{4})")  # as `date` prints it
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(\d\d?):?(\d\d)?(?: .*|\[.*\])?", re.IGNORECASE)
_UNREAD = math.nan, math.nan


class DateOrderError(InputError):
    """A date such as 01/02/2024, in a column that does not settle it."""


def is_date(text: str) -> bool:
    """Whether it spells out a day. A number does not."""
    could_be = len(text) < 100 and re.search(r"\d[-/., ]+\w+[-/., ]+\d|[a-z] \d+\w*,? \d", text)
    return bool(could_be) and not all(map(math.isnan, _readings(text, LATEST_EVENT, False)))


def unix_seconds(number: Any, latest: float) -> Any:
    """From seconds to nanoseconds, told apart by size. It takes an array too."""
    return number / 1000 ** sum((number >= latest * size) * 1 for size in (1, 1e3, 1e6))


def parse_column(
    cells: Sequence[Any], field: str, latest: float, order: Order | None = None
) -> list[float]:
    """Unix seconds. The whole column settles what 20240131 and 01/02/2024 mean."""
    is_compact = all(re.fullmatch(COMPACT, str(x).strip()) for x in cells if _number(x) is not None)
    readings = [_readings(cell, latest, is_compact) for cell in cells]
    lead = sum(math.isnan(second) - math.isnan(first) for first, second in readings)
    is_month_first = order == "month-first" if order else lead < 0
    for row, (first, second) in enumerate(readings):
        if not EARLIEST <= (second if is_month_first else first) <= latest * 1000:
            problem = "is not a date or a Unix time from 1900 on; write it as in ISO 8601, "
            problem += "like 2024-01-31 13:45:00 +01:00"
            raise InputError(f"the {field} {cells[row]!r:.60} {problem}", row=row, field=field)
        if abs(first - second) > 0 and not (
            order or lead or re.match(r"\s*\d+\.\d+\.", cells[row])
        ):
            problem = "could have the day or the month first"
            raise DateOrderError(f"the {field} {cells[row]!r:.60} {problem}", row=row, field=field)
    return [reading[is_month_first] for reading in readings]


def parse_expiry(value: Time, field: str, row: int | None = None) -> float:
    try:
        return min(parse_column([value], field, LATEST_EXPIRY)[0], LATEST_EXPIRY - 1)
    except InputError as error:
        raise InputError(error.message, row=row, field=field) from None


def parse_times(values: Sequence[Time | None], now: float) -> list[float]:
    """Events' times, where None and the future are now. Past Unix seconds pass in one sweep."""
    kinds = set(map(type, values))
    if kinds == {NoneType}:
        return [now] * len(values)
    numbers = cast("list[float]", values)
    if kinds and kinds <= {int, float}:
        least = 1e8 if int in kinds else EARLIEST  # an integer below that may be 20240131
        if least <= min(numbers) <= max(numbers) <= now and math.isfinite(sum(numbers)):
            return list(map(float, numbers))
    seconds = parse_column(values, "time", LATEST_EVENT)
    return [min(time, now) for time in seconds]


def _number(cell: Any) -> float | None:
    if cell is None or (isinstance(cell, str) and ":" in cell):  # spares most dates an exception
        return None
    try:
        return float(cell)
    except OverflowError:
        return math.inf
    except (ValueError, TypeError):
        return None


def _readings(cell: Any, latest: float, is_compact: bool) -> tuple[float, float]:
    """With the day first, and with the month first. None is the latest time."""
    if cell is None:
        return latest, latest
    if (number := _number(cell)) is not None and not is_compact:
        return (seconds := unix_seconds(number, latest)), seconds
    text = str(cell).strip()
    if number is not None:
        text = f"{text[:8]}T{text[8:] or '00'}"
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        return seconds, seconds
    return _spelled(" ".join(text.split())) if len(text) < 100 else _UNREAD


def _spelled(text: str) -> tuple[float, float]:
    moved = _YEAR_LAST.fullmatch(text)
    found = _SPELLING.fullmatch(moved.expand(r"\1 \3 \2") if moved else text)
    if not found or (zone := _zone(found[8])) is None:
        return _UNREAD
    first, second, third, hour, minute, seconds, half, _ = found.groups("")
    if half and not 1 <= int(hour) <= 12:
        return _UNREAD
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)

    def reading(year: str, month: str, day: str) -> float:
        try:
            century = 0 if len(year) > 2 else 2000 if int(year) < 69 else 1900
            number = _MONTH_NUMBERS.get(month.lower()) or int(month)
            start = datetime(century + int(year), number, int(day), hours, int(minute or 0))
            past = float(seconds.replace(",", ".") or 0)
            return start.replace(tzinfo=zone).timestamp() + past if past < 61 else math.nan
        except ValueError:
            return math.nan

    if len(first) == 4 and first.isdigit():
        return (only := reading(first, second, third)), only
    if first.isdigit() and second.isdigit():
        return reading(third, second, first), reading(third, first, second)
    only = reading(third, second, first) if first.isdigit() else reading(third, first, second)
    return only, only


@lru_cache(256)
def _zone(text: str) -> tzinfo | None:
    with suppress(ValueError, KeyError, OSError):
        if offset := _OFFSET.fullmatch(text):
            minutes = 60 * int(offset[2]) + int(offset[3] or 0)
            return timezone(timedelta(minutes=minutes if offset[1] == "+" else -minutes))
        if "/" in text:
            return ZoneInfo(text)
        return timezone(timedelta(hours=_ZONES[text.lower() or "utc"]))
    return None
