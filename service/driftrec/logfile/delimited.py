"""CSV and its relatives. DuckDB parses them, and the header is the row that names the columns."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import mode

import duckdb
from duckdb import DuckDBPyConnection

from driftrec.errors import InputError
from driftrec.logfile.columns import ColumnChooser
from driftrec.logfile.table import Table, literal, name_roles, select_roles

HEADER_WITHIN = 50  # rows from the top, below any title and notes
MAX_COLUMNS = 2_000
# DuckDB's sniffer knows neither `::` nor a space, and gives up on rows of uneven length.
_SEPARATORS = ("::", "\t", ";", ",", "|", " ")
# An open quote swallows the rest of a padded file with no error, so a last line marks the end.
_END = "\x04"
_OPEN_QUOTE = 'a quote is left open; write one within a cell as ""'


class _OpenQuoteError(InputError):
    pass


@dataclass(frozen=True)
class _Dialect:
    path: Path
    separator: str
    quote: str = '"'
    escape: str = '"'

    def records(self, width: int, strict: bool = True) -> str:
        """SQL for each record as it stands: an empty cell is '', and one past its end is NULL."""
        columns = {f"cell{n}": "VARCHAR" for n in range(width)}
        return f"""read_csv(
            {literal(self.path)}, auto_detect = false, header = false, columns = {columns},
            delim = {literal(self.separator)}, quote = '{self.quote}', escape = '{self.escape}',
            null_padding = true, nullstr = '\x01', parallel = false, strict_mode = {strict})"""

    def quotings(self) -> list["_Dialect"]:
        """A spreadsheet's, a database dump's and, where cells need no quotes, none."""
        bare = replace(self, quote="", escape="")
        if self.separator == "::":
            return [bare]
        return [self, replace(self, escape="\\"), *([bare] if self.separator == "\t" else [])]

    def top_rows(self, db: DuckDBPyConnection) -> list[list[str]]:
        with self.path.open(encoding="utf-8") as file:
            lines = islice(filter(str.strip, file), HEADER_WITHIN)
            width = 1 + max(line.count(self.separator) for line in lines)
        records = self.quotings()[0].records(min(width, MAX_COLUMNS), strict=False)
        rows = db.execute(f"FROM {records} LIMIT {HEADER_WITHIN}").fetchall()
        return [[cell.strip() for cell in row if cell is not None] for row in rows]

    def locate(self, row: int | None = None) -> str:
        """Where a record starts, by default the last. DuckDB skips empty lines and counts none."""
        starts, start = [], 1
        with self.path.open(encoding="utf-8") as file:
            reader = csv.reader(file, delimiter=self.separator[0], quotechar=self.quote or None)
            try:
                for record in reader:
                    starts += [start] if record else []
                    start = reader.line_num + 1
            except csv.Error:  # a cell without end
                starts.append(start)
        return f"line {starts[-1] if row is None else starts[: row + 1][-1]}"


@dataclass(frozen=True)
class _Header:
    names: list[str]
    first_row: int  # of the data
    cells: list[str]  # as the file has them, if it has a header


def load_delimited(
    db: DuckDBPyConnection, path: Path, chooser: ColumnChooser, separator: str | None
) -> Table:
    separators = [separator.replace(r"\t", "\t")] if separator else _sniff(db, path)
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(f"\n{_END}\n")
    nearest: list[list[str]] = []
    for dialect in (_Dialect(path, separator) for separator in separators):
        rows = dialect.top_rows(db)
        if header := _find_header(rows, chooser):
            return _load_any_quoting(db, dialect, header, chooser)
        nearest += rows
    if chooser.given_header:
        raise InputError(f"--columns lists {len(chooser.given_header)} columns; the file has fewer")
    raise chooser.lacking(max(nearest, key=lambda row: (chooser.count_roles(row), len(row) > 1)))


def _sniff(db: DuckDBPyConnection, path: Path) -> list[str]:
    """The separators to try, DuckDB's choice first."""
    query = "SELECT Delimiter FROM sniff_csv(?, all_varchar = true) WHERE len(Columns) > 1"
    sniffed = []
    with suppress(duckdb.InvalidInputException):
        sniffed = [separator for (separator,) in db.execute(query, [str(path)]).fetchall()]
    return list(dict.fromkeys([*sniffed, *_SEPARATORS]))


def _find_header(rows: list[list[str]], chooser: ColumnChooser) -> _Header | None:
    schema = chooser.schema
    table = {n: row for n, row in enumerate(rows) if sum(map(bool, row)) > 1}  # without titles
    if not table:
        return None
    if chooser.given_header or chooser.is_by_position:
        return _header_by_position(table, chooser)
    first = min(table)
    if re.fullmatch(schema.movielens_row, "\t".join(table[first]).strip()):
        return _Header(list(schema.movielens_header), first, [])
    for number, row in table.items():
        if chooser.count_roles(row) == len(schema.required):
            return _Header(row, number + 1, row)
    return None


def _header_by_position(table: dict[int, list[str]], chooser: ColumnChooser) -> _Header | None:
    """The table starts at the first row of full width, which may yet be a header."""
    width = mode(map(len, table.values()))
    if width < len(chooser.given_header):
        return None
    first = min(number for number, row in table.items() if len(row) >= width)
    row, *below = (row for number, row in table.items() if number >= first)
    unnamed = range(len(chooser.given_header), len(row))
    names = chooser.given_header + [f"column {n + 1}" for n in unnamed]
    if chooser.count_roles(row) or _heads_numbers(row, below):
        return _Header(names if chooser.given_header else row, first + 1, row)
    return _Header(names, first, [])


def _heads_numbers(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row has no digits, and stands above a column of numbers."""
    columns = zip(*below, strict=False)
    return not re.search(r"\d", "".join(row)) and any(all(map(str.isdigit, x)) for x in columns)


def _load_any_quoting(
    db: DuckDBPyConnection, dialect: _Dialect, header: _Header, chooser: ColumnChooser
) -> Table:
    errors: list[Exception] = []
    for quoting in dialect.quotings():
        try:
            return _load(db, quoting, header, chooser)
        except (duckdb.InvalidInputException, _OpenQuoteError) as error:
            errors.append(error)
    if found := re.search(r"on Line: (\d+)", str(errors[0])):
        if "Expected Number of Columns" in str(errors[0]):
            raise InputError(f"line {found[1]}: {_too_many_cells(dialect, header)}")
        if "unterminated quote" in str(errors[0]):
            raise InputError(f"line {found[1]}: {_OPEN_QUOTE}")
    raise errors[0]


def _load(
    db: DuckDBPyConnection, dialect: _Dialect, header: _Header, chooser: ColumnChooser
) -> Table:
    mapping = chooser.choose(header.names)
    named = max(len(header.names), len(header.cells))
    width = max(named + 1, *map(len, dialect.top_rows(db)))
    cells = [f"cell{n}" for n in range(width)]
    db.execute(f"""
        CREATE OR REPLACE TABLE cells AS
        SELECT {select_roles(mapping, [f"trim({cell})" for cell in cells])},
            cell0 = '{_END}' AS is_end,
            trim(concat({", ".join(cells)}), ' \t') = '' AS is_blank,
            trim(concat({", ".join(cells[named:])})) != '' AS is_too_long
        FROM {dialect.records(width)}
    """)
    table = Table(db, name_roles(mapping, header.names), dialect.locate)
    if not table.first("item", "is_end"):
        raise _OpenQuoteError(f"{dialect.locate()}: {_OPEN_QUOTE}")

    db.execute(f"DELETE FROM cells WHERE rowid < {header.first_row} OR is_blank OR is_end")
    if header.cells:  # files that were joined end to end repeat it
        required = {role: mapping[role][0] for role in chooser.schema.required}
        repeats = (f'"{role}" = {literal(header.cells[n])}' for role, n in required.items())
        db.execute(f"DELETE FROM cells WHERE {' AND '.join(repeats)}")
    if found := table.first("item", "is_too_long"):
        raise table.error(found[0], _too_many_cells(dialect, header))
    return table


def _too_many_cells(dialect: _Dialect, header: _Header) -> str:
    return f"more than {len(header.names)} cells; put quotes around text with {dialect.separator!r}"
