"""Files that commands write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from driftrec.errors import InputError


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Gives a path to write to. A run that breaks off leaves the previous file in place."""
    if file.exists() and not file.is_file():
        raise InputError(f"{file} is not a regular file; use - for standard output")
    partial = file.with_name(f"{file.name}.partial")
    try:
        partial.touch()
        yield partial
        partial.replace(file)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
