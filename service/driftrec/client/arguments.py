"""A caller's arguments as rows, paths and queries."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from driftrec.client.connection import encode
from driftrec.errors import InputError
from driftrec.schema.fields import Id, parse_id
from driftrec.schema.lists import JSON_TEXT
from driftrec.schema.vocabulary import EVENTS, simplify

Json = dict[str, Any]
Row = Mapping[str, Any]


def one_or_many(rows: Any) -> Iterator[Row]:
    for number, row in enumerate([rows] if isinstance(rows, Mapping) else rows):
        if not isinstance(row, dict | Mapping):
            advice = 'from a data frame, pass its `to_dict("records")`'
            raise InputError(f"each row must be a dict, not {row!r:.40}; {advice}", row=number)
        yield row


def has_id(event: Row) -> bool:
    return any(_is_id(key) and value is not None for key, value in event.items())


@lru_cache(1024)
def _is_id(key: str) -> bool:
    return simplify(str(key)) in EVENTS.names["id"]


def path_of(route: str, name: Id, field: str) -> str:
    return f"{route}/{quote(parse_id(name, field), safe='')}"


def query_of(options: Mapping[str, Any]) -> Json:
    return {
        name: encode(value).decode() if name in JSON_TEXT and not isinstance(value, str) else value
        for name, value in without_blanks(options).items()
    }


def without_blanks(options: Mapping[str, Any]) -> Json:
    return {name: value for name, value in options.items() if value is not None}
