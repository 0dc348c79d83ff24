"""What the facts tell their readers, apart from new events. Users and items are slots.

A snapshot stores those that a build has yet to follow, so they are a format.
"""

from collections.abc import Callable

from msgspec import Struct

from driftrec.kernels.arrays import Steps


class GuestJoined(Struct, tag="guest_joined", array_like=True):
    """The guest's events are now the user's too. The guest is dropped next."""

    guest: int
    user: int


class UsersDropped(Struct, tag="users_dropped", array_like=True):
    """Their slots may go to new users."""

    users: list[int]


class UsersReturned(Struct, tag="users_returned", array_like=True):
    """The next events are the past of these users, who have been parked."""

    events: int
    learned: list[tuple[int, dict[int, bytes] | None]]  # each user, and what was parked of models


class ItemErased(Struct, tag="item_erased", array_like=True):
    """These users' events with the item are gone."""

    item: int
    users: list[int]


class EventsExpired(Struct, tag="events_expired", array_like=True):
    """All events before this time are gone."""

    before: float


class ItemsDescribed(Struct, tag="items_described", array_like=True):
    """Their content has changed."""

    items: list[int]
    terms: bytes  # a row for each, as in `kernels.terms`


Change = GuestJoined | UsersDropped | UsersReturned | ItemErased | EventsExpired | ItemsDescribed
Listener = Callable[[Change], Steps[None]]
