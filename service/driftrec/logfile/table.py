"""A file of any format as rows of text in DuckDB, whose faults can be traced to a line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from driftrec.errors import InputError
from driftrec.logfile.columns import Mapping


@dataclass
class Table:
    """The SQL table `cells`: one text column for each role, NULL where a cell is empty.

    Its `rowid` counts the file's records, so rows are deleted from it but never moved.
    """

    db: DuckDBPyConnection
    mapping: dict[str, str]  # role -> the file's name for it
    locate: Callable[[int], str]  # rowid -> "line 7"
    facts: list[str] | None = None  # an export's rows other than events, as JSON

    def scalar(self, query: str) -> Any:
        return self.db.execute(query).fetchall()[0][0]

    def add_column(self, name: str, kind: str, value: str) -> None:
        self.db.execute(f"ALTER TABLE cells ADD {name} {kind}; UPDATE cells SET {name} = {value}")

    def first(self, role: str, condition: str) -> tuple[int, str] | None:
        """The rowid and the role's cell in the first row that meets the condition."""
        query = f'SELECT rowid, "{role}" FROM cells WHERE {condition} ORDER BY rowid LIMIT 1'
        found = self.db.execute(query).fetchone()
        return found and (found[0], found[1] or "")

    def refuse(self, role: str, condition: str, problem: str) -> None:
        """Stop at the first row that meets the condition."""
        if found := self.first(role, condition):
            row, cell = found
            raise self.error(row, f"the {role} {cell!r:.60} {problem}", role)

    def error(self, row: int, message: str, role: str | None = None) -> InputError:
        return InputError(f"{self.locate(row)}: {message}", field=role)


def select_roles(mapping: Mapping, cells: Sequence[str]) -> str:
    """A select list that names each role, given the SQL for each of the file's columns."""
    return ", ".join(
        f"""nullif({" || ' ' || ".join(f"({cells[n]})" for n in columns)}, '') AS "{role}" """
        for role, columns in mapping.items()
    )


def name_roles(mapping: Mapping, names: Sequence[str]) -> dict[str, str]:
    return {role: "+".join(names[n] for n in columns) for role, columns in mapping.items()}


def literal(text: object) -> str:
    """An SQL string."""
    return "'" + str(text).replace("'", "''") + "'"
