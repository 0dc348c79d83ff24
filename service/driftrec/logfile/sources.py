"""Opens a file, standard input or a table in memory, whatever its format."""

import gzip
import io
import os
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import duckdb
from duckdb import DuckDBPyConnection

from driftrec.errors import InputError, TooLargeError
from driftrec.logfile.delimited import Dialect, delimited_records, sniff
from driftrec.logfile.feeds import write_feed
from driftrec.logfile.options import ReadOptions
from driftrec.logfile.structured import json_records, typed_records
from driftrec.logfile.table import Records, Table, literal
from driftrec.logfile.workbooks import write_sheet
from driftrec.schema.roles import RoleChooser
from driftrec.schema.vocabulary import Vocabulary

STANDARD_INPUT = "-"
_CHUNK = 1 << 20
_MOST_EXPANSION, _ALWAYS_ALLOWED = 200, 8 << 20  # real logs shrink to a fiftieth at most
_PARQUET_ROW_BYTES = 16  # the least that a row counts for, however well it packs
# A comment or a code fence above JSON is a fault, but one for the JSON reader to name.
_JSON_START = re.compile(r'((//|```).*)?\s*((\[\s*)?\{\s*["}]|\[\s*\])')
_XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|rss|feed|!doctype|html)", re.IGNORECASE)
_NO_TABLES = {
    "a PDF": rb"%PDF-",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftyp(heic|avif)",
    "an SQLite database": rb"SQLite format 3",
    "an archive, but not gzip": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a",
}


class DataFrame(Protocol):
    """A pandas, Polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source = str | os.PathLike[str] | DataFrame


@contextmanager
def open_table(
    source: Source, vocabulary: Vocabulary, options: ReadOptions, max_bytes: int | None = None
) -> Iterator[Table]:
    """DuckDB sees a private copy and nothing else: it would take `[1]` in a path for a pattern."""
    chooser = RoleChooser(vocabulary, options.columns)
    with TemporaryDirectory(prefix="driftrec-") as folder, _connect(folder) as db:
        try:
            if isinstance(source, str | os.PathLike):
                copy = Path(folder, "input")
                _unpack(Path(source), copy, max_bytes)
                records = _file_records(db, copy, chooser, options, max_bytes)
            else:
                db.register("frame", source)
                records = typed_records(db, "frame", chooser.given_header)
            yield Table(db, records, chooser.choose(records.fields), bool(vocabulary.gathered))
        except duckdb.Error as error:
            finding = str(error).replace(f"{folder}/", "").partition("\n")[0].strip()
            raise InputError(f"cannot read the file: {finding:.300}") from None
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


def _file_records(
    db: DuckDBPyConnection,
    path: Path,
    chooser: RoleChooser,
    options: ReadOptions,
    max_bytes: int | None,
) -> Records:
    with path.open("rb") as file:
        signature = file.read(16)
    for kind, pattern in _NO_TABLES.items():
        if re.match(pattern, signature, re.DOTALL):
            raise InputError(f"this is {kind}; it is not a log or a catalogue that can be read")
    packed, text = path.stat().st_size, path.with_name("text")
    if signature.startswith(b"PAR1"):
        [(size,)] = db.execute(f"""
            SELECT greatest(sum(total_uncompressed_size), {_PARQUET_ROW_BYTES}
                * sum(row_group_num_rows) FILTER (column_id = 0))
            FROM parquet_metadata({literal(path)})
        """).fetchall()
        _check_size(size or 0, max_bytes, packed)
        return typed_records(db, f"read_parquet({literal(path)})", chooser.given_header)
    if signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            _check_size(sum(part.file_size for part in archive.infolist()), max_bytes, packed)
        width = write_sheet(path, text, chooser, options.sheet)
        return delimited_records(db, text, Dialect(",", width), chooser)
    if _XML_START.match(signature):
        write_feed(path, text)
        return json_records(db, text, "")

    _decode(path, text, options.encoding)
    with text.open(encoding="utf-8") as file:
        start = file.read(io.DEFAULT_BUFFER_SIZE)
    if not start.strip():
        raise InputError("the file is empty")
    if _JSON_START.match(start):
        return json_records(db, text, start)
    separator = options.separator and options.separator.replace(r"\t", "\t")
    return delimited_records(db, text, sniff(db, text, start, separator), chooser)


def _decode(path: Path, plain: Path, encoding: str | None) -> None:
    """Write the same text as plain UTF-8, with one kind of line end."""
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


def _check_size(size: int, max_bytes: int | None, packed: int) -> None:
    if size > max(_ALWAYS_ALLOWED, _MOST_EXPANSION * packed):
        raise TooLargeError(f"the file unpacks to over {_MOST_EXPANSION} times its size")
    if max_bytes is not None and size > max_bytes:
        raise TooLargeError(f"the file is larger than {max_bytes:,} bytes once decompressed")
