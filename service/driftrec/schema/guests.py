"""Events that name a guest beside the user, or in place of one."""

from collections.abc import Iterable

from driftrec.schema.records import Merge

NUMBER_PREFIX = "guest-"  # sessions and accounts are often both numbered from 1


def guest_id(text: str) -> str:
    return NUMBER_PREFIX + text if text.isascii() and text.isdigit() else text


def logins(pairs: Iterable[tuple[str | None, str | None]]) -> list[Merge]:
    """The merges that pairs of a guest and a user leave in no doubt."""
    owners: dict[str, str | None] = {}
    users = set()
    for guest, user in pairs:
        users.add(user)
        if guest and user and owners.setdefault(guest, user) != user:
            owners[guest] = None  # a shared device
    return [Merge(guest, user) for guest, user in owners.items() if user and guest not in users]
