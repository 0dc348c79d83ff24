"""The rows of an export, other than its events.

Users keep exports, so a change here needs a new format number, and the older ones must still be
read. Format 1 had only items, events and merges, after a header with nothing else in it.
"""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from driftrec.errors import InputError
from driftrec.schema.fields import Id, parse_id
from driftrec.schema.items import ItemInput, parse_item
from driftrec.schema.records import Merge, Restore

FORMAT = 2


class Header(Struct, tag_field="kind", tag="export"):
    format: int
    settings: dict[str, Any] = {}  # as `PUT /settings` takes them
    models: dict[str, str] = {}  # the SPEC of each


class End(Struct, tag_field="kind", tag="end"):
    rows: int  # between the header and this


class ItemRow(ItemInput, tag_field="kind", tag="item"):  # type: ignore[misc, call-arg]
    pass


class MergeRow(Struct, tag_field="kind", tag="merge", rename={"guest": "from"}):
    guest: Id
    into: Id


class EventIdsRow(Struct, tag_field="kind", tag="event_ids"):
    hashes: bytes  # of eight bytes each


class ErasureRow(Struct, tag_field="kind", tag="erasure"):
    hash: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]
    time: float


class UploadRow(Struct, tag_field="kind", tag="upload"):
    digest: str
    rows: Annotated[int, Meta(ge=0, le=2**53)]


Fact = ItemRow | MergeRow | EventIdsRow | ErasureRow | UploadRow


def parse_restore(facts: Iterable[Any]) -> Restore:
    record = Restore()
    for row, fact in enumerate(facts):
        match fact:
            case MergeRow(guest, into):
                record.merges.append(
                    Merge(parse_id(guest, "from", row), parse_id(into, "into", row))
                )
            case EventIdsRow(hashes):
                if len(hashes) % 8:
                    raise InputError("hashes must have eight bytes each", row=row, field="hashes")
                record.event_ids.append(hashes)
            case ErasureRow():
                record.erasures.append((int(fact.hash, 16), fact.time))
            case UploadRow(digest, rows):
                record.uploads[parse_id(digest, "digest", row)] = rows
            case _:
                record.items.append(parse_item(structs.asdict(fact), row))
    return record
