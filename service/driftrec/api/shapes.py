"""For OpenAPI alone: the shapes of the answers that are put together as plain dicts."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, defstruct, field

from driftrec.evaluation import ReplayOptions
from driftrec.schema.earnings import Report
from driftrec.schema.events import COLUMNS
from driftrec.schema.items import ItemInput
from driftrec.schema.models import ModelStatus

StoredEvent: Any = defstruct(
    "StoredEvent",
    [
        ("item", str),
        ("time", float),
        *(
            (column.field, column.given | UnsetType, UNSET)
            for column in COLUMNS.values()
            if column.held_as not in (None, "tag") and column.field not in ("user", "item", "time")
        ),
        ("title", str | UnsetType, UNSET),
    ],
)


class StoredUser(Struct):
    user: str
    aliases: Annotated[list[str], Meta(description="The guests that were merged into it")]
    events: Annotated[list[StoredEvent], Meta(description="Oldest first")]
    ignored: Annotated[dict[str, float] | UnsetType, Meta(description="Showings, by item")] = UNSET
    experiments: Annotated[dict[str, str] | UnsetType, Meta(description="Its arm in each")] = UNSET


class StoredItem(ItemInput, kw_only=True):  # type: ignore[misc, call-arg]
    events: int


class TypeWeight(Struct):
    weight: float
    kind: str | None
    known: bool


class LivePoint(Struct):
    start: float
    scored: int
    ndcg: float
    trending_ndcg: float


class Latency(Struct):
    requests: int
    p50: float
    p90: float
    p99: float


class Figures(Struct):
    """Those of /stats, other than the settings."""

    events: int
    users: int
    users_in_memory: int
    items: int
    types: dict[str, int]
    type_weights: dict[str, TypeWeight]
    model: str
    models: list[ModelStatus]
    online_ndcg: float | None
    trending_ndcg: float | None
    online_timeline: list[LivePoint]
    earnings: Report
    uptime_seconds: float
    events_followed: int
    events_per_second: float
    requests_per_second: float
    latency_ms: Annotated[dict[str, Latency], Meta(description="By route, in the last minute")]
    store: Literal["redis", "sqlite"]
    store_error: str | None
    workers: int
    backlog: int
    lag_entries: int
    lag_seconds: float
    reloads: int
    log_entries: int
    snapshot_offset: str | None
    snapshot_age_seconds: float | None
    snapshot_bytes: int | None
    snapshot_failures: int


_Plotted = Annotated[dict[str, Any] | UnsetType, Meta(description="With `diagnostics`, for plots")]


class ReplayedLog(Struct):
    events: int
    users: int
    items: int
    described_items: int
    tied_share: float
    layout: str | None
    columns: Annotated[dict[str, str], Meta(description="The file's name for each role")]
    skipped: int
    rating_scale: list[float] | None
    ratings: Annotated[str | None, Meta(description="How they were understood")]
    shape: _Plotted = UNSET


class Group(Struct):
    scored: int
    ndcg: float


class ItemGroup(Group):
    least_events: int = field(name="from")


class Period(Group):
    start: float
    cumulative: float


class Difference(Struct):
    """This model's NDCG less that of another, with a 95% interval."""

    baseline: str = field(name="from")
    ndcg: float
    low: float | None
    high: float | None


class ModelResult(Struct):
    model: str
    params: Annotated[dict[str, Any], Meta(description="Each parameter of the model")]
    scored: int
    ndcg: float
    recall: float
    precision: float
    mrr: float
    new_users: Group
    returning_users: Group
    by_item_events: list[ItemGroup]
    lists: int
    coverage: float
    popular_share: float
    seconds: float
    events_per_second: float
    timeline: list[Period]
    difference: Difference | UnsetType = UNSET
    auc: float | UnsetType = UNSET
    mpr: float | UnsetType = UNSET
    full_ndcg: float | UnsetType = UNSET
    unranked: int | UnsetType = UNSET
    rmse: float | UnsetType | None = UNSET
    note: str | UnsetType = UNSET
    per_user: dict[str, float] | UnsetType = UNSET
    next_visit: dict[str, float] | UnsetType = UNSET
    ranks: list[int] | UnsetType = UNSET
    diagnostics: _Plotted = UNSET


class ScoredEvents(Struct):
    time: list[float]
    user: list[str]
    item: list[str]


ReplayReport = defstruct(
    "ReplayReport",
    [
        ("log", ReplayedLog),
        ("results", list[ModelResult]),
        *(
            (name, x.annotation or Any)
            for name, x in ReplayOptions.model_fields.items()
            if name != "models"
        ),
        ("changed_weights", dict[str, float]),
        ("version", str),
        ("events", ScoredEvents | UnsetType, UNSET),
    ],
)
