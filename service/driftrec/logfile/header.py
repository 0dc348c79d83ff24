"""Finds the row that names a table's columns, below any title and notes."""

import re
from statistics import mode
from typing import NamedTuple

from driftrec.errors import InputError
from driftrec.schema.roles import RoleChooser

_WITHIN = 50  # rows from the top
# MovieLens's files have no header, so they are known by their first row, joined by tabs.
_MOVIELENS = {
    ("user", "item", "rating", "time"): r"\d+(\.0)?\t\d+(\.0)?\t\d\d?([.,]\d+)?\t\d{9,13}(\.0)?",
    ("item", "title", "categories"): r"\d+\t[^\t]*\(\d{4}\)(\t[^\t]*)?",
}


class Header(NamedTuple):
    names: list[str]
    first_row: int  # of the data
    cells: list[str]  # as the file has them, if it has a header
    is_sure: bool = True


def find_header(rows: list[list[str]], chooser: RoleChooser) -> Header:
    required = chooser.vocabulary.required
    filled = {number: sum(map(bool, row)) for number, row in enumerate(rows[:_WITHIN])}
    table = {number: rows[number] for number, count in filled.items() if count > 1}
    if not table:
        raise InputError("found no row of two cells or more; say what parts them with --separator")
    if chooser.given_header or chooser.is_by_position:
        return _by_position(table, chooser)
    first = min(table)
    for names, pattern in _MOVIELENS.items():
        if names[0] == required[0] and re.fullmatch(pattern, "\t".join(table[first]).strip()):
            return Header(list(names), first, [])
    # One word in a row of data could pass for a name, so no row as full may stand above it.
    widest = [n for n in table if all(filled[above] < filled[n] for above in range(n))]
    for number in table if len(required) > 1 else widest:
        if chooser.count_roles(table[number]) == len(required):
            return Header(table[number], number + 1, table[number])
    width = mode(map(len, table.values()))
    nearest = max(widest, key=lambda n: (chooser.count_roles(table[n]), len(table[n]) >= width))
    return Header(table[nearest], nearest + 1, table[nearest], is_sure=False)


def _by_position(table: dict[int, list[str]], chooser: RoleChooser) -> Header:
    """The table starts at the first row of full width, which may yet be a header."""
    given, width = chooser.given_header, mode(map(len, table.values()))
    if width < len(given):
        raise InputError(f"--columns lists {len(given)} columns; the file has {width}")
    first = min(number for number, row in table.items() if len(row) >= width)
    row, *below = (row for number, row in table.items() if number >= first)
    names = given + [f"column {n + 1}" for n in range(len(given), len(row))]
    has_numbers_below = any(all(map(str.isdigit, x)) for x in zip(*below, strict=False))
    if chooser.count_roles(row) or (has_numbers_below and not re.search(r"\d", "".join(row))):
        return Header(names if given else row, first + 1, row)
    return Header(names, first, [])
