"""Filters in MongoDB's notation, and the rules that are built on them."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from driftrec.errors import InputError
from driftrec.schema.properties import MAX_NUMBER
from driftrec.schema.times import parse_expiry

MAX_CLAUSES, MAX_DEPTH, MAX_OPERANDS = 64, 8, 1_000  # of a filter
MAX_BOOSTS, MAX_CAPS, MAX_BOOST = 8, 4, 1e6
_BOUNDS = ("$lt", "$lte", "$gt", "$gte")
_OPERATORS = "$eq, $ne, $lt, $lte, $gt, $gte, $in, $nin, $exists and $not"


class OneOf(NamedTuple):
    name: str
    values: tuple[Any, ...]


class Within(NamedTuple):
    name: str
    bounds: dict[str, Any]  # by operator


class Exists(NamedTuple):
    name: str


class Not(NamedTuple):
    part: "Filter"


class AllOf(NamedTuple):
    parts: tuple["Filter", ...]


class AnyOf(NamedTuple):
    parts: tuple["Filter", ...]


Filter = OneOf | Within | Exists | Not | AllOf | AnyOf


class BoostInput(Struct, forbid_unknown_fields=True):
    filter: dict[str, Any]
    by: Annotated[float, Meta(ge=1 / MAX_BOOST, le=MAX_BOOST)]


class Boost(NamedTuple):
    filter: Filter
    by: float


class Cap(NamedTuple):
    name: str  # of a property
    most: int  # entries for one of its values


def parse_filter(given: Mapping[str, Any] | str, field: str) -> Filter:
    return _Parser(field).filter(_decoded(given, field), 1)


def parse_boosts(given: Any, field: str) -> list[Boost]:
    given = _decoded(given, field)
    try:
        boosts = msgspec.convert([given] if isinstance(given, dict) else given, list[BoostInput])
    except msgspec.ValidationError as error:
        shape = 'a list such as [{"filter": {"sale": true}, "by": 3}]'
        raise InputError(f"{field} must be {shape}: {error!s:.200}", field=field) from None
    if len(boosts) > MAX_BOOSTS:
        raise InputError(f"a list takes up to {MAX_BOOSTS} boosts", field=field)
    return [Boost(parse_filter(boost.filter, field), boost.by) for boost in boosts]


def parse_caps(texts: list[str], field: str) -> list[Cap]:
    caps = [text.rpartition(":")[::2] for text in texts]
    for name, most in caps:
        if not (name and most.strip().isdecimal() and len(most) < 9 and int(most)):
            message = f"{field} must be a property and a number from 1, such as brand:2"
            raise InputError(message, field=field)
    if len(caps) > MAX_CAPS:
        raise InputError(f"{field} takes up to {MAX_CAPS} properties", field=field)
    return [Cap(name, int(most)) for name, most in caps]


def _decoded(given: Any, field: str) -> Any:
    try:
        return msgspec.json.decode(given) if isinstance(given, str) else given
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{field} is not valid JSON: {error}", field=field) from None


class _Parser:
    def __init__(self, field: str) -> None:
        self._field, self._clauses, self._operands = field, 0, 0

    def filter(self, given: Any, depth: int) -> Filter:
        self._count(given, depth, "must be an object, such as " + '{"price": {"$lt": 50}}')
        parts: list[Filter] = []
        for key, value in given.items():
            if key == "$not":
                parts.append(Not(self.filter(value, depth + 1)))
            elif key in ("$and", "$or"):
                if not (isinstance(value, list | tuple) and value):
                    raise self._error(f"needs a list of filters after {key}")
                group = AllOf if key == "$and" else AnyOf
                parts.append(group(tuple(self.filter(part, depth + 1) for part in value)))
            elif str(key).startswith("$"):
                raise self._error(f"has {key!r:.40} in place of a property, $and, $or or $not")
            else:
                parts.append(
                    self._tests(key, value if type(value) is dict else {"$eq": value}, depth)
                )
        return _all_of(parts)

    def _tests(self, name: str, tests: Any, depth: int) -> Filter:
        self._count(tests or None, depth, f"needs an operator such as $eq for {name!r:.60}")
        parts: list[Filter] = []
        bounds = {}
        for operator, operand in tests.items():
            if operator in _BOUNDS:
                bounds[operator] = self._operand(name, operand)
            elif operator in ("$eq", "$ne", "$in", "$nin"):
                values = operand if operator.endswith("in") else [operand]
                if not isinstance(values, list | tuple):
                    raise self._error(f"needs a list after {operator} for {name!r:.60}")
                test: Filter = OneOf(
                    name, tuple(self._operand(name, x) for x in values if x is not None)
                )
                test = AnyOf((test, Not(Exists(name)))) if None in values else test
                parts.append(Not(test) if operator in ("$ne", "$nin") else test)
            elif operator == "$exists" and isinstance(operand, bool):
                parts.append(Exists(name) if operand else Not(Exists(name)))
            elif operator == "$exists":
                raise self._error(f"needs true or false after $exists for {name!r:.60}")
            elif operator == "$not":
                parts.append(Not(self._tests(name, operand, depth + 1)))
            else:
                raise self._error(f"has the operator {operator!r:.40}; there are {_OPERATORS}")
        return _all_of([*parts, Within(name, bounds)] if bounds else parts)

    def _operand(self, name: str, value: Any) -> Any:
        self._operands += 1
        if self._operands > MAX_OPERANDS:
            raise self._error(f"may hold up to {MAX_OPERANDS:,} values")
        if not isinstance(value, str | int | float):
            advice = "; for any of several values, use $in" * isinstance(value, list)
            raise self._error(f"cannot compare {name!r:.60} with {value!r:.40}{advice}")
        if name == "published" and not isinstance(value, bool):
            return parse_expiry(value, name)
        if not isinstance(value, str) and not (
            abs(value) <= MAX_NUMBER**2 and math.isfinite(value)
        ):
            raise self._error(f"has a number for {name!r:.60} that is too large")
        return value

    def _count(self, given: Any, depth: int, problem: str) -> None:
        if not isinstance(given, Mapping):
            raise self._error(problem)
        self._clauses += sum(not str(key).startswith("$") for key in given) or not given
        if depth > MAX_DEPTH or self._clauses > MAX_CLAUSES:
            raise self._error(f"may have up to {MAX_CLAUSES} clauses, {MAX_DEPTH} levels deep")

    def _error(self, problem: str) -> InputError:
        return InputError(f"a filter {problem}", field=self._field)


def _all_of(parts: list[Filter]) -> Filter:
    """Ranges cost the most, so they come last and pass over what the others have ruled out."""
    if len(parts) == 1:
        return parts[0]
    return AllOf(tuple(sorted(parts, key=lambda part: not isinstance(part, OneOf))))
