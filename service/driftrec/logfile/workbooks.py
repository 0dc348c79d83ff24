"""A sheet of an Excel or OpenDocument workbook, written out as CSV."""

import csv
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from driftrec.errors import InputError
from driftrec.logfile.header import find_header
from driftrec.schema.roles import RoleChooser

_EXACT_BELOW = 1e15  # a spreadsheet keeps fifteen digits


def write_sheet(workbook: Path, target: Path, chooser: RoleChooser, name: str | None) -> int:
    """Returns the sheet's width."""
    try:
        with workbook.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if name is not None and name not in book.sheet_names:
            raise InputError(f"there is no sheet {name!r:.60} among {_listed(book.sheet_names)}")
        shown = [x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
        sheets = {each: _rows(book, each) for each in (shown if name is None else [name])}
    except CalamineError as error:
        message = f"cannot read this as a workbook: {error!s:.100}. If it is an archive, unpack it"
        raise InputError(message) from None
    filled = [each for each, rows in sheets.items() if rows]
    fitting = [each for each in filled if _fits(sheets[each], chooser)] or filled
    if not fitting:
        raise InputError("the file is empty")
    if len(fitting) > 1:
        raise InputError(f"the sheet could be any of {_listed(fitting)}; choose with --sheet NAME")
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(sheets[fitting[0]])
    return len(sheets[fitting[0]][0])


def _rows(book: CalamineWorkbook, name: str) -> list[list[str]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]


def _fits(rows: list[list[str]], chooser: RoleChooser) -> bool:
    with suppress(InputError):
        return find_header(rows, chooser).is_sure
    return False


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}" if abs(cell) < _EXACT_BELOW else f"{cell:.14E}"
    if isinstance(cell, datetime | time):
        return cell.isoformat()
    return str(cell).replace("\r\n", "\n").replace("\r", "\n")


def _listed(names: list[str]) -> str:
    return ", ".join(f"{name!r:.40}" for name in names[:20])
