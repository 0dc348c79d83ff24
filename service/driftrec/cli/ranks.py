"""A replay's ranks as a CSV file."""

import csv
from pathlib import Path
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@")


def _as_text(name: str) -> str:
    """An id that a spreadsheet would run gets a leading apostrophe."""
    is_formula = name.lstrip().startswith(_FORMULA_STARTS) and not name[1:].isdecimal()
    return f"'{name}" if is_formula else name


def write_ranks(report: dict[str, Any], path: Path) -> None:
    """Move the ranks out of the report: a row for each scored event, a column for each model."""
    events, results = report.pop("events"), report["results"]
    ids = (map(_as_text, events[side]) for side in ("user", "item"))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "user", "item", *(result["model"] for result in results)])
        writer.writerows(zip(events["time"], *ids, *(x.pop("ranks") for x in results), strict=True))
