import gzip
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from driftrec.cli.flags import Url
from driftrec.cli.outputs import replacing
from driftrec.cli.terminal import say


def export(
    file: Annotated[
        Path, Argument(metavar="FILE", help="Gzip if it ends in .gz; - for standard output.")
    ],
    url: Url = None,
) -> None:
    """Save all stored facts, for `send` or `replay`."""
    from driftrec.client import Client

    with Client(url) as client:
        if str(file) == "-":
            sys.stdout.buffer.writelines(client.export())
        else:
            with replacing(file) as partial, partial.open("wb") as raw:
                is_packed = file.suffix == ".gz"
                with gzip.open(raw, "wb", 3) if is_packed else raw as target:
                    target.writelines(client.export())
            say(f"Wrote {file.stat().st_size:,} bytes to {file}.")
