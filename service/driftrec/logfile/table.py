"""A file of any format as rows of text in DuckDB, whose faults can be traced to a line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from driftrec.errors import InputError
from driftrec.logfile.columns import Mapping
from driftrec.logfile.export import Export

Parsed = TypeVar("Parsed")


@dataclass
class Table:
    """The SQL table `cells`: one text column for each role, NULL where a cell is empty.

    Its `rowid` counts the file's records, so rows are deleted from it but never moved.
    """

    db: DuckDBPyConnection
    mapping: dict[str, str]  # role -> the file's name for it
    locate: Callable[[int], str]  # rowid -> "line 7"
    export: Export | None = None

    def scalar(self, query: str) -> Any:
        return self.db.execute(query).fetchall()[0][0]

    def add_column(self, name: str, kind: str, value: str) -> None:
        self.db.execute(f"ALTER TABLE cells ADD {name} {kind}; UPDATE cells SET {name} = {value}")

    def column(self, value: str) -> NDArray[Any]:
        return np.asarray(self.db.execute(f"SELECT {value} AS x FROM cells").fetchnumpy()["x"])

    def encode(
        self, text: str, parse: Callable[[list[Any]], Parsed]
    ) -> tuple[NDArray[np.int32], Parsed]:
        """A code for each row, and what `parse` makes of the distinct texts, with None for NULL."""
        self.db.execute(f"""
            CREATE OR REPLACE TABLE texts AS SELECT {text} AS text, min(rowid) AS first_row
            FROM cells GROUP BY ALL ORDER BY first_row
        """)
        texts = self.db.execute("FROM texts").fetchnumpy()
        try:
            parsed = parse(texts["text"].tolist())
        except InputError as error:
            row = int(texts["first_row"][error.row or 0])
            raise self.error(row, error.message, error.field) from None
        joined = self.db.execute(f"""
            SELECT cells.rowid AS row, texts.rowid::INT AS code
            FROM cells JOIN texts ON {text} IS NOT DISTINCT FROM text
        """).fetchnumpy()
        return np.asarray(joined["code"])[np.argsort(joined["row"], kind="stable")], parsed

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
