"""A column of times as Unix seconds: what only files need, around the parser that HTTP uses too."""

import numpy as np
from numpy.typing import NDArray

from driftrec.errors import InputError
from driftrec.logfile.options import Dates
from driftrec.logfile.table import Table
from driftrec.schema.times import COMPACT, EARLIEST, DateOrderError, parse_column, unix_seconds

_SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in a spreadsheet's count of days
_SPREADSHEET_DAYS = "BETWEEN 30000 AND 60000"  # 1982 to 2064
_LEAST_AMONG_DATES = 1e8  # a smaller number is no Unix time there, but a slip


def parse_times(table: Table, role: str, dates: Dates | None, latest: float) -> NDArray[np.float64]:
    """NaN for an empty cell. Numbers are converted together, and each distinct text once."""
    cell = f'"{role}"'
    table.db.execute(f"""
        ALTER TABLE cells DROP IF EXISTS number; ALTER TABLE cells ADD number DOUBLE;
        UPDATE cells SET number = try_cast(replace({cell}, ',', '.') AS DOUBLE)
    """)
    if dates not in ("spreadsheet", "unix"):
        _settle_numbers(table, role)
    seconds = table.column("coalesce(number, 'NaN')")
    if dates == "spreadsheet":
        seconds = np.round((seconds - _SPREADSHEET_EPOCH) * 86_400)
    else:
        seconds = unix_seconds(seconds, latest)
    is_time = f"number BETWEEN {EARLIEST} AND {latest * 1e9}"
    table.refuse(role, f"NOT {is_time}", "is not a date or a Unix time from 1900 on")

    text = f"if(number IS NULL, {cell}, NULL)"
    if table.first(role, f"{text} NOT NULL"):
        order = dates if dates == "day-first" or dates == "month-first" else None
        try:
            codes, parsed = table.encode(text, lambda x: parse_column(x, role, latest, order))
        except InputError as error:
            advice = "say which with --dates day-first or --dates month-first"
            if not isinstance(error, DateOrderError):
                advice = f"or leave the column out with --columns {role}="
            raise InputError(f"{error.message}; {advice}", field=role) from None
        seconds = np.where(table.column(f"{text} IS NULL"), seconds, np.array(parsed)[codes])
    return seconds


def _settle_numbers(table: Table, role: str) -> None:
    """Leave a `number` only where it is a Unix time."""
    cell = f'"{role}"'

    def is_all(condition: str) -> bool:
        return not table.first(role, f"number NOT NULL AND NOT ({condition})")

    if is_all(f"regexp_full_match({cell}, '{COMPACT}')"):
        table.db.execute("UPDATE cells SET number = NULL")
    if is_all(f"number {_SPREADSHEET_DAYS}"):
        problem = "could be days or seconds; say which with --dates spreadsheet or --dates unix"
        table.refuse(role, "number NOT NULL", problem)
    if is_all(rf"regexp_full_match({cell}, '\d[.,]\d{{1,5}}E\+(09|[1-9]\d)')"):
        problem = "has lost digits to rounding; save them all, or accept it with --dates unix"
        table.refuse(role, "number NOT NULL", problem)
    if table.first(role, rf"number IS NULL AND regexp_matches({cell}, '\d[-/.:]\d')"):
        problem = "is a small number among dates; correct it, or accept it with --dates unix"
        table.refuse(role, f"number < {_LEAST_AMONG_DATES}", problem)
