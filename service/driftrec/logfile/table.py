"""A file of any format as rows of text in DuckDB, whose faults can be traced to a line."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from driftrec.errors import InputError
from driftrec.logfile.export import Export
from driftrec.schema.cells import NOBODY
from driftrec.schema.paths import Field, Path
from driftrec.schema.roles import Plan

Parsed = TypeVar("Parsed")
_OF_AN_ITEM = ("item", "parent", "title", "description", "expires", "published", "embedding")


@dataclass
class Records:
    """A file's records as an SQL relation."""

    relation: str
    fields: list[Field]
    cells: list[str] | None  # SQL for each column's text; None if the column `json` is all there is
    locate: Callable[[int], str]  # a record's number -> "line 7"
    marks: dict[str, str] = field(default_factory=dict)  # more columns, for `tidy`
    tidy: Callable[["Table"], None] = lambda table: None  # drops or refuses what is no record
    is_exact: bool = False  # no text stands for a blank


class Table:
    """The SQL table `cells`: a column of text for each role, NULL where a cell is empty.

    With `keeps_all`, each field also has a column, `cell_of` it, as the file has it. A record gives
    a row for each member of its list of items or events. Rows are deleted, but never moved.
    """

    def __init__(
        self, db: DuckDBPyConnection, records: Records, plan: Plan, keeps_all: bool
    ) -> None:
        self.db, self.plan, self.mapping = db, plan, plan.described()
        self.export: Export | None = None
        self._locate = records.locate
        reach = [(), *plan.lists]
        kept = [x for x in plan.fields if keeps_all and x.list_path in reach and x.path[-1]]
        used = [*(x for fields in plan.roles.values() for x in fields), *kept]
        relation, sql = _flattened(records, plan, list(dict.fromkeys(used)))
        blanks = ", ".join(map(literal, ["", *(() if records.is_exact else sorted(NOBODY))]))
        columns = {self.cell_of(each): f"nullif({sql[each]}, '')" for each in kept}
        for role, fields in plan.roles.items():
            cells = [f"if({sql[each]} IN ({blanks}), NULL, {sql[each]})" for each in fields]
            if len(fields) == 1:  # its blanks are found below, where all cores can look
                cells = [sql[fields[0]]]
            glued = " || ' ' || ".join(cells)
            if role in _OF_AN_ITEM or not keeps_all:
                columns[role] = glued if role in plan.joined else f"coalesce({', '.join(cells)})"
        columns |= records.marks | {f"holder{n}": f"holder{n}" for n in range(len(plan.lists))}
        selected = ", ".join(f'{value} AS "{name}"' for name, value in columns.items())
        db.execute(f"CREATE TABLE cells AS SELECT {selected} FROM {relation}")
        for role in columns.keys() & plan.roles:
            db.execute(f'UPDATE cells SET "{role}" = NULL WHERE "{role}" IN ({blanks})')
        records.tidy(self)

    def cell_of(self, field: Field) -> str:
        return f"field{self.plan.fields.index(field)}"

    def scalar(self, query: str) -> Any:
        return self.db.execute(query).fetchall()[0][0]

    def update(self, role: str, value: str) -> None:
        """Set a column to an expression, which may be over a window."""
        self.db.execute(f"""
            UPDATE cells SET "{role}" = value
            FROM (SELECT rowid AS row, {value} AS value FROM cells)
            WHERE cells.rowid = row AND "{role}" IS DISTINCT FROM value
        """)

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
            raise type(error)(f"{self.locate(row)}: {error}", field=error.field) from None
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

    def locate(self, row: int) -> str:
        if self.plan.lists:
            row = self.scalar(f"SELECT holder0 - 1 FROM cells WHERE rowid = {row}")
        return self._locate(row)

    def error(self, row: int, message: str, role: str | None = None) -> InputError:
        return InputError(f"{self.locate(row)}: {message}", field=role)

    def tidy_ids(self, role: str) -> None:
        """Ids stay text, but a column of whole numbers loses a `.0` that each of them has."""
        cell = f'"{role}"'
        if not self.first(role, " OR ".join(f"contains({cell}, '{mark}')" for mark in ".,[{")):
            return
        rounded = rf"regexp_full_match({cell}, '\d[.,]\d+[Ee]\+\d+')"
        self.refuse(role, rounded, "has lost digits to rounding; save the column as text")
        is_nested = f"if({cell}[1] IN ('[', '{{'), json_valid({cell}), false)"
        self.refuse(role, is_nested, f"is not one id; name a field in it with --columns {role}=")
        if not self.first(role, rf"NOT regexp_full_match({cell}, '-?\d+\.0+')"):
            self.db.execute(f"UPDATE cells SET {cell} = split_part({cell}, '.', 1)")


def _flattened(records: Records, plan: Plan, used: list[Field]) -> tuple[str, dict[Field, str]]:
    """A relation with a row for each member of the plan's lists, and SQL for each field's text."""

    def place(path: Path, column: int) -> tuple[str, Path]:
        """The text that holds a field, and the way to the field within it."""
        if start := Field(path, 0, "").list_path:
            return f"member{plan.lists.index(start)}", path[len(start) :]
        return ("json", path) if records.cells is None else (records.cells[column], path[1:])

    relation = records.relation
    for level, path in enumerate(plan.lists):
        holder, keys = place(path[:-1], max(plan.roles["item"], key=lambda x: len(x.path)).column)
        text = f"json_extract_string(try_cast({holder} AS JSON), {_pointer(keys)})"
        members = f"try_cast(try_cast({text} AS JSON) AS JSON[])"
        relation = f"""(
            SELECT *, unnest(coalesce(nullif({members}, []), [NULL])) AS member{level}
            FROM (SELECT *, row_number() OVER () AS holder{level} FROM {relation}))"""

    sql: dict[Field, str] = {}
    pointers: dict[str, list[str]] = {}  # by holder, so that each is parsed once
    for each in used:
        holder, keys = place(each.path, each.column)
        sql[each] = holder
        if keys or each.list_path:
            pointers.setdefault(holder, []).append(_pointer(keys))
            sql[each] = f"texts{list(pointers).index(holder)}[{len(pointers[holder])}]"
    for number, (holder, wanted) in enumerate(pointers.items()):
        json = holder if holder == "json" else f"try_cast({holder} AS JSON)"
        texts = f"json_extract_string({json}, [{', '.join(wanted)}])"
        relation = f"(SELECT *, {texts} AS texts{number} FROM {relation})"
    return relation, sql


def _pointer(keys: Path) -> str:
    escaped = (str(key).replace("~", "~0").replace("/", "~1") for key in keys)
    return literal("".join(f"/{key}" for key in escaped) or "$")


def literal(text: object) -> str:
    """An SQL string."""
    return "'" + str(text).replace("'", "''") + "'"
