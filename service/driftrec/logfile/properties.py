"""What a catalogue's column holds: numbers, yes and no, lists or text. It takes distinct cells."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from driftrec.errors import InputError
from driftrec.schema.cells import NOBODY, parse_decimals
from driftrec.schema.paths import opened
from driftrec.schema.properties import Kind
from driftrec.schema.vocabulary import simplify

Texts = Sequence[str | None]

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_FLAGS = _BOOLEANS | {"1": True, "0": False}
_CODE_NAME = re.compile(r".*(id|sku|isbn|ean|gtin|upc|mpn|asin|codes?|zip|phone)")
_CODE = re.compile(r"0\d|\d{16}")
_PLURAL = re.compile(r".*(?<![sui])s|.*list")
_PROSE = re.compile(r".*(notes|details|comments|instructions|reviews|specs|dimensions)")
_LONGEST_MEMBER = 64  # characters, in a list that nothing else marks as one
_NO_LABEL = {"", "(no genres listed)"}  # the second is MovieLens's


def without_blanks(texts: Texts) -> list[str | None]:
    """Among codes such as DE and FR, NA is one of them."""
    others = [text for text in texts[:100] if text is not None and text not in NOBODY]
    has_codes = others and all(re.fullmatch("[A-Z]{2,5}", text) for text in others)
    blanks = NOBODY - {"NA"} if has_codes else NOBODY
    return [None if text in blanks else text for text in texts]


def parse_property(texts: Texts, name: str, kind: Kind | None) -> list[Any]:
    """Values of the kind that the service has for this property, or else of the one that fits."""
    texts = without_blanks(texts)
    filled, simple = [text for text in texts if text is not None], simplify(name)
    flags = _FLAGS if kind or name.endswith("?") else _BOOLEANS
    if kind in ("boolean", None):
        stray = next((text for text in filled if text.lower() not in flags), None)
        if stray is None:
            return [text and flags[text.lower()] for text in texts]
        if kind:
            message = f"the {name} {stray!r:.60} is neither true nor false"
            raise InputError(message, row=texts.index(stray), field=name)
    is_code = _CODE_NAME.fullmatch(simple) or any(map(_CODE.match, filled))
    if kind == "number" or (not kind and simple == "price"):
        return parse_decimals(texts, name)
    if not (kind or is_code):
        with suppress(InputError):
            return parse_decimals(texts, name)
    if kind == "list" or (not kind and _holds_lists(filled, simple)):
        return parse_lists(texts, name, is_sure=True)
    return texts


def parse_lists(texts: Texts, name: str, is_sure: bool = False) -> list[list[str] | None]:
    """Each cell's members: from JSON, or split on the mark that the column uses."""
    plain = [text for text in texts if text is not None and _written_list(text) is None]
    mark = _mark(plain, is_sure or bool(_PLURAL.fullmatch(simplify(name))))
    return [None if text is None else _members(text, mark) for text in texts]


def _holds_lists(texts: list[str], name: str) -> bool:
    if any(_written_list(text) is not None for text in texts):
        return True
    mark = not _PROSE.fullmatch(name) and _mark(texts, bool(_PLURAL.fullmatch(name)))
    members = (member for text in texts for member in _members(text, mark or None))
    return bool(mark) and all(len(x) <= _LONGEST_MEMBER or "://" in x for x in members)


def _mark(texts: list[str], is_plural: bool) -> str | None:
    """Under a name in the singular, a comma is a mark only if what it parts also stands alone."""
    alone, together = set(texts), "".join(texts)
    for mark in "|;,":
        if mark in together:
            parts = {part for text in texts if mark in text for part in _members(text, mark)}
            if mark == "|" or is_plural or 2 * len(parts & alone) >= len(parts):
                return mark
    return None


def _written_list(text: str) -> list[Any] | None:
    """As JSON writes it, or as pandas does."""
    if text[:1] + text[-1:] != "[]":
        return None
    if isinstance(members := opened(text, ("[",)), list):
        return members
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return list(ast.literal_eval(text))
    return None


def _members(text: str, mark: str | None) -> list[str]:
    if (parts := _written_list(text)) is None:
        parts = [text]
        if mark:  # WooCommerce writes a comma within a name as `\,`
            parts = [x.replace("\0", mark) for x in text.replace("\\" + mark, "\0").split(mark)]
    names = (
        x.get("name") or x.get("sku") or x.get("id") if isinstance(x, dict) else x for x in parts
    )
    labels = dict.fromkeys(" ".join(str(name).split()) for name in names if name is not None)
    return [label for label in labels if label not in _NO_LABEL]
