"""Reads what an export holds beside its events, and refuses one that is not whole."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from driftrec.errors import InputError
from driftrec.schema.exports import FORMAT, End, Fact, Header, ItemRow, MergeRow, parse_restore


class Export(NamedTuple):
    header: Header
    items: list[ItemRow]
    later: list[Any]  # the rows that are restored after the events

    @property
    def merges(self) -> int:
        return sum(isinstance(row, MergeRow) for row in self.later)


def is_export(start: str) -> bool:
    return bool(re.match(r'\s*\{[^\n]*"kind":\s*"export"', start))


def parse_export(rows: Sequence[str], events: int) -> Export:
    header = _decoded(rows[0], msgspec.json.Decoder(Header))
    if header.format > FORMAT:
        raise InputError(f"the export has format {header.format}; upgrade driftrec to read it")
    decoder = msgspec.json.Decoder(Fact | End)
    facts = [_decoded(row, decoder) for row in rows[1:]]
    if header.format > 1:
        if not facts or not isinstance(end := facts.pop(), End):
            raise InputError('the export is cut short: its last row is not of the kind "end"')
        if end.rows != events + len(facts):
            raise InputError(
                f"the export has {events + len(facts):,} of its {end.rows:,} rows; if you have "
                "changed it on purpose, correct the number in its last row"
            )
    if any(isinstance(fact, End) for fact in facts):
        raise InputError('the export has a row of the kind "end" before its end')
    parse_restore(facts)  # so that a bad row stops it before anything is sent
    items = [fact for fact in facts if isinstance(fact, ItemRow)]
    return Export(header, items, [fact for fact in facts if not isinstance(fact, ItemRow)])


def _decoded(row: str, decoder: msgspec.json.Decoder[Any]) -> Any:
    try:
        return decoder.decode(row)
    except msgspec.DecodeError as error:
        raise InputError(f"the export's row {row!r:.80} is damaged: {error}") from None
