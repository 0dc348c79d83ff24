import gzip
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument

from driftrec.cli.flags import Url
from driftrec.cli.terminal import say
from driftrec.errors import InputError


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
            _save(client.export(), file)
            say(f"Wrote {file.stat().st_size:,} bytes to {file}.")


def _save(chunks: Iterable[bytes], file: Path) -> None:
    """An export that breaks off leaves the previous one in place."""
    if file.exists() and not file.is_file():
        raise InputError(f"{file} is not a regular file; use - for standard output")
    partial = file.with_name(f"{file.name}.partial")
    try:
        with gzip.open(partial, "wb", 3) if file.suffix == ".gz" else partial.open("wb") as target:
            target.writelines(chunks)
        partial.replace(file)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
