"""Formats that name their own columns: JSON, Parquet and tables in memory."""

import json
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from driftrec.errors import InputError
from driftrec.logfile.export import is_export, parse_export
from driftrec.logfile.table import Records, Table, literal
from driftrec.schema.events import COLUMNS
from driftrec.schema.paths import Field, fields_of, opened

SAMPLES = 500  # records, from the top
_EXPORTED = [Field((x.field,), 0, "") for x in COLUMNS.values() if x.held_as not in ("tag", None)]


def json_records(db: DuckDBPyConnection, path: Path, start: str) -> Records:
    """JSON Lines, an array or indented objects."""
    is_lines = not re.match(r"\s*(\[|\{ *\n)", start)
    # A bad line is read as NULL and found below, because DuckDB's errors miscount lines.
    layout = "format = 'nd', ignore_errors = true" if is_lines else "format = 'auto'"
    size = f"maximum_object_size = {min(2**30, max(2**24, path.stat().st_size * (not is_lines)))}"
    relation = f"read_json_objects({literal(path)}, {layout}, {size})"
    exported = is_export(start)

    def locate(row: int) -> str:
        with path.open("rb") as file:
            numbers = (number for number, line in enumerate(file, 1) if line.strip())
            return f"line {next(islice(numbers, row, None))}" if is_lines else f"record {row + 1}"

    def tidy(table: Table) -> None:
        if found := table.first("item", "is_stray"):
            damaged = "the export is cut short or damaged"
            raise table.error(found[0], damaged if exported else "this is not a valid JSON object")
        if exported:
            facts = db.sql("SELECT fact FROM cells WHERE fact NOT NULL ORDER BY rowid").fetchall()
            db.execute("DELETE FROM cells WHERE fact NOT NULL")
            events = table.scalar("SELECT count(*) FROM cells")
            table.export = parse_export([fact for (fact,) in facts], events)

    marks = {"is_stray": "json IS NULL OR NOT starts_with(json, '{')"}
    if exported:
        marks["fact"] = "if(json_exists(json, 'kind'), json, NULL)"
    fields = _EXPORTED if exported else _json_fields(db, relation)
    return Records(relation, fields, None, locate, marks, tidy, is_exact=exported)


def _json_fields(db: DuckDBPyConnection, relation: str) -> list[Field]:
    """Those of all the records, since one such as `type` may first appear late."""
    objects = f"FROM {relation} WHERE starts_with(json, '{{')"
    [(structure,)] = db.execute(f"SELECT json_group_structure(json) {objects}").fetchall()
    if not (structure or "").startswith("{"):
        raise InputError("the file holds no valid JSON object with fields")
    # Written out again by DuckDB, which also takes NaN and a comma too many.
    texts = db.sql(f"SELECT json(json) {objects} LIMIT {SAMPLES}").fetchall()
    samples = [json.loads(text) for (text,) in texts]
    return fields_of([*samples, _blanked(json.loads(structure))])


def _blanked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _blanked(member) for key, member in value.items()}
    return list(map(_blanked, value)) if isinstance(value, list) else None


def typed_records(db: DuckDBPyConnection, relation: str, given_header: list[str]) -> Records:
    """Parquet, or a pandas, Polars or Arrow table."""
    described = db.sql(f"FROM {relation}")
    names = given_header[: len(described.columns)] or described.columns
    kinds = [str(kind) for kind in described.types]
    texts = ", ".join(f"{_as_text(f'#{n + 1}', kind)} AS cell{n}" for n, kind in enumerate(kinds))
    relation = f"(SELECT {texts} FROM {relation})"
    fields = column_fields(names, db.sql(f"FROM {relation} LIMIT {SAMPLES}").fetchall())
    cells = [f"cell{n}" for n in range(len(names))]
    return Records(relation, fields, cells, lambda row: f"row {row + 1}")


def column_fields(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[Field]:
    """The fields of a table of text, whose cells may hold JSON."""
    fields = []
    for column, name in enumerate(names):
        cells = [opened(row[column], ('{"', "[")) for row in rows if column < len(row)]
        fields += fields_of(({name: cell} for cell in [*cells, None]), column)
    return fields


def _as_text(column: str, kind: str) -> str:
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return f"to_json({column})::VARCHAR"
    if kind.startswith("TIMESTAMP"):
        return f"(epoch_us({column}) / 1e6)::VARCHAR"
    return f"{column}::VARCHAR"
