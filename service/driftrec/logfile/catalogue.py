"""Catalogue files: an item a row, with its title, categories, hiding and expiry."""

import json
import math
from dataclasses import dataclass
from typing import Any

from driftrec.errors import InputError
from driftrec.logfile.cells import tidy_ids
from driftrec.logfile.columns import CATALOGUE
from driftrec.logfile.options import Dates, ReadOptions
from driftrec.logfile.sources import Source, open_table
from driftrec.logfile.table import Table
from driftrec.logfile.times import parse_times
from driftrec.options import parse_options
from driftrec.schema.exports import parse_restore
from driftrec.schema.items import ITEM_FIELDS, ItemChange, parse_item
from driftrec.schema.times import LATEST_EXPIRY, Time

_NO_CATEGORY = {"", "(no genres listed)"}  # the second is MovieLens's


@dataclass(frozen=True)
class CatalogueFile:
    items: list[ItemChange]
    mapping: dict[str, str]  # role -> the file's name for it
    skipped: int  # rows without an item


def read_catalogue(source: Source, columns: str | None = None, **options: Any) -> CatalogueFile:
    """Read a catalogue in any of a log's formats. An empty cell leaves its field as it is."""
    settings = parse_options(ReadOptions, {"columns": columns, **options})
    with open_table(source, CATALOGUE, settings) as table:
        if table.export:
            return CatalogueFile(parse_restore(table.export.items).items, table.mapping, 0)
        if len(table.mapping) == 1:
            raise InputError(
                "found no title, categories, hidden or expires column; "
                "name one with --columns title=NAME"
            )
        tidy_ids(table, "item")
        skipped = table.scalar("DELETE FROM cells WHERE item IS NULL")
        fields = {role: _typed(table, role, settings.dates) for role in table.mapping}
        items = []
        for row, *cells in zip(table.column("rowid").tolist(), *fields.values(), strict=True):
            given = {role: x for role, x in zip(fields, cells, strict=True) if x is not None}
            try:
                if "categories" in given:
                    given["categories"] = _parse_categories(given["categories"])
                items.append(parse_item(given))
            except InputError as error:
                raise table.error(row, error.message, error.field) from None
        if not items:
            raise InputError("the file holds no items")
        return CatalogueFile(items, table.mapping, skipped)


def _typed(table: Table, role: str, dates: Dates | None) -> list[Any]:
    """A column's cells by the type of its field, with None for an empty one."""
    cell, given = f'"{role}"', role in ITEM_FIELDS and ITEM_FIELDS[role].given
    if given == Time:
        times = parse_times(table, role, dates, LATEST_EXPIRY).tolist()
        return [None if math.isnan(time) else time for time in times]
    if given is bool:
        flag = f"try_cast({cell} AS BOOLEAN)"
        table.refuse(role, f"{cell} NOT NULL AND {flag} IS NULL", "is neither true nor false")
        cell = flag
    return [x for (x,) in table.db.execute(f"SELECT {cell} FROM cells").fetchall()]


def _parse_categories(text: str) -> list[str]:
    """From a JSON array, or `Comedy|Drama`."""
    try:
        parts = json.loads(text) if text.startswith("[") else text.split("|")
    except ValueError:
        raise InputError(
            f"categories must be a JSON array or a|b, not {text!r:.60}", field="categories"
        ) from None
    names = dict.fromkeys(str(part).strip() for part in parts if part is not None)
    return [name for name in names if name not in _NO_CATEGORY]
