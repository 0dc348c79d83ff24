"""Catalogue files: an item a row, with its title, categories, hiding and expiry."""

import json
from dataclasses import dataclass
from typing import Any

from driftrec.errors import InputError
from driftrec.fields import MAX_CATEGORIES, MAX_TITLE_BYTES, check_size, parse_id, parse_label
from driftrec.logfile.cells import tidy_ids
from driftrec.logfile.columns import CATALOGUE
from driftrec.logfile.export import parse_facts
from driftrec.logfile.options import ReadOptions
from driftrec.logfile.sources import Source, open_table
from driftrec.logfile.times import parse_times
from driftrec.options import parse_options
from driftrec.records import ItemChange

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
        if table.facts is not None:
            return CatalogueFile(parse_facts(table.facts)[0], table.mapping, 0)
        if len(table.mapping) == 1:
            raise InputError(
                "found no title, categories, hidden or expires column; "
                "name one with --columns title=NAME"
            )
        tidy_ids(table, "item")
        skipped = table.scalar("DELETE FROM cells WHERE item IS NULL")
        fields = {role: role for role in table.mapping}
        if "hidden" in fields:
            fields["hidden"] = "try_cast(hidden AS BOOLEAN)"
            is_bad = f"hidden NOT NULL AND {fields['hidden']} IS NULL"
            table.refuse("hidden", is_bad, "is neither true nor false")
        if "expires" in fields:
            fields["expires"] = parse_times(table, "expires", settings.dates)

        items = []
        rows = table.db.execute(f"SELECT rowid, {', '.join(fields.values())} FROM cells")
        for row, *cells in rows.fetchall():
            given = {role: x for role, x in zip(fields, cells, strict=True) if x is not None}
            try:
                items.append(_checked(given))
            except InputError as error:
                raise table.error(row, error.message, error.field) from None
        if not items:
            raise InputError("the file holds no items")
        return CatalogueFile(items, table.mapping, skipped)


def _checked(fields: dict[str, Any]) -> ItemChange:
    parse_id(fields["item"], "item")
    check_size(fields.get("title", ""), MAX_TITLE_BYTES, "title")
    if "categories" in fields:
        fields["categories"] = _parse_categories(fields["categories"])
    return ItemChange(**fields)


def _parse_categories(text: str) -> list[str]:
    """From a JSON array, or `Comedy|Drama`."""
    try:
        parts = json.loads(text) if text.startswith("[") else text.split("|")
    except ValueError:
        raise InputError(
            f"categories must be a JSON array or a|b, not {text!r:.60}", field="categories"
        ) from None
    names = dict.fromkeys(str(part).strip() for part in parts if part is not None)
    if len(names) > MAX_CATEGORIES:
        raise InputError(f"more than {MAX_CATEGORIES} categories", field="categories")
    return [parse_label(name, "categories") for name in names if name not in _NO_CATEGORY]
