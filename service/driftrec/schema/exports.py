"""The rows of an export, other than its events.

Users keep exports, so a change here needs a new format number, and the older ones must still be
read. Format 1 had only items, events and merges, after a header with nothing else in it.
"""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from driftrec.errors import InputError
from driftrec.schema.fields import MAX_MODELS, Id, parse_id, parse_model_name
from driftrec.schema.items import ItemInput, parse_item
from driftrec.schema.origins import parse_list_ids, parse_placement
from driftrec.schema.records import Exposures, Ignored, Merge, Restore, Split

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


class ExperimentRow(Struct, tag_field="kind", tag="experiment"):
    name: str
    arms: Annotated[
        dict[str, Annotated[float, Meta(gt=0, le=1e6)]], Meta(min_length=2, max_length=MAX_MODELS)
    ]
    placement: str | None
    started: float
    ended: float | None


class ExposuresRow(Struct, tag_field="kind", tag="exposures"):
    experiment: str
    users: list[tuple[Id, Annotated[int, Meta(ge=0, lt=MAX_MODELS)], float]]  # with arm and time


class ListsRow(Struct, tag_field="kind", tag="lists"):
    origin: str
    day: Annotated[int, Meta(ge=0, le=10**6)]
    lists: Annotated[int, Meta(ge=0, le=2**53)]


class IgnoredRow(Struct, tag_field="kind", tag="ignored"):
    by: Id
    at: float
    items: Annotated[dict[str, Annotated[float, Meta(gt=0)]], Meta(max_length=1000)]


Fact = (
    ItemRow
    | MergeRow
    | EventIdsRow
    | ErasureRow
    | UploadRow
    | ExperimentRow
    | ExposuresRow
    | ListsRow
    | IgnoredRow
)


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
            case ExperimentRow(name, arms, placement, started, ended):
                name, arms = (
                    parse_model_name(name),
                    {parse_model_name(k): x for k, x in arms.items()},
                )
                placement = parse_placement(placement or "", "placement") or None
                record.experiments.append(Split(name, arms, placement, started, ended))
            case ExposuresRow(name, users):
                ids = [parse_id(user, "users", row) for user, _, _ in users]
                record.exposures.append(
                    Exposures(name, ids, [x[1] for x in users], [x[2] for x in users])
                )
            case ListsRow(origin, day, lists):
                parse_list_ids([f"00000~{origin}"], "origin")
                record.lists.append((origin, day, lists))
            case IgnoredRow(user, time, items):
                counts = {parse_id(item, "items", row): count for item, count in items.items()}
                record.ignored.append(Ignored(parse_id(user, "by", row), time, counts))
            case _:
                record.items.append(parse_item(structs.asdict(fact), row))
    return record
