import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from typer import Argument, Option

from driftrec.cli.flags import AsJson, Url
from driftrec.cli.outputs import replacing
from driftrec.cli.terminal import count, print_json, print_table, progress_bars, say
from driftrec.errors import InputError

if TYPE_CHECKING:
    from driftrec.client import Client

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}


def recommend(
    user: Annotated[str | None, Argument(metavar="[USER]")] = None,
    everybody: Annotated[bool, Option("--all", help="Write every user's list.")] = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="For --all: .csv, .jsonl or .parquet.  [default: stdout]"),
    ] = None,
    form: Annotated[
        str | None, Option("--format", help="csv, jsonl or parquet.  [default: by name, else csv]")
    ] = None,
    url: Url = None,
    n: Annotated[int, Option("-n", help="How many items.")] = 10,
    model: Annotated[str | None, Option(metavar="NAME", help="[default: default]")] = None,
    test: Annotated[str | None, Option("--filter", help='Such as {"price": {"$lt": 50}}.')] = None,
    boost: Annotated[str | None, Option(help='Such as [{"filter": {...}, "by": 3}].')] = None,
    max_per: Annotated[str | None, Option(help="Such as brand:2.")] = None,
    fields: Annotated[str | None, Option(help="Properties to add: price,image.")] = None,
    category: Annotated[list[str] | None, Option(help="Only items in any of these.")] = None,
    placement: Annotated[str | None, Option(help="Where it is shown, for reports.")] = None,
    include_seen: Annotated[bool, Option("--include-seen", help="Allow seen items.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a user's list, or write every user's."""
    from driftrec.client import Client

    if everybody == (user is not None) or (user is not None and (output or form)):
        raise InputError("give either a USER, or --all with any --output and --format")
    options: dict[str, Any] = {
        "n": n,
        "model": model,
        "filter": test,
        "boost": boost,
        "max_per": max_per,
    }
    options |= {"fields": fields, "category": category or None, "include_seen": include_seen}
    options["placement"] = placement
    with Client(url, retries=2) as client:
        if user is not None:
            _print_list(client, user, options, as_json)
            return
        file = None if str(output) == "-" else output
        form = form or (
            "jsonl" if as_json else _FORMATS.get(file.suffix.lower()) if file else "csv"
        )
        if form is None or form not in _FORMATS.values():
            raise InputError("the format must be csv, jsonl or parquet; say which with --format")
        if file:
            with replacing(file) as partial, partial.open("wb") as target:
                lists = _write_all(client, options, form, target)
        else:
            lists = _write_all(client, options, form, sys.stdout.buffer)
        say(f"Wrote {count(lists, 'list')}" + (f" to {file}." if file else "."))


def _print_list(client: "Client", user: str, options: dict[str, Any], as_json: bool) -> None:
    import msgspec

    # With a model named, a look at a user does not expose them to an experiment.
    options["model"] = options["model"] or "default"
    listing = client.recommend(user, **options)
    if as_json:
        print_json(msgspec.to_builtins(listing))
        return
    if listing.source == "trending":
        say(f"The model has no list for {user!r} yet, so this is what is trending.")
    names = list({name: None for entry in listing.items for name in entry.properties or ()})
    print_table(
        ["#>", "item", "score>", "title", *names],
        (
            (
                str(place),
                entry.item,
                f"{entry.score:.3f}",
                entry.title or "",
                *(str((entry.properties or {}).get(name, "")) for name in names),
            )
            for place, entry in enumerate(listing.items, 1)
        ),
    )


def _write_all(client: "Client", options: dict[str, Any], form: str, target: BinaryIO) -> int:
    from driftrec.logfile.lists import write_table
    from driftrec.schema.properties import BUILT_IN

    with TemporaryDirectory(prefix="driftrec-") as folder, progress_bars("Asking") as advance:
        lines, table, done = Path(folder, "lists"), Path(folder, "table"), 0
        with lines.open("wb") as file:
            for chunk, total in client.recommend_all_as_json(**options):
                file.write(chunk)
                advance("Lists", done := done + chunk.count(b"\n"), total)
        if form != "jsonl":
            kinds = client.property_kinds() | BUILT_IN
            names = [name.strip() for name in (options["fields"] or "").split(",")]
            write_table(lines, table, {x: kinds[x] for x in names if x in kinds}, form == "parquet")
        with (lines if form == "jsonl" else table).open("rb") as file:
            shutil.copyfileobj(file, target)
    return done
