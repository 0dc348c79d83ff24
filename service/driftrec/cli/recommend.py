from typing import Annotated

from typer import Argument, Option

from driftrec.cli.flags import AsJson, Url
from driftrec.cli.terminal import print_json, print_table, say


def recommend(
    user: Annotated[str, Argument(metavar="USER")],
    url: Url = None,
    n: Annotated[int, Option("-n", help="How many items.")] = 10,
    model: Annotated[str | None, Option(metavar="NAME", help="[default: default]")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a user's list."""
    import msgspec

    from driftrec.client import Client

    with Client(url, retries=2) as client:
        listing = client.recommend(user, n, model=model)
    if as_json:
        print_json(msgspec.to_builtins(listing))
        return
    if listing.source == "trending":
        say(f"The model has no list for {user!r} yet, so this is what is trending.")
    print_table(
        ["#>", "item", "score>", "title"],
        (
            (str(place), entry.item, f"{entry.score:.3f}", entry.title or "")
            for place, entry in enumerate(listing.items, 1)
        ),
    )
