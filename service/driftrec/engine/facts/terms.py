"""Turns what the catalogue says of an item into terms, for any language and any fields."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
from xxhash import xxh32_intdigest

from driftrec.kernels.arrays import Array
from driftrec.kernels.terms import (
    CATEGORIES,
    DESCRIPTION,
    EMBEDDING,
    FIELD_SHIFT,
    FIELDS,
    HASH_SHIFT,
    HASHES,
    PROPERTIES,
    TERMS,
    TITLE,
)
from driftrec.schema.items import Item

VERSION = 1  # raise it, and blend's layout, when an item's terms come out differently
_TEXTS = {TITLE: "title", DESCRIPTION: "description", EMBEDDING: "embedding"}
_STEM = 7  # letters, which stands in for a stemmer in every language
_TEXT_READ = 2_000  # characters
_LONGEST_LABEL = 80  # characters; a longer text is read for its words
_PROJECTIONS, _EMBEDDING_TERMS = 1024, 14
_YEARS, _YEARS_A_BAND, _BANDS_A_DOUBLING = range(1500, 2100), 4, 1.5

# Scripts without spaces are read in pairs of characters. Marks belong to their word.
_UNSPACED = "\u0e00-\u0eff\u0f00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUNS = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+)")
_PLAIN_WORDS = re.compile(rf"([a-z0-9]{{1,{_STEM}}})[a-z0-9]*")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")


def terms_of(
    items: list[Item], properties: dict[str, list[Any]], vectors: list[Array | None]
) -> Array:
    """A row for each item. `properties` has a value for each, by name."""
    columns = [[_labels(name, x) for x in values] for name, values in sorted(properties.items())]
    rows = np.zeros((len(items), TERMS), np.uint32)
    for row, (item, vector, *labels) in enumerate(zip(items, vectors, *columns, strict=True)):
        groups = [
            [_term(TITLE, word) for word in words_of(item.title or "")],
            _labels("categories", list(item.categories)),
            _in_turns(labels),
            _directions(vector),
            _combination(item.categories) + [_term(DESCRIPTION, x) for x in _keywords(item)],
        ]
        terms = _distinct(chain(*groups))
        if len(terms) > TERMS:
            terms = _distinct(_in_turns(groups))[:TERMS]
        rows[row, : len(terms)] = terms
    return rows


def source_of(term: int, item: dict[str, Any]) -> dict[str, Any] | None:
    """The `field` of a described item that a term is from, and for a label its `value`."""
    if [own >> HASH_SHIFT for own in _combination(item["categories"])] == [term >> HASH_SHIFT]:
        return {"field": "categories"}
    if name := _TEXTS.get(term >> FIELD_SHIFT & FIELDS - 1):
        return {"field": name}
    for name, value in ("categories", item["categories"]), *item.get("properties", {}).items():
        for member in value if isinstance(value, list) else [value]:
            if any(own >> HASH_SHIFT == term >> HASH_SHIFT for own in _labels(name, member)):
                is_label = isinstance(member, str | bool) and len(str(member)) <= _LONGEST_LABEL
                return {"field": name, "value": member} if is_label else {"field": name}
    return None


def words_of(text: str) -> list[str]:
    if (text := text[:_TEXT_READ]).isascii():
        return _PLAIN_WORDS.findall(text.lower())
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    words = []
    for run, word in _RUNS.findall(text.casefold()):
        words += [run[n : n + 2] for n in range(max(1, len(run) - 1))] if run else [word[:_STEM]]
    return words


@lru_cache(1 << 16)
def _term(field: int, text: str) -> int:
    """A word is the same term in a title as in a description."""
    return (xxh32_intdigest(text.encode()) % (HASHES - 1) + 1) << HASH_SHIFT | field << FIELD_SHIFT


def _keywords(item: Item) -> list[str]:
    """The longer and the more often used first, since no list of stop words fits every language."""
    if not item.description:
        return []
    counts = Counter(words_of(item.description))
    return sorted(counts, key=lambda word: -(len(word) ** 2) * min(counts[word], 3))[:TERMS]


def _combination(labels: Sequence[str]) -> list[int]:
    """An item's categories together describe it, and are rare even where each is common."""
    return [_term(DESCRIPTION, "\0".join(sorted(labels)))] if len(labels) > 1 else []


def _labels(name: str, value: Any) -> tuple[int, ...]:
    if value is None:
        return ()
    if type(value) is list:
        return tuple(term for member in value for term in _text_labels(name, member))
    if type(value) is str:
        return _text_labels(name, value)
    if type(value) is not bool and value:
        is_year = type(value) is int and value in _YEARS
        band = math.floor(_BANDS_A_DOUBLING * math.log2(abs(value)))
        value = value // _YEARS_A_BAND if is_year else (value > 0, band)
    return _text_labels(name, str(value))


@lru_cache(1 << 16)
def _text_labels(name: str, text: str) -> tuple[int, ...]:
    if name == "categories":
        return (_term(CATEGORIES, f"{name}\0{text.casefold()}"),)
    if not text or "://" in text:
        return ()
    field = PROPERTIES + xxh32_intdigest(name.encode()) % (FIELDS - PROPERTIES)
    if len(text) > _LONGEST_LABEL:
        return tuple(_term(field, word) for word in _keywords(Item(description=text))[:8])
    return (_term(field, f"{name}\0{text.casefold()}"),)


@lru_cache(2)
def _projection(length: int) -> Array:
    return np.random.RandomState(length).normal(size=(_PROJECTIONS, length)).astype(np.float32)


def _directions(vector: Array | None) -> list[int]:
    """Those of many fixed directions along which it reaches furthest. Near vectors share some."""
    if vector is None or not vector.any():
        return []
    reach = _projection(len(vector)) @ vector
    furthest = np.argsort(-np.abs(reach), kind="stable")[:_EMBEDDING_TERMS].tolist()
    return [_term(EMBEDDING, f"\0{n} {reach[n] > 0}") for n in furthest]


def _in_turns(groups: Any) -> list[int]:
    """So that each group keeps its first terms if the row is cut."""
    return [term for turn in islice(zip_longest(*groups), TERMS) for term in turn if term]


def _distinct(terms: Any) -> list[int]:
    firsts: dict[int, int] = {}
    for term in terms:
        firsts.setdefault(term >> HASH_SHIFT, term)
    return list(firsts.values())
