"""The arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

LogPath = Annotated[
    str,
    Argument(
        metavar="FILE", help="CSV, TSV, JSON or Parquet, plain or gzip; - for standard input."
    ),
]
Url = Annotated[
    str | None,
    Option(help="The service's address.  [default: DRIFTREC_URL, else http://127.0.0.1:8000]"),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

Columns = Annotated[
    str | None,
    Option(
        help="Which column is which: user=visitor,item=sku. "
        "For a file with no header, the names in order: time,user,item."
    ),
]
Dates = Annotated[
    str | None,
    Option(help="How to read 01/02/2024 or 45321: day-first, month-first, spreadsheet or unix."),
]
Encoding = Annotated[str | None, Option(help="The file's encoding, if not UTF-8.")]
Separator = Annotated[str | None, Option(help="What stands between cells, if not found unaided.")]
