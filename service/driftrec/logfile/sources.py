"""Opens a file, standard input or a table in memory, whatever its format."""

import gzip
import io
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import duckdb
from duckdb import DuckDBPyConnection

from driftrec.errors import InputError, TooLargeError
from driftrec.logfile.columns import ColumnChooser, Schema
from driftrec.logfile.delimited import load_delimited
from driftrec.logfile.options import ReadOptions
from driftrec.logfile.structured import load_json, load_typed
from driftrec.logfile.table import Table, literal

STANDARD_INPUT = "-"
_CHUNK = 1 << 20
_MOST_EXPANSION, _ALWAYS_ALLOWED = 200, 8 << 20  # real logs shrink to a fiftieth at most
_PARQUET_ROW_BYTES = 16  # the least that a row counts for, however well it packs
# A comment or a code fence above JSON is a fault, but one for the JSON reader to name.
_JSON_START = re.compile(r'((//|```).*)?\s*((\[\s*)?\{\s*["}]|\[\s*\])')


class DataFrame(Protocol):
    """A pandas, Polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source = str | os.PathLike[str] | DataFrame


@contextmanager
def open_table(
    source: Source, schema: Schema, options: ReadOptions, max_bytes: int | None = None
) -> Iterator[Table]:
    """DuckDB sees a private copy and nothing else: it would take `[1]` in a path for a pattern."""
    chooser = ColumnChooser(schema, options.columns)
    with TemporaryDirectory(prefix="driftrec-") as folder, _connect(folder) as db:
        try:
            if isinstance(source, str | os.PathLike):
                copy = Path(folder, "input")
                _unpack(Path(source), copy, max_bytes)
                yield _load_file(db, copy, chooser, options, max_bytes)
            else:
                db.register("frame", source)
                yield load_typed(db, "frame", chooser)
        except duckdb.Error as error:
            raise InputError(_explain(error, folder)) from None
        except RecursionError:
            raise InputError("the JSON is nested too deeply") from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's name for a Ctrl-C
                db.interrupt()  # or closing would wait for the query's other threads
                raise KeyboardInterrupt from None
            raise


def _connect(folder: str) -> DuckDBPyConnection:
    db = duckdb.connect(config={"temp_directory": folder, "autoinstall_known_extensions": False})
    db.execute(f"""
        SET TimeZone = 'UTC';
        SET enable_progress_bar = false;
        SET allowed_directories = [{literal(folder)}];
        SET enable_external_access = false;
    """)
    return db


def _unpack(path: Path, copy: Path, max_bytes: int | None) -> None:
    try:
        is_piped = str(path) == STANDARD_INPUT
        with open(sys.stdin.fileno() if is_piped else path, "rb", closefd=not is_piped) as file:
            is_gzip = file.peek(2)[:2] == b"\x1f\x8b"
            _copy(file, copy, max_bytes, sys.maxsize)
        if is_gzip:
            packed = copy.rename(copy.with_name("packed"))
            with gzip.open(packed) as file:
                _copy(file, copy, max_bytes, packed.stat().st_size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged or cut short: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _copy(source: io.BufferedIOBase, copy: Path, max_bytes: int | None, packed: int) -> None:
    with copy.open("wb") as target:
        while chunk := source.read(_CHUNK):
            target.write(chunk)
            _check_size(target.tell(), max_bytes, packed)


def _load_file(
    db: DuckDBPyConnection,
    path: Path,
    chooser: ColumnChooser,
    options: ReadOptions,
    max_bytes: int | None,
) -> Table:
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"PK\x03\x04":
        raise InputError("this is a workbook or a zip archive; save it as CSV, or unpack it")
    if signature == b"PAR1":
        [(size,)] = db.execute(f"""
            SELECT greatest(sum(total_uncompressed_size), {_PARQUET_ROW_BYTES}
                * sum(row_group_num_rows) FILTER (column_id = 0))
            FROM parquet_metadata({literal(path)})
        """).fetchall()
        _check_size(size or 0, max_bytes, packed=path.stat().st_size)
        return load_typed(db, f"read_parquet({literal(path)})", chooser)

    path = _decode(path, options.encoding)
    with path.open(encoding="utf-8") as text:
        start = text.read(io.DEFAULT_BUFFER_SIZE)
    if not start.strip():
        raise InputError("the file is empty")
    if _JSON_START.match(start):
        return load_json(db, path, start, chooser)
    return load_delimited(db, path, chooser, options.separator)


def _decode(path: Path, encoding: str | None) -> Path:
    """The same text as plain UTF-8, with one kind of line end."""
    plain = path.with_name("text")
    try:
        with (
            path.open(encoding=encoding or "utf-8-sig") as text,
            plain.open("w", encoding="utf-8", newline="\n") as target,
        ):
            shutil.copyfileobj(text, target, _CHUNK)
    except UnicodeError:
        raise InputError(
            f"the file is not {encoding or 'UTF-8'} text; name its encoding with --encoding, "
            "such as cp1252 or utf-16"
        ) from None
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding!r} is not a known text encoding") from None
    path.unlink()
    return plain


def _check_size(size: int, max_bytes: int | None, packed: int) -> None:
    if size > max(_ALWAYS_ALLOWED, _MOST_EXPANSION * packed):
        raise TooLargeError(f"the file unpacks to over {_MOST_EXPANSION} times its size")
    if max_bytes is not None and size > max_bytes:
        raise TooLargeError(f"the file is larger than {max_bytes:,} bytes once decompressed")


def _explain(error: duckdb.Error, folder: str) -> str:
    """DuckDB's finding, without its advice on options that are not ours."""
    finding = re.split(r"\n\s*\n|Possible |The search space|Try ", str(error))[0]
    finding = re.sub(
        rf"""( in)?( file)? ["']{re.escape(folder)}\S*["']|Original Line:.*""", "", finding
    )
    finding = re.sub(r"at byte \d+ in (record/value|line) ", "near record ", finding)
    return f"cannot read the file: {' '.join(finding.split(': ', 1)[-1].split())!s:.300}"
