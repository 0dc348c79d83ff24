"""The export format: JSON Lines of a header, the catalogue, the events and the merges.

Every row but an event has a `kind`. Users keep exports, so a change here needs a new format
number, and the older ones must still be read.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from driftrec.errors import InputError
from driftrec.schema.items import ItemChange, ItemInput, parse_item
from driftrec.schema.ratings import Scale, parse_scale
from driftrec.schema.records import Merge

FORMAT = 2  # format 1 had no ratings


class _Header(msgspec.Struct, tag_field="kind", tag="export"):
    format: int
    rating_scale: Scale | None = None


class _Item(ItemInput, tag_field="kind", tag="item"):  # type: ignore[misc, call-arg]
    pass


class _Merge(msgspec.Struct, tag_field="kind", tag="merge", rename={"guest": "from"}):
    guest: str
    into: str


class ExportedFacts(NamedTuple):
    """All but the events."""

    items: list[ItemChange]
    merges: list[Merge]
    rating_scale: Scale | None


def export_header(rating_scale: Scale) -> object:
    return _Header(FORMAT, rating_scale)


def is_export(start: str) -> bool:
    return bool(re.match(r'\s*\{[^\n]*"kind":\s*"export"', start))


def parse_facts(rows: Iterable[str]) -> ExportedFacts:
    decoder = msgspec.json.Decoder(_Header | _Item | _Merge)
    items, merges, scale = [], [], None
    for row in rows:
        try:
            fact = decoder.decode(row)
        except msgspec.DecodeError as error:
            raise InputError(f"the export's row {row!r:.80} is damaged: {error}") from None
        if isinstance(fact, _Item):
            items.append(parse_item(msgspec.structs.asdict(fact)))
        elif isinstance(fact, _Merge):
            merges.append(Merge(fact.guest, fact.into))
        elif fact.format > FORMAT:
            raise InputError(f"the export has format {fact.format}; upgrade driftrec to read it")
        else:
            scale = fact.rating_scale and parse_scale(fact.rating_scale)
    return ExportedFacts(items, merges, scale)
