"""Formats that name their own columns: JSON, Parquet and tables in memory."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from driftrec.errors import InputError
from driftrec.logfile.columns import ColumnChooser
from driftrec.logfile.export import is_export, parse_export
from driftrec.logfile.table import Table, literal, name_roles, select_roles
from driftrec.schema.events import COLUMNS

_EXPORTED: list[tuple[str, ...]] = [
    (x.field,) for x in COLUMNS.values() if x.held_as in ("label", "number")
]


def load_json(db: DuckDBPyConnection, path: Path, start: str, chooser: ColumnChooser) -> Table:
    """JSON Lines, an array or indented objects. A nested field is a column with a dotted name."""
    is_lines = not re.match(r"\s*(\[|\{ *\n)", start)
    # A bad line is read as NULL and found below, because DuckDB's errors miscount lines.
    layout = "format = 'nd', ignore_errors = true" if is_lines else "format = 'auto'"
    records = f"read_json_objects({literal(path)}, {layout})"
    exported = is_export(start)
    paths = _EXPORTED if exported else _find_fields(db, records)

    names = [".".join(path) for path in paths]
    mapping = chooser.choose(names)
    used = [n for columns in mapping.values() for n in columns]
    pointers = ", ".join(literal(_pointer(paths[n])) for n in used)
    cells = [f"texts[{used.index(n) + 1}]" if n in used else "" for n in range(len(names))]
    db.execute(f"""
        CREATE TABLE cells AS SELECT {select_roles(mapping, cells)},
            json IS NULL OR NOT starts_with(json, '{{') AS is_stray,
            {"if(json_exists(json, 'kind'), json, NULL)" if exported else "NULL"} AS fact
        FROM (SELECT json, json_extract_string(json, [{pointers}]) AS texts FROM {records})
    """)
    table = Table(
        db,
        name_roles(mapping, names),
        lambda row: _locate_line(path, row) if is_lines else f"record {row + 1}",
    )
    if found := table.first("item", "is_stray"):
        cause = (
            "the export is cut short or damaged" if exported else "this is not a valid JSON object"
        )
        raise table.error(found[0], cause)
    if exported:
        facts = db.execute("SELECT fact FROM cells WHERE fact NOT NULL ORDER BY rowid").fetchall()
        db.execute("DELETE FROM cells WHERE fact NOT NULL")
        events = table.scalar("SELECT count(*) FROM cells")
        table.export = parse_export([fact for (fact,) in facts], events)
    else:
        _refuse_nested_ids(table, chooser)
    return table


def _find_fields(db: DuckDBPyConnection, records: str) -> list[tuple[str, ...]]:
    """Those of all the records, since one such as `type` may first appear late."""
    query = f"SELECT json_group_structure(json) FROM {records} WHERE starts_with(json, '{{')"
    [(structure,)] = db.execute(query).fetchall()
    if not (structure or "").startswith("{"):
        raise InputError("the file holds no valid JSON object with fields")
    return list(_leaves(json.loads(structure)))


def load_typed(db: DuckDBPyConnection, relation: str, chooser: ColumnChooser) -> Table:
    """Parquet, or a pandas, Polars or Arrow table."""
    described = db.sql(f"FROM {relation}")
    names = chooser.given_header[: len(described.columns)] or described.columns
    mapping = chooser.choose(names)
    kinds = [str(kind) for kind in described.types]
    cells = [_as_text(f"#{n + 1}", kind) for n, kind in enumerate(kinds)]
    db.execute(f"CREATE TABLE cells AS SELECT {select_roles(mapping, cells)} FROM {relation}")
    table = Table(db, name_roles(mapping, names), lambda row: f"row {row + 1}")
    _refuse_nested_ids(table, chooser)
    return table


def _refuse_nested_ids(table: Table, chooser: ColumnChooser) -> None:
    for role in chooser.schema.required:
        is_nested = f"""if("{role}"[1] IN ('[', '{{'), json_valid("{role}"), false)"""
        table.refuse(role, is_nested, "is not text or an integer; give each event its own row")


def _as_text(column: str, kind: str) -> str:
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return f"to_json({column})::VARCHAR"
    if kind.startswith("TIMESTAMP"):
        return f"(epoch_us({column}) / 1e6)::VARCHAR"
    return f"{column}::VARCHAR"


def _leaves(structure: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for key, value in structure.items():
        if isinstance(value, dict):
            yield from ((key, *rest) for rest in _leaves(value))
        else:
            yield (key,)


def _pointer(path: tuple[str, ...]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)


def _locate_line(path: Path, row: int) -> str:
    with path.open("rb") as file:
        numbers = (number for number, line in enumerate(file, 1) if line.strip())
        return f"line {next(islice(numbers, row, None))}"
