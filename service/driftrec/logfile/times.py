"""A column of times, in any usual spelling, as Unix seconds. No zone means UTC."""

from driftrec.fields import EARLIEST_TIME, MILLISECONDS_FROM
from driftrec.logfile.options import Dates
from driftrec.logfile.table import Table

_LATEST_TIME = MILLISECONDS_FROM
_SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in a spreadsheet's count of days
_SPREADSHEET_DAYS = "BETWEEN 30000 AND 60000"  # 1982 to 2064

_CLOCKS = (
    *("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%n", " %I:%M %p", " %I:%M:%S %p"),
    *(" %H:%M:%S%z", " %H:%M:%S %z", " %H:%M:%S.%n%z", " %H:%M:%S.%n %z"),
)
# Two-digit years come first, because %Y would read 24 as the year 24.
_DAY_FIRST = ("%d %m %y", "%d %m %Y")
_MONTH_FIRST = ("%m %d %y", "%m %d %Y")
_PLAIN = ("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_COMPACT = "['%Y%m%d', '%Y%m%d%H%M', '%Y%m%d%H%M%S']"


def parse_times(table: Table, role: str, dates: Dates | None) -> str:
    """SQL for the role's seconds, NULL for an empty cell. Any other bad cell is refused."""
    cell = f'"{role}"'
    number = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"
    seconds = _from_numbers(table, role, number, dates)
    if table.first(role, f"{cell} NOT NULL AND {number} IS NULL"):
        seconds = f"coalesce({seconds}, {_from_text(table, role, number, dates)})"
    table.db.execute(f"ALTER TABLE cells ADD seconds DOUBLE; UPDATE cells SET seconds = {seconds}")
    table.refuse(
        role,
        f"{cell} NOT NULL AND NOT coalesce(seconds BETWEEN {EARLIEST_TIME} AND {_LATEST_TIME}, 0)",
        "is not a date or a Unix time; write it like 2024-01-31 13:45:00, "
        f"or leave the column out with --columns {role}=",
    )
    return "seconds"


def _from_numbers(table: Table, role: str, number: str, dates: Dates | None) -> str:
    if dates == "spreadsheet":
        return f"round(({number} - {_SPREADSHEET_EPOCH}) * 86400)"
    if dates != "unix":
        compact = f"""epoch(try_strptime("{role}", {_COMPACT}))"""
        is_compact = (
            rf"""regexp_full_match("{role}", '(19|20)\d{{6}}(\d{{4}}|\d{{6}})?') """
            f"AND {compact} NOT NULL"
        )
        if not table.first(role, f"{number} NOT NULL AND NOT ({is_compact})"):
            return f"if({is_compact}, {compact}, NULL)"
        if not table.first(role, f"{number} NOT {_SPREADSHEET_DAYS}"):
            table.refuse(
                role,
                f"{number} NOT NULL",
                "could be a spreadsheet's date or seconds; "
                "say which with --dates spreadsheet or --dates unix",
            )
    return f"""{number} / CASE
        WHEN {number} < {MILLISECONDS_FROM} THEN 1
        WHEN {number} < {MILLISECONDS_FROM * 1e3} THEN 1e3
        WHEN {number} < {MILLISECONDS_FROM * 1e6} THEN 1e6
        ELSE 1e9 END"""


def _from_text(table: Table, role: str, number: str, dates: Dates | None) -> str:
    cell = f'"{role}"'
    is_year_first = rf"regexp_matches({cell}, '^\s*\d{{4}}\D')"
    iso = f"if({is_year_first}, epoch(try_cast({cell} AS TIMESTAMPTZ)), NULL)"
    if not table.first(role, f"{cell} NOT NULL AND coalesce({number}, {iso}) IS NULL"):
        return iso

    def spelled(order: tuple[str, ...]) -> str:
        year_first = _strptime(cell, ("%Y %m %d", "%Y %b %d"))
        return f"coalesce({iso}, if({is_year_first}, {year_first}, {_strptime(cell, order)}))"

    day_first, month_first = spelled(_DAY_FIRST + _PLAIN), spelled(_MONTH_FIRST + _PLAIN)
    if dates in ("day-first", "month-first"):
        return day_first if dates == "day-first" else month_first
    table.db.execute(f"""
        ALTER TABLE cells ADD day_first DOUBLE; ALTER TABLE cells ADD month_first DOUBLE;
        UPDATE cells SET day_first = {day_first}, month_first = {month_first}
    """)
    lead = table.scalar("SELECT count(day_first) - count(month_first) FROM cells")
    if lead == 0:
        table.refuse(
            role,
            rf"day_first != month_first AND NOT regexp_matches({cell}, '^\d+\.\d+\.')",
            "could have the day or the month first; "
            "say which with --dates day-first or --dates month-first",
        )
    return "day_first" if lead >= 0 else "month_first"


def _strptime(cell: str, days: tuple[str, ...]) -> str:
    """Parse after dropping a weekday and turning the date's punctuation into spaces."""
    rewrites = (
        (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
        (r"^(\w+) (\d+) ([\d:]+) (\S+ )?(\d{4})$", r"\1 \2 \5 \3 \4"),  # as `date` prints it
        (r"(\d)(st|nd|rd|th)\b", r"\1"),
        (r"^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)(?:[,:t]| at)?", r"\1 \2 \3 "),
        (r"\s*(z|utc|gmt)?\s*$", ""),
    )
    text = rf"regexp_replace(trim({cell}), '\pZ', ' ', 'g')"
    for pattern, replacement in rewrites:
        text = f"regexp_replace({text}, '{pattern}', '{replacement}', 'i')"
    return f"epoch(try_strptime({text}, {[day + clock for day in days for clock in _CLOCKS]}))"
