"""The fields of flat or nested records, with what a sample of their values shows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec

from driftrec import host_clock
from driftrec.schema.cells import NOBODY
from driftrec.schema.origins import LIST_ID
from driftrec.schema.times import COMPACT, LATEST_EVENT, is_date, unix_seconds

Path = tuple[str | None, ...]  # keys, where None stands for each member of a list
Look = Literal["moment", "day", "clock", "unix", "compact", "call", "list_id", "list", ""]

_LOOKED_AT = 20  # values of a field
_MOST_DEPTH = 8
_YEAR_1995, _YEAR = 788_918_400, 31_536_000
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)? ?([AaPp][Mm])?")
_CALLS = frozenset({"track", "page", "screen", "identify", "group", "alias"})  # of Segment's API


class Field(NamedTuple):
    path: Path
    filled: int  # a bit for each sampled record that has a value here
    look: Look
    column: int = 0  # of a table, whose name is the first key

    @property
    def name(self) -> str:
        return ".".join(key for key in self.path if key is not None)

    @property
    def list_path(self) -> Path:
        """The path of a member of the innermost list that holds it."""
        path = self.path
        return path[: len(path) - path[::-1].index(None)] if None in path else ()


def list_paths(path: Path) -> list[Path]:
    """The path of a member of each list along a path, outermost first."""
    return [path[: place + 1] for place, key in enumerate(path) if key is None]


def fields_of(records: Iterable[Any], column: int = 0) -> list[Field]:
    filled: dict[Path, int] = {}
    values: dict[Path, list[Any]] = {}
    for number, record in enumerate(records):
        for path, value in _leaves(record, ()):
            samples = values.setdefault(path, [])
            if value is not None and value != "" and value not in NOBODY:
                filled[path] = filled.get(path, 0) | 1 << number
                if len(samples) < _LOOKED_AT:
                    samples.append(value)
    holders = {path[:-1] for path in values if path[-1] is None}
    holders |= {member[:-1] for path in values for member in list_paths(path)}
    return [
        Field(path, filled.get(path, 0), _look(samples, path in holders), column)
        for path, samples in values.items()
    ]


def opened(value: Any, starts: tuple[str, ...] = ("[{",)) -> Any:
    """Warehouses keep a list of products as JSON text."""
    if isinstance(value, str) and value.startswith(starts):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(value)
    return value


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if not isinstance(value := opened(value), dict | list):
        yield path, value
    elif len(path) < _MOST_DEPTH:
        if isinstance(value, list):
            yield path, None
        members = value.items() if isinstance(value, dict) else ((None, x) for x in value)
        for key, member in members:
            yield from _leaves(member, (*path, key))


def _look(values: Sequence[Any], holds_list: bool) -> Look:
    if not values:
        return "list" if holds_list else ""
    texts = [str(value) for value in values]
    if _CALLS.issuperset(texts):
        return "call"
    if all(map(LIST_ID.fullmatch, texts)):
        return "list_id"
    if all(map(_CLOCK.fullmatch, texts)):
        return "clock"
    if all(re.fullmatch(COMPACT, text) for text in texts):
        return "compact"
    if all(map(_is_unix_time, texts)):
        return "unix"
    if 2 * sum(map(is_date, texts)) > len(texts):  # a bad cell is then refused by its line
        return "moment" if any(":" in text for text in texts) else "day"
    return ""


def _is_unix_time(text: str) -> bool:
    if not re.fullmatch(r"[0-9]{9,19}(\.[0-9]+)?", text):
        return False
    return bool(_YEAR_1995 <= unix_seconds(float(text), LATEST_EVENT) <= host_clock.now() + _YEAR)
