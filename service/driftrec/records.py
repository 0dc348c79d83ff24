"""The changes that the log holds. State is a fold over these, and changes in no other way.

Records are stored, so their tags and field names are a format: add fields with defaults, and
never rename one. They are valid by the time they are made; the fold does not check them again.
"""

from msgspec import UNSET, Struct, UnsetType

DEFAULT_WEIGHTS = {
    "view": 1.0,
    "click": 1.0,
    "play": 1.0,
    "like": 2.0,
    "cart": 2.0,
    "purchase": 3.0,
    "impression": 0.0,
    "refund": 0.0,
    "remove_from_cart": 0.0,
    "dislike": -1.0,
}
MAX_WEIGHT = 100.0


class Upload(Struct, frozen=True):
    """Where a batch starts in a file, so that sending the file again learns nothing twice."""

    digest: str
    start: int


class Events(Struct, tag="events", omit_defaults=True):
    """Events as columns of one length. A column that no event uses is None."""

    users: list[str]
    items: list[str]
    times: list[float]  # Unix seconds, never in the future
    types: list[str] | None = None  # lower case; "" for an event with no type
    values: list[float | None] | None = None
    ids: list[str | None] | None = None
    upload: Upload | None = None


class ItemChange(Struct, omit_defaults=True):
    """New values for the fields that are set. None clears a title or an expiry."""

    item: str
    title: str | UnsetType | None = UNSET
    categories: list[str] | UnsetType = UNSET
    hidden: bool | UnsetType = UNSET
    expires: float | UnsetType | None = UNSET


class ItemChanges(Struct, tag="items"):
    changes: list[ItemChange]


class Merge(Struct, tag="merge"):
    guest: str
    into: str


class EraseUser(Struct, tag="erase_user"):
    user: str
    time: float  # this user's events up to this time are dropped if they arrive again


class EraseItem(Struct, tag="erase_item"):
    item: str
    time: float


class Configure(Struct, tag="configure", frozen=True):
    """The settings that the fold reads. A new SPEC, layout or weights relearns from the facts."""

    spec: str
    layout: int  # the version of the model arrays, `driftrec.engine.LAYOUT`
    weights: dict[str, float]  # the whole table; an unlisted type weighs 1
    max_users: int | None = None
    idle_seconds: float | None = None


Record = Events | ItemChanges | Merge | EraseUser | EraseItem | Configure
