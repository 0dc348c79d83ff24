"""A column of times, in any usual spelling, as Unix seconds. No zone means UTC."""

from driftrec.logfile.cells import as_number
from driftrec.logfile.options import Dates
from driftrec.logfile.table import Table
from driftrec.schema.fields import EARLIEST_TIME, MILLISECONDS_FROM

_LATEST_TIME = MILLISECONDS_FROM
_SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in a spreadsheet's count of days
_SPREADSHEET_DAYS = "BETWEEN 30000 AND 60000"  # 1982 to 2064
_COMPACT = "['%Y%m%d', '%Y%m%d%H%M', '%Y%m%d%H%M%S']"

# These bring any other spelling to three words and a time of day.
_REWRITES = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"^(\w+) (\d+) ([\d:]+) (\S+ )?(\d{4})$", r"\1 \2 \5 \3 \4"),  # as `date` prints it
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)(?:[,:t]| at)?", r"\1 \2 \3 "),
    (r"\s*(z|utc|gmt)?\s*$", ""),
)
_CLOCKS = (
    *("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S.%n"),
    *(" %H:%M:%S%z", " %H:%M:%S %z", " %H:%M:%S.%n%z", " %H:%M:%S.%n %z"),
)
# Two-digit years come first, because %Y would read 24 as the year 24.
_DAY_FIRST = ("%d %m %y", "%d %m %Y")
_MONTH_FIRST = ("%m %d %y", "%m %d %Y")
_YEAR_FIRST = ("%Y %m %d", "%Y %b %d")
_NAMED_MONTH = ("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def parse_times(table: Table, role: str, dates: Dates | None) -> str:
    """Add the role's seconds as a column, and give its name. Only an empty cell may have none."""
    cell = f'"{role}"'
    table.add_column("number", "DOUBLE", as_number(cell))
    table.add_column("seconds", "DOUBLE", _from_numbers(table, role, dates))
    unread = f"{cell} NOT NULL AND number IS NULL AND seconds IS NULL"

    def fill(seconds: str) -> None:
        table.db.execute(f"UPDATE cells SET seconds = {seconds} WHERE {unread}")

    # Casting alone would take 01/02/24 for the year 1.
    is_year_first = rf"regexp_matches({cell}, '^\s*\d{{4}}\D')"
    fill(f"if({is_year_first}, epoch(try_cast(replace({cell}, ',', '.') AS TIMESTAMPTZ)), NULL)")
    if table.first(role, unread):
        table.add_column("words", "VARCHAR", f"if({unread}, {_as_words(cell)}, NULL)")
        is_named = "regexp_matches(words, '^(\\d+ )?[A-Za-z]')"
        named = f"if({is_named}, {_parse_words(_NAMED_MONTH)}, NULL)"
        fill(f"if({is_year_first}, {_parse_words(_YEAR_FIRST)}, {named})")
        fill(_day_or_month_first(table, role, unread, dates))

    table.refuse(
        role,
        f"{cell} NOT NULL AND NOT coalesce(seconds BETWEEN {EARLIEST_TIME} AND {_LATEST_TIME}, 0)",
        "is not a date or a Unix time; write it like 2024-01-31 13:45:00, "
        f"or leave the column out with --columns {role}=",
    )
    return "seconds"


def _from_numbers(table: Table, role: str, dates: Dates | None) -> str:
    """Seconds to nanoseconds by their size, unless the whole column is of another kind."""
    cell = f'"{role}"'

    def is_all(condition: str) -> bool:
        return not table.first(role, f"number NOT NULL AND NOT ({condition})")

    if dates == "spreadsheet":
        return f"round((number - {_SPREADSHEET_EPOCH}) * 86400)"
    if dates != "unix":
        compact = f"epoch(try_strptime({cell}, {_COMPACT}))"
        is_compact = rf"regexp_full_match({cell}, '(19|20)\d{{6}}(\d{{4}}|\d{{6}})?')"
        if is_all(f"if({is_compact}, {compact} NOT NULL, false)"):
            return f"if(number NOT NULL, {compact}, NULL)"
        if is_all(f"number {_SPREADSHEET_DAYS}"):
            problem = "could be days or seconds; say which with --dates spreadsheet or --dates unix"
            table.refuse(role, "number NOT NULL", problem)
        if is_all(rf"regexp_full_match({cell}, '\d[.,]\d{{1,5}}E\+(09|[1-9]\d)')"):
            problem = "has lost digits to rounding; save them all, or accept it with --dates unix"
            table.refuse(role, "number NOT NULL", problem)
    return f"""number / CASE
        WHEN number < {MILLISECONDS_FROM} THEN 1
        WHEN number < {MILLISECONDS_FROM * 1e3} THEN 1e3
        WHEN number < {MILLISECONDS_FROM * 1e6} THEN 1e6
        ELSE 1e9 END"""


def _day_or_month_first(table: Table, role: str, unread: str, dates: Dates | None) -> str:
    """The order that fits more rows. Dates with points, as in 01.02.2024, have the day first."""
    if dates in ("day-first", "month-first"):
        return _parse_words(_DAY_FIRST if dates == "day-first" else _MONTH_FIRST)
    table.add_column("day_first", "DOUBLE", f"if({unread}, {_parse_words(_DAY_FIRST)}, NULL)")
    table.add_column("month_first", "DOUBLE", f"if({unread}, {_parse_words(_MONTH_FIRST)}, NULL)")
    lead = table.scalar("SELECT count(day_first) - count(month_first) FROM cells")
    if lead == 0:
        table.refuse(
            role,
            rf"""day_first != month_first AND NOT regexp_matches("{role}", '^\d+\.\d+\.')""",
            "could have the day or the month first; "
            "say which with --dates day-first or --dates month-first",
        )
    return "day_first" if lead >= 0 else "month_first"


def _as_words(cell: str) -> str:
    text = rf"regexp_replace(trim({cell}), '\pZ', ' ', 'g')"
    for pattern, replacement in _REWRITES:
        text = f"regexp_replace({text}, '{pattern}', '{replacement}', 'i')"
    return text


def _parse_words(days: tuple[str, ...]) -> str:
    return f"epoch(try_strptime(words, {[day + clock for day in days for clock in _CLOCKS]}))"
