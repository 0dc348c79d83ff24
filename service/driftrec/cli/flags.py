"""The arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

LogPath = Annotated[
    str,
    Argument(
        metavar="FILE", help="CSV, JSON, Parquet or Excel, plain or gzip; - for standard input."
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
RatingScale = Annotated[
    str | None,
    Option(help="The lowest and the highest rating: 1,10, or none.  [default: found unaided]"),
]
Encoding = Annotated[str | None, Option(help="The file's encoding, if not UTF-8.")]
Separator = Annotated[str | None, Option(help="What stands between cells, if not found unaided.")]
Sheet = Annotated[str | None, Option(help="Which sheet, if a workbook has several that fit.")]

# Options of a replay. None stands for the default of `ReplayOptions`.
Cutoff = Annotated[
    int | None, Option("--k", "-k", help="A rank beyond this is a miss.  [default: 100]")
]
Protocol = Annotated[
    str | None, Option(help="live: as the service answers. strict: no repeats and no fallback.")
]
IncludeSeen = Annotated[
    bool, Option("--include-seen", help="Make seen items eligible, and score repeats.")
]
WeightsFlag = Annotated[
    str | None,
    Option(envvar="DRIFTREC_EVENT_WEIGHTS", help="Of event types: purchase=5,view=0.5."),
]
Seed = Annotated[int | None, Option(help="Of every random draw.  [default: 1]")]
TestShare = Annotated[
    float | None, Option(help="The test part's share of the events.  [default: 0.2]")
]
ScoreTypes = Annotated[str | None, Option(help="Score only these event types: cart,purchase.")]
Baskets = Annotated[
    bool, Option("--baskets", help="Rank all events of one time before learning any of them.")
]
Items = Annotated[
    str | None, Option("--items", metavar="FILE", help="A catalogue, for the models to read.")
]
Jobs = Annotated[int | None, Option(min=1, help="Processes to use.  [default: one a core]")]
