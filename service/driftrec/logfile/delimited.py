"""CSV and its relatives. DuckDB finds the separator; the header is the row that names columns."""

import csv
import re
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from driftrec.errors import InputError
from driftrec.logfile.columns import ColumnChooser
from driftrec.logfile.table import Table, literal, name_roles, select_roles

HEADER_WITHIN = 50  # rows from the top, below any title and notes
MOVIELENS_START = re.compile(r"\s*\w+::[^:]")  # DuckDB reads `::` only when told

# Every record as it stands: short rows are padded with NULL, while an empty cell is ''.
_VERBATIM = "header = false, skip = 0, comment = '', all_varchar = true, nullstr = '\x01'"
_PADDED = "null_padding = true, parallel = false"


def load_delimited(
    db: DuckDBPyConnection, path: Path, start: str, chooser: ColumnChooser, separator: str | None
) -> Table:
    separator = separator or ("::" if MOVIELENS_START.match(start) else _sniff(db, path))
    separator = separator.replace(r"\t", "\t")
    if separator == "::":
        return _load(db, path, chooser, separator, quote="")
    try:
        return _load(db, path, chooser, separator, quote='"')
    except duckdb.InvalidInputException:
        if separator != "\t":
            raise
        return _load(db, path, chooser, separator, quote="")  # TSV may hold bare quotes


def _sniff(db: DuckDBPyConnection, path: Path) -> str:
    """The separator that gives even rows, else ragged ones, else a space."""
    for rows in "null_padding = false", "null_padding = true, strict_mode = false":
        with suppress(duckdb.InvalidInputException):
            [(separator, width)] = db.execute(
                f"SELECT Delimiter, len(Columns) FROM sniff_csv(?, all_varchar = true, {rows})",
                [str(path)],
            ).fetchall()
            if width > 1:
                return str(separator)
    return " "


def _load(
    db: DuckDBPyConnection, path: Path, chooser: ColumnChooser, separator: str, quote: str
) -> Table:
    dialect = f"delim = {literal(separator)}, quote = {literal(quote)}"
    records = f"read_csv({literal(path)}, {dialect}, {_VERBATIM}, {_PADDED})"
    top = db.sql(f"FROM {records} LIMIT {HEADER_WITHIN}")
    cells = [f"trim({column})" for column in top.columns]
    rows = [[cell.strip() for cell in row if cell is not None] for row in top.fetchall()]
    names, first_row = _find_header(rows, chooser)
    if len(names) > len(cells):
        raise InputError(f"--columns lists {len(names)} columns, but the file has {len(cells)}")

    mapping = chooser.choose(names)
    surplus = [] if chooser.given_header else cells[len(names) :]
    db.execute(f"""
        CREATE TABLE cells AS SELECT {select_roles(mapping, cells)},
            trim(concat({", ".join(top.columns)})) = '' AS is_blank,
            concat('', {", ".join(surplus) or "''"}) != '' AS is_too_long
        FROM {records}
    """)
    table = Table(db, name_roles(mapping, names), partial(_locate, path, separator, quote))

    # Files that were joined end to end repeat their header.
    header = rows[first_row - 1] if first_row else []
    is_header = " AND ".join(
        f'"{role}" = {literal(header[columns[0]])}'
        for role, columns in mapping.items()
        if len(columns) == 1 and columns[0] < len(header) and header[columns[0]]
    )
    db.execute(f"DELETE FROM cells WHERE rowid < {first_row} OR is_blank OR ({is_header or False})")
    if found := table.first("item", "is_too_long"):
        raise table.error(
            found[0], f"more than {len(names)} cells; put quotes around text with {separator!r}"
        )
    return table


def _find_header(rows: list[list[str]], chooser: ColumnChooser) -> tuple[list[str], int]:
    """The columns' names, and the number of the first row of data."""
    schema = chooser.schema
    filled = [sum(map(bool, row)) for row in rows]
    is_in_table = [count >= min(2, max(filled)) for count in filled]  # a title is a lone cell
    for number, row in enumerate(rows):
        if is_in_table[number] and chooser.count_roles(row) == len(schema.required):
            return chooser.given_header or row, number + 1

    number = is_in_table.index(True)
    row = rows[number]
    if chooser.given_header:
        return chooser.given_header, number + bool(chooser.count_roles(row))
    if chooser.is_by_position:
        return [f"column {n + 1}" for n in range(len(row))], number + bool(chooser.count_roles(row))
    if re.fullmatch(schema.movielens_row, "\t".join(row).strip()):
        return list(schema.movielens_header), number
    return max(rows[number:], key=chooser.count_roles), number + 1  # `choose` says what it lacks


def _locate(path: Path, separator: str, quote: str, row: int) -> str:
    """DuckDB does not number lines, of which it skips the empty and joins the quoted."""
    with path.open(encoding="utf-8") as file:
        reader = csv.reader(file, delimiter=separator[0], quotechar=quote or None)
        with suppress(csv.Error):
            next(islice(filter(None, reader), row, None), None)
        return f"line {reader.line_num}"
