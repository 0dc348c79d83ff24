"""Ids and ratings, as spreadsheets and data frames leave them."""

from driftrec.fields import MAX_VALUE
from driftrec.logfile.table import Table

_MISSING = r"('na', 'n/a', '#n/a', 'nan', '-nan', 'null', 'none', '\n', '<na>')"


def tidy_ids(table: Table, role: str) -> None:
    """Ids stay text. Only a column that is all numbers loses its `NaN`s, and a `.0` on each."""
    cell = f'"{role}"'
    table.refuse(
        role,
        rf"regexp_full_match({cell}, '\d[.,]\d+[Ee]\+\d+')",
        "has lost digits to rounding; save the column as text",
    )
    is_missing = f"lower({cell}) IN {_MISSING}"
    is_number = rf"regexp_full_match({cell}, '-?\d+(\.0+)?')"
    if table.first(role, f"NOT {is_number} AND NOT {is_missing}"):
        return
    if table.first(role, is_number):
        table.db.execute(f"UPDATE cells SET {cell} = NULL WHERE NOT {is_number}")
    if not table.first(role, f"{is_number} AND NOT contains({cell}, '.')"):
        table.db.execute(f"UPDATE cells SET {cell} = split_part({cell}, '.', 1)")


def parse_values(table: Table) -> str:
    """SQL for the ratings, NaN where there is none. `4,5` is 4.5, but `4,500` is refused."""
    pointed = r"regexp_replace(value, '^(-?\d+),(\d\d?|\d{4,})$', '\1.\2')"
    number = f"coalesce(try_cast(value AS DOUBLE), try_cast({pointed} AS DOUBLE))"
    table.refuse(
        "value",
        f"NOT coalesce(abs({number}) <= {MAX_VALUE}, false) AND lower(value) NOT IN {_MISSING}",
        f"is not a plain number up to {MAX_VALUE:,.0f}; "
        "correct it, or leave the column out with --columns value=",
    )
    return f"if(isfinite({number}), {number}, 'NaN')"
