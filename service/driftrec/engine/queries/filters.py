"""Works a filter out over the catalogue's columns, as a bitmap of the items that pass."""

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from driftrec.engine.facts.catalogue import Catalogue
from driftrec.engine.facts.columns import Column, Numbers, Texts
from driftrec.errors import InputError
from driftrec.kernels.arrays import Array
from driftrec.schema.filters import AllOf, AnyOf, Exists, Filter, Not, OneOf
from driftrec.schema.properties import ARTICLES, kind_of

_MOST_ORDERED_TEXTS = 20_000
_COMPARISONS = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}


def column_of(catalogue: Catalogue, name: str, option: str) -> Column:
    if (column := catalogue.column(name)) is None:
        known = ", ".join(sorted(catalogue.properties)[:30]) or "none"
        message = f"no item has the property {name!r:.80}; the catalogue has {known}"
        raise InputError(message, field=option)
    return column


def passing(catalogue: Catalogue, test: Filter, among: Array, option: str = "filter") -> Array:
    """Those items of a bitmap that pass. The bitmap is left as it is."""
    if isinstance(test, AllOf):
        for part in test.parts:
            among = passing(catalogue, part, among, option)
        return among
    if isinstance(test, AnyOf):
        found = np.zeros_like(among)
        for part in test.parts:
            found |= passing(catalogue, part, among, option)
        return found
    if isinstance(test, Not):
        return np.asarray(among ^ passing(catalogue, test.part, among, option))

    column = column_of(catalogue, test.name, option)
    if isinstance(test, Exists):
        return np.asarray(among & column.present[: len(among)])
    if isinstance(test, OneOf):
        _check(column, test.name, test.values, option)
        return column.one_of(test.values, among)
    _check(column, test.name, test.bounds.values(), option)
    if isinstance(column, Numbers):
        return column.between(*_ends(test.bounds), among)
    assert isinstance(column, Texts)
    if column.labels.used > _MOST_ORDERED_TEXTS:
        problem = f"has over {_MOST_ORDERED_TEXTS:,} texts, too many to order; send it as a number"
        raise InputError(f"the property {test.name} {problem}", field=option)
    for sign, bound in test.bounds.items():
        among = column.one_of([x for x in column.distinct() if _COMPARISONS[sign](x, bound)], among)
    return among


def _ends(bounds: dict[str, Any]) -> tuple[float, float]:
    """The least number within the bounds, and the least above them."""
    low, high = -math.inf, math.inf
    for sign, bound in bounds.items():
        end = math.nextafter(bound, math.inf) if sign in ("$gt", "$lte") else bound
        low, high = (max(low, end), high) if sign.startswith("$g") else (low, min(high, end))
    return low, high


def _check(column: Column, name: str, values: Iterable[Any], option: str) -> None:
    kind = "text" if column.kind == "list" else column.kind
    for value in values:
        if kind_of(value) != kind:
            message = f"the property {name} is {ARTICLES[column.kind]}, so it cannot be compared"
            raise InputError(f"{message} with {value!r:.40}", field=option)
