"""Ids and ratings, as spreadsheets and data frames leave them."""

from driftrec.logfile.table import Table
from driftrec.schema.fields import MAX_VALUE

MISSING = r"('na', 'n/a', '#n/a', 'nan', '-nan', 'null', 'none', '\n', '<na>')"


def tidy_ids(table: Table, role: str) -> None:
    """Ids stay text. Only a column that is all numbers loses its `NaN`s, and a `.0` on each."""
    cell = f'"{role}"'
    table.refuse(
        role,
        rf"regexp_full_match({cell}, '\d[.,]\d+[Ee]\+\d+')",
        "has lost digits to rounding; save the column as text",
    )
    is_missing = f"lower({cell}) IN {MISSING}"
    is_number = rf"regexp_full_match({cell}, '-?\d+(\.0+)?')"
    if table.first(role, f"NOT {is_number} AND NOT {is_missing}"):
        return
    if table.first(role, is_number):
        table.db.execute(f"UPDATE cells SET {cell} = NULL WHERE NOT {is_number}")
    if not table.first(role, f"{is_number} AND NOT contains({cell}, '.')"):
        table.db.execute(f"UPDATE cells SET {cell} = split_part({cell}, '.', 1)")


def as_number(cell: str) -> str:
    """SQL for a cell's number, or NULL. `4,5` is 4.5, but `4,500` could be either of two."""
    is_unclear = rf"regexp_full_match({cell}, '-?\d{{1,3}},\d{{3}}')"
    pointed = f"if({is_unclear}, NULL, try_cast(replace({cell}, ',', '.') AS DOUBLE))"
    return f"if(contains({cell}, ','), {pointed}, try_cast({cell} AS DOUBLE))"


def parse_numbers(table: Table, role: str) -> str:
    """SQL for a column's numbers, NaN where there is none."""
    cell = f'"{role}"'
    number = as_number(cell)
    table.refuse(
        role,
        f"NOT coalesce(abs({number}) <= {MAX_VALUE}, false) AND lower({cell}) NOT IN {MISSING}",
        f"is not a plain number up to {MAX_VALUE:,.0f}; "
        f"correct it, or leave the column out with --columns {role}=",
    )
    return f"if(isfinite({number}), {number}, 'NaN')"
