"""Results go to stdout and all else to stderr. Users' text is never markup or an escape code."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

# Control characters, and those that reverse the direction of what follows.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNWRAPPED = 10_000  # columns


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def say_how_read(layout: str | None, mapping: dict[str, str], skipped: int, lacking: str) -> None:
    if layout:
        say(f"This has the layout of {layout}.")
    say("Columns: " + ", ".join(f"{role}={name}" for role, name in mapping.items()))
    if skipped:
        say(f"Skipped {count(skipped, 'row')} without {lacking}.")


def say_how_log_was_read(summary: dict[str, Any]) -> None:
    say_how_read(summary["layout"], summary["columns"], summary["skipped"], "a user or an item")
    if "time" not in summary["columns"]:
        say("There is no time column, so the events are in the file's order.")
    if summary["ratings"]:
        say(summary["ratings"])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str | Text]], *, stderr: bool = False
) -> None:
    """A heading that ends in `>` marks a column of numbers. Nothing is ever cut short."""
    columns = (
        Column(printable(heading).rstrip(">"), justify="right", no_wrap=True)
        if heading.endswith(">")
        else Column(printable(heading), overflow="fold")
        for heading in headings
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(printable(cell) if isinstance(cell, str) else cell for cell in row))
    out = console(stderr=stderr)
    if not out.is_terminal:
        out.width = _UNWRAPPED
    out.print(table)


@contextmanager
def progress_bars(first: str) -> Iterator[Callable[[str, int, int], None]]:
    """Gives `advance(name, done, total)`, with a bar for each name and `first` until then."""
    err = console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[events]}"),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bars:
        waiting = bars.add_task(first, total=None, events="")
        tasks: dict[str, TaskID] = {}

        def advance(name: str, done: int, total: int) -> None:
            if name not in tasks:
                bars.update(waiting, visible=False)
                tasks[name] = bars.add_task(printable(name), total=total, events="")
            bars.update(tasks[name], completed=done, events=f"{done:,} of {total:,}")

        yield advance
