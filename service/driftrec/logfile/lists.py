"""Lists as a table, with a row for each entry."""

from collections.abc import Mapping
from pathlib import Path

import duckdb

from driftrec.errors import InputError
from driftrec.logfile.table import literal
from driftrec.schema.properties import Kind

_TYPES = {"number": "DOUBLE", "boolean": "BOOLEAN", "text": "VARCHAR", "list": "VARCHAR[]"}


def write_table(lists: Path, target: Path, fields: Mapping[str, Kind], is_parquet: bool) -> None:
    """From JSON Lines with a list on each line, as CSV or as Parquet."""
    kinds: dict[str, Kind] = {"user": "text", "item": "text", "title": "text", "source": "text"}
    cells = {"user": '"user"', "rank": "rank", "item": "entry.item", "score": "entry.score"}
    cells |= {"title": "entry.title", "source": "source", "recommendation": "recommendation"}
    for name, kind in fields.items():
        heading = f"properties.{name}" if name.lower() in cells else name
        value = f"entry.properties -> {literal('/' + name.replace('~', '~0').replace('/', '~1'))}"
        cells[heading], kinds[heading] = f"from_json({value}, '\"{_TYPES[kind]}\"')", kind
    for name, kind in () if is_parquet else kinds.items():
        text = f"array_to_string({cells[name]}, '|')" if kind == "list" else cells[name]
        if kind in ("text", "list"):  # or a spreadsheet would run it as a formula
            cells[name] = rf"regexp_replace({text}, '^([=+\-@\t\r])', '''\1')"
    entry = "STRUCT(item VARCHAR, score FLOAT, title VARCHAR, properties JSON)[]"
    columns = {"user": "VARCHAR", "source": "VARCHAR", "recommendation": "VARCHAR", "items": entry}
    selected = ", ".join(
        f'{sql} AS "{name.replace(chr(34), chr(34) * 2)}"' for name, sql in cells.items()
    )
    try:
        duckdb.connect().execute(f"""
            SET enable_progress_bar = false;
            COPY (SELECT {selected} FROM (
                SELECT "user", source, recommendation,
                    unnest(items) AS entry, generate_subscripts(items, 1) AS rank
                FROM read_json({literal(lists)}, format = 'nd', columns = {columns})
            )) TO {literal(target)} (FORMAT {"parquet" if is_parquet else "csv"})
        """)
    except duckdb.IOException as error:
        raise InputError(f"cannot write {target}: {error}") from None
