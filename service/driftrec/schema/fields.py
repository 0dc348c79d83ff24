"""What an id, a label or another value may be, and the limits on a request."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any
from unicodedata import normalize

from driftrec.errors import InputError

Id = str | int

DEFAULT_NAME = "default"  # of the model that answers unless a request names another
MAX_MODELS = 16
MAX_ID_BYTES = 1_024
MAX_LABEL_BYTES = 128  # an event's type or an item's category
MAX_TITLE_BYTES = 4_096
MAX_DESCRIPTION_BYTES = 16_384
MAX_CATEGORIES, MAX_VARIANTS, MAX_EMBEDDING = 100, 5_000, 4_096  # of one item
MAX_TYPES, MAX_ALL_CATEGORIES = 1_000, 100_000  # distinct ones in a service
MAX_VALUE = 1e15  # the size of an event's number, so that its square stays finite
MAX_BATCH = 10_000  # events, item changes or ids in one request
MAX_LIST = 1_000
MAX_BODY_BYTES = 32 << 20

MODEL_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_OFFSET = re.compile(r"([0-9]{1,19})-([0-9]{1,19})")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UNROUTABLE = frozenset({"", ".", ".."})  # HTTP clients rewrite these in a path


def parse_id(value: Id, field: str, row: int | None = None) -> str:
    """The id as text: 7 and "7" are one id, and "007" is another."""
    text = str(value)
    if text in _UNROUTABLE:
        raise InputError(f'{field} may not be empty, "." or ".."', row=row, field=field)
    return _checked_line(text, MAX_ID_BYTES, field, row)


def parse_ids(values: Sequence[Id | None], field: str) -> list[str]:
    """`parse_id` for a column. Short, printable ids, the usual kind, pass in one sweep."""
    texts = list(map(str, values))
    if "None" in texts and None in values:  # texts compare faster
        raise InputError(f"{field} is missing", row=values.index(None), field=field)
    if (
        max(map(len, texts), default=0) <= MAX_ID_BYTES // 4
        and "".join(texts).isprintable()
        and _UNROUTABLE.isdisjoint(texts)
    ):
        return texts
    return [parse_id(text, field, row) for row, text in enumerate(texts)]


def parse_optional_ids(values: Sequence[Id | None], field: str) -> Sequence[str | None]:
    if None not in values:
        return parse_ids(values, field)
    return [None if id_ is None else parse_id(id_, field, row) for row, id_ in enumerate(values)]


def parse_model_name(text: str) -> str:
    if not re.fullmatch(MODEL_NAME, text):
        raise InputError(
            "a name is 1 to 64 letters, digits, `_`, `.` and `-`, from a letter or a "
            f"digit on, not {text!r:.80}",
            field="name",
        )
    return text


def parse_offset(text: str, field: str) -> tuple[int, int]:
    if not (offset := _OFFSET.fullmatch(text)):
        raise InputError(f"{field} is not the `offset` of an earlier answer", field=field)
    return int(offset[1]), int(offset[2])


def parse_title(text: str, field: str, row: int | None = None) -> str:
    return _checked_size(text, MAX_TITLE_BYTES, field, row)


def parse_description(text: str, field: str, row: int | None = None) -> str:
    return _checked_size(text, MAX_DESCRIPTION_BYTES, field, row)


def parse_labels(texts: Sequence[str], field: str, row: int | None = None) -> list[str]:
    if len(texts) > MAX_CATEGORIES:
        raise InputError(f"more than {MAX_CATEGORIES} {field}", row=row, field=field)
    if max(map(len, texts), default=0) <= MAX_LABEL_BYTES // 4 and "".join(texts).isprintable():
        return list(texts)
    return [parse_label(text, field, row) for text in texts]


def parse_label(text: str, field: str, row: int | None = None) -> str:
    return _checked_line(text, MAX_LABEL_BYTES, field, row)


def parse_type(text: str, field: str = "type", row: int | None = None) -> str:
    """Types match in any case and any Unicode spelling. Ids, which go back to the app, do not."""
    return parse_label(normalize("NFKC", text).strip().lower(), field, row)


def parse_types(texts: Sequence[str | None], field: str) -> list[str]:
    """`parse_type` for a column, with the empty text for an event that has no type."""
    parsed: dict[str | None, str] = {}
    for row, text in enumerate(texts):
        if text not in parsed:
            parsed[text] = parse_type(text or "", field, row)
    return [parsed[text] for text in texts]


def parse_numbers(values: Sequence[Any], field: str) -> list[float | None]:
    """None and NaN stand for no number."""
    for row, value in enumerate(values):
        is_number = isinstance(value, (float, Real))  # a float alone is much quicker to tell
        if value is not None and (not is_number or abs(value) > MAX_VALUE):
            message = f"{field} must be a number up to {MAX_VALUE:,.0f} in size, not {value!r:.40}"
            raise InputError(message, row=row, field=field)
    return [None if value is None else float(value) for value in values]


def _checked_size(text: str, limit: int, field: str, row: int | None = None) -> str:
    if len(text.encode()) > limit:
        raise InputError(f"{field} is longer than {limit:,} bytes", row=row, field=field)
    return text


def _checked_line(text: str, limit: int, field: str, row: int | None) -> str:
    if _CONTROL.search(_checked_size(text, limit, field, row)):
        raise InputError(f"{field} contains a control character", row=row, field=field)
    return text
