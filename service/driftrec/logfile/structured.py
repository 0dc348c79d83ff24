"""Formats that name their own columns: JSON, Parquet and tables in memory."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from driftrec.logfile.columns import ColumnChooser
from driftrec.logfile.export import is_export
from driftrec.logfile.table import Table, literal, name_roles, select_roles

_EXPORTED = ("user", "item", "time", "type", "value")


def load_json(db: DuckDBPyConnection, path: Path, start: str, chooser: ColumnChooser) -> Table:
    """JSON Lines or an array. A nested field is a column with a dotted name."""
    is_array = start.lstrip().startswith("[")
    layout = "array" if is_array else "newline_delimited"
    records = f"read_json_objects({literal(path)}, format = '{layout}')"
    exported = is_export(start)
    if exported:
        paths: list[tuple[str, ...]] = [(name,) for name in _EXPORTED]
    else:
        objects = f"{records} WHERE starts_with(json, '{{')"
        [(structure,)] = db.execute(f"SELECT json_group_structure(json) FROM {objects}").fetchall()
        paths = list(_leaves(json.loads(structure or "{}")))

    names = [".".join(path) for path in paths]
    mapping = chooser.choose(names)
    used = [n for columns in mapping.values() for n in columns]
    pointers = ", ".join(literal(_pointer(paths[n])) for n in used)
    cells = [f"texts[{used.index(n) + 1}]" if n in used else "" for n in range(len(names))]
    db.execute(f"""
        CREATE TABLE cells AS SELECT {select_roles(mapping, cells)},
            NOT starts_with(json, '{{') AS is_stray,
            {"if(json_exists(json, 'kind'), json, NULL)" if exported else "NULL"} AS fact
        FROM (SELECT json, json_extract_string(json, [{pointers}]) AS texts FROM {records})
    """)
    table = Table(
        db,
        name_roles(mapping, names),
        lambda row: f"record {row + 1}" if is_array else _locate_line(path, row),
    )
    if found := table.first("item", "is_stray"):
        raise table.error(found[0], "expected a JSON object")
    if exported:
        facts = db.execute("SELECT fact FROM cells WHERE fact NOT NULL ORDER BY rowid").fetchall()
        table.facts = [fact for (fact,) in facts]
        db.execute("DELETE FROM cells WHERE fact NOT NULL")
    else:
        _refuse_nested_ids(table, chooser)
    return table


def load_typed(db: DuckDBPyConnection, relation: str, chooser: ColumnChooser) -> Table:
    """Parquet, or a pandas, Polars or Arrow table."""
    described = db.sql(f"FROM {relation}")
    names = described.columns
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
