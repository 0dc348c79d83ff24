"""Items' properties: their names, their kinds and their limits."""

from collections.abc import Mapping
from typing import Any, Literal

from driftrec.errors import InputError
from driftrec.schema.fields import MAX_CATEGORIES, parse_label

Kind = Literal["number", "boolean", "text", "list"]
Value = float | bool | str | list[str]

MAX_PROPERTIES = 200  # in a service
MAX_TEXT_BYTES = 2_048
MAX_NUMBER = 2**53  # whole numbers are exact up to here
BUILT_IN: dict[str, Kind] = {"categories": "list", "published": "number"}  # filters take these too
ARTICLES = {"number": "a number", "boolean": "true or false", "text": "text", "list": "a list"}

_KINDS: dict[type, Kind] = {int: "number", float: "number", bool: "boolean", str: "text"}
_checked_names: set[str] = set()


def kind_of(value: Value) -> Kind:
    return _KINDS.get(type(value), "list")


def parse_name(name: str, row: int | None = None) -> str:
    if not name or name[0] == "$" or "," in name or name in BUILT_IN:
        raise InputError(
            f"a property cannot be called {name!r:.60}; its name may not be empty, `categories` or "
            "`published`, start with $ or hold a comma",
            row=row,
            field="properties",
        )
    return parse_label(name, "a property's name", row)


def parse_value(value: Any, name: str, row: int | None = None) -> None:
    kind, problem = type(value), None
    if kind is str:
        if len(value) > MAX_TEXT_BYTES // 4 and len(value.encode()) > MAX_TEXT_BYTES:
            problem = f"is longer than {MAX_TEXT_BYTES:,} bytes"
    elif kind is float or kind is int:
        if not -MAX_NUMBER <= value <= MAX_NUMBER:
            problem = "is too large to be exact; send it as text"
    elif kind is list and all(type(member) is str for member in value):
        if len(value) > MAX_CATEGORIES:
            problem = f"has more than {MAX_CATEGORIES} members"
        for member in value:
            parse_value(member, name, row)
    elif kind is not bool and value is not None:
        problem = f"must be text, a number, true, false or a list of text, not {value!r:.40}"
    if problem:
        raise InputError(f"the property {name} {problem}", row=row, field=name)


def parse_properties(given: Mapping[str, Any], _: str, row: int | None = None) -> dict[str, Any]:
    if len(given) > MAX_PROPERTIES:
        raise InputError(f"more than {MAX_PROPERTIES} properties", row=row, field="properties")
    if not _checked_names.issuperset(given):  # most items have the same ones
        if len(_checked_names) > MAX_PROPERTIES:
            _checked_names.clear()
        _checked_names.update([parse_name(name, row) for name in given])
    for name, value in given.items():
        parse_value(value, name, row)
    return dict(given)
