"""The changes that the log holds. State is a fold over these, and changes in no other way.

Records are stored, so their tags and field names are a format: add fields with defaults, and
never rename one. They are valid by the time they are made; the fold does not check them again.
"""

from collections.abc import Iterable
from itertools import chain

from msgspec import UNSET, Struct, UnsetType

from driftrec.schema.events import Events
from driftrec.schema.items import ItemChange
from driftrec.schema.ratings import Scale


class ItemChanges(Struct, tag="items", omit_defaults=True):
    changes: list[ItemChange]
    sync: str | None = None  # they wait for the end of the sync of this name


class EndSync(Struct, tag="end_sync"):
    sync: str
    items: int  # distinct ones that its batches have named; 0 gives it up
    force: bool = False  # even if it hides most of the catalogue


class Merge(Struct, tag="merge"):
    guest: str
    into: str


class EraseUser(Struct, tag="erase_user"):
    user: str
    time: float  # this user's events up to this time are dropped if they arrive again
    refuses_guest: bool = False  # in format 1, a merged guest's id erased the whole account


class EraseItem(Struct, tag="erase_item"):
    item: str
    time: float


class Split(Struct, tag="split"):
    """An experiment."""

    name: str
    arms: dict[str, float]  # each model's share; the first is the control
    placement: str | None
    started: float
    ended: float | None = None


class EndSplit(Struct, tag="end_split"):
    name: str
    time: float
    forgets: bool = False  # its results too


class Exposures(Struct):
    """Each user's first list in an experiment."""

    experiment: str
    users: list[str]
    arms: list[int]
    times: list[float]


class Served(Struct, tag="served"):
    lists: list[tuple[str, int, int]]  # an origin, a day since 1970, and how many more
    exposures: list[Exposures]


class Ignored(Struct):
    """How often a user was shown each item without taking it, faded to a time."""

    user: str
    time: float
    items: dict[str, float]


class TokenSecret(Struct, tag="token_secret"):
    """Only the first counts."""

    secret: str


class Restore(Struct, tag="restore", omit_defaults=True):
    """Facts from an export. They add what is missing, and undo nothing that has happened since."""

    items: list[ItemChange] = []
    merges: list[Merge] = []
    event_ids: list[bytes] = []
    erasures: list[tuple[int, float]] = []
    uploads: dict[str, int] = {}
    experiments: list[Split] = []
    exposures: list[Exposures] = []
    lists: list[tuple[str, int, int]] = []
    ignored: list[Ignored] = []


class Configure(Struct, tag="configure", frozen=True):
    """New values for the settings that are set. One that differs calls for the builds it needs."""

    spec: str | UnsetType = UNSET  # of the default model
    weights: dict[str, float] | UnsetType = UNSET  # a type that it lacks has its default weight
    max_users: int | UnsetType | None = UNSET
    idle_seconds: float | UnsetType | None = UNSET
    rating_scale: Scale | UnsetType = UNSET
    max_age_seconds: float | UnsetType | None = UNSET
    catalogue_only: bool | UnsetType = UNSET  # ids outside the catalogue are in no list


RETENTION = ("max_users", "idle_seconds", "max_age_seconds")  # of `Configure`; None is off


class BuildModel(Struct, tag="build_model"):
    name: str
    spec: str


class EndBuild(Struct, tag="end_build"):
    """How a build went on the first replica to know. The others follow that."""

    name: str
    number: int  # of the build
    error: str | None = None


class DropModel(Struct, tag="drop_model"):
    name: str


class Park(Struct, tag="park"):
    """Starts a round, in which these users move to the store."""

    round: int
    previous: int  # of two that follow the same round, the first counts
    users: list[str]


class EndPark(Struct, tag="end_park"):
    """The store has the round."""

    round: int


class Unpark(Struct, tag="unpark"):
    """It stands first in an entry whose records name parked users, so the fold reads no store."""

    users: dict[str, bytes]  # as `engine/facts/parked.py` has them


class EndSweep(Struct, tag="end_sweep"):
    number: int


class Retire(Struct, tag="retire"):
    """The idlest of the parked users, who go while there are too many users."""

    users: dict[str, float]  # the time of each one's last event; one who has had another stays


Record = (
    Events
    | ItemChanges
    | EndSync
    | Merge
    | EraseUser
    | EraseItem
    | Restore
    | Configure
    | BuildModel
    | EndBuild
    | DropModel
    | Split
    | EndSplit
    | Served
    | TokenSecret
    | Park
    | EndPark
    | Unpark
    | EndSweep
    | Retire
)


def users_in(record: Record) -> Iterable[str]:
    """The ids whose facts a record reads or changes."""
    match record:
        case Events() | Retire():
            return record.users
        case Merge():
            return record.guest, record.into
        case EraseUser():
            return (record.user,)
        case Served():
            return chain.from_iterable(each.users for each in record.exposures)
        case Restore():
            exposed = users_in(Served([], record.exposures))
            return chain(*map(users_in, record.merges), (x.user for x in record.ignored), exposed)
    return ()
