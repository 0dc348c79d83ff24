"""CSV and its relatives. DuckDB finds their dialect, and parses them."""

import csv
import mmap
import re
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from driftrec.errors import InputError
from driftrec.logfile.header import find_header
from driftrec.logfile.structured import SAMPLES, column_fields
from driftrec.logfile.table import Records, Table, literal
from driftrec.schema.roles import RoleChooser

MAX_COLUMNS = 2_000
# An open quote swallows the rest of a padded file with no error, so a last line marks the end.
_END = "\x04"
_OPEN_QUOTE = 'a quote is left open; write one within a cell as ""'


class Dialect(NamedTuple):
    separator: str
    width: int
    quote: str = '"'
    escape: str = '"'


def sniff(db: DuckDBPyConnection, path: Path, start: str, separator: str | None) -> Dialect:
    if not separator:  # DuckDB knows neither `::` nor a space
        mark = re.search(r"::|[,;|\t]", start)
        separator = " " if not mark else "::" if mark[0] == "::" else None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        sample = -1 if text.find(b'"') >= 0 else SAMPLES  # the first quote may come late
    given = f", delim = {literal(separator)}" if separator else ""
    [(separator, width, quote, escape)] = db.execute(f"""
        SELECT Delimiter, len(Columns), Quote, Escape FROM sniff_csv(
            {literal(path)}, all_varchar = true, null_padding = true, ignore_errors = true,
            comment = '', sample_size = {sample}{given})
    """).fetchall()
    if separator == "::" or (separator == "\t" and quote != '"'):  # such cells need no quotes
        return Dialect(separator, width, "", "")
    return Dialect(str(separator), width, escape="\\" if escape == "\\" else '"')


def delimited_records(
    db: DuckDBPyConnection, path: Path, dialect: Dialect, chooser: RoleChooser
) -> Records:
    if dialect.width > MAX_COLUMNS:
        raise InputError(f"the file has more than {MAX_COLUMNS:,} columns")
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(f"\n{_END}\n")
    cells = [f"cell{n}" for n in range(dialect.width + 1)]
    # An empty cell is '', and one past the end of its row is NULL.
    reading = f"""
        {literal(path)}, auto_detect = false, header = false, parallel = false,
        columns = {dict.fromkeys(cells, "VARCHAR")}, delim = {literal(dialect.separator)},
        quote = '{dialect.quote}', escape = '{dialect.escape}', null_padding = true,
        nullstr = '\x01'"""
    top = db.execute(f"FROM read_csv({reading}, strict_mode = false) LIMIT {SAMPLES}").fetchall()
    rows = [[cell.strip() for cell in row if cell is not None] for row in top]
    header = find_header(rows, chooser)
    named = max(len(header.names), len(header.cells))
    too_long = f"more than {named} cells; put quotes around text with {dialect.separator!r}"

    def tidy(table: Table) -> None:
        rejects = "SELECT line, error_type FROM reject_errors ORDER BY line LIMIT 1"
        for line, kind in db.execute(rejects).fetchall():
            causes = {"TOO MANY COLUMNS": too_long, "UNQUOTED VALUE": _OPEN_QUOTE}
            raise InputError(f"line {line}: {causes.get(kind, kind.lower())}")
        if not table.first("item", "is_end"):
            raise InputError(f"{_locate(path, dialect)}: {_OPEN_QUOTE}")
        db.execute(f"""
            DELETE FROM cells WHERE is_blank OR is_end OR is_header
                OR {"holder0 - 1" if table.plan.lists else "rowid"} < {header.first_row};
            UPDATE cells SET item = NULL WHERE is_remark
        """)
        if found := table.first("item", "is_too_long"):
            raise table.error(found[0], too_long)

    repeated = [
        f"cell{n} = {literal(top[header.first_row - 1][n])}" for n in range(len(header.cells))
    ]
    marks = {
        "is_end": f"cell0 = '{_END}'",
        "is_blank": f"if(cell0 > '!', false, trim(concat({', '.join(cells)}), ' \t') = '')",
        "is_remark": "cell1 IS NULL",
        "is_header": " AND ".join(repeated) or "false",  # as in files that were joined end to end
        "is_too_long": f"trim(concat('', {', '.join(cells[named:]) or 'NULL'})) != ''",
    }
    samples = [row for row in rows[header.first_row :] if len(row) > 1]
    return Records(
        f"read_csv({reading}, store_rejects = true, rejects_limit = 1)",
        column_fields(header.names[: len(cells)], samples),
        [f"trim({cell})" for cell in cells],
        lambda row: _locate(path, dialect, row),
        marks,
        tidy,
    )


def _locate(path: Path, dialect: Dialect, row: int | None = None) -> str:
    """Where a record starts, by default the last. DuckDB skips empty lines and counts none."""
    starts, start = [], 1
    with path.open(encoding="utf-8") as file:
        reader = csv.reader(file, delimiter=dialect.separator[0], quotechar=dialect.quote or None)
        try:
            for record in reader:
                starts += [start] if record else []
                start = reader.line_num + 1
        except csv.Error:  # a cell without end
            starts.append(start)
    return f"line {starts[-1] if row is None else starts[: row + 1][-1]}"
