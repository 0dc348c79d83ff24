from datetime import datetime

import openpyxl
import pytest

from driftrec.errors import InputError
from driftrec.logfile import read_catalogue, read_log

HEADER = ["Customer ID", "SKU", "Date", "Rating"]
ROWS = [[17850, "007", datetime(2024, 1, 31, 13, 45), 4.5], ["Zoë", 12, datetime(2024, 2, 1), None]]
EVENTS = [
    {"user": "17850", "item": "007", "time": 1706708700, "rating": 4.5},
    {"user": "Zoë", "item": "12", "time": 1706745600},
]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "upload")
        return tmp_path / "upload"

    return save


@pytest.mark.parametrize(
    "sheets",
    [
        {"Log": [HEADER, *ROWS]},
        {"Log": [["Sales, January"], [], HEADER, ROWS[0], [], ROWS[1], [], ["Total", None]]},
        {"Log": [[None, *row] for row in [[], HEADER, *ROWS]]},
        {"Log": [HEADER, *([*row[:2], str(row[2]), row[3] and "4,5"] for row in ROWS)]},
        {"About": [["Made by", "us"]], "Empty": [], "Log": [HEADER, *ROWS]},
    ],
    ids=["clean", "title and total", "shifted", "typed as text", "other sheets"],
)
def test_a_sheet_reads_the_same_however_it_is_laid_out(workbook, sheets):
    assert read_log(workbook(**sheets)).log.events() == EVENTS


def test_of_several_sheets_that_fit_the_user_chooses(workbook):
    path = workbook(January=[HEADER, ROWS[0]], February=[HEADER, ROWS[1]])
    with pytest.raises(InputError, match=r"'January', 'February'.*--sheet"):
        read_log(path)
    assert read_log(path, sheet="February").log.events() == EVENTS[1:]
    with pytest.raises(InputError, match="no sheet 'March'"):
        read_log(path, sheet="March")


def test_an_id_that_the_spreadsheet_has_rounded_is_refused_by_its_row(workbook):
    with pytest.raises(InputError, match=r"line 4: .* lost digits"):
        read_log(workbook(Log=[HEADER, *ROWS, [1234567890123456789, *ROWS[0][1:]]]))


def test_a_catalogue_keeps_its_numbers_and_booleans(workbook):
    path = workbook(Items=[["sku", "name", "price", "sale"], [1, 'A "b",\nc', 9.5, True]])
    properties = {"price": 9.5, "sale": True}
    assert read_catalogue(path).items == [
        {"item": "1", "title": 'A "b",\nc', "properties": properties}
    ]
