"""What a write gives back."""

from msgspec import Struct


class Receipt(Struct, frozen=True):
    """What a write did. Pass `offset` as `after` to read it from another replica."""

    accepted: int = 0  # events
    duplicates: int = 0
    updated: int = 0  # items
    offset: str | None = None
    dropped: int = 0  # events that retention dropped meanwhile
    skipped: int = 0  # rows that are about nobody, or about no item
    hidden: int = 0  # items that a replacement of the catalogue has hidden

    def __add__(self, later: "Receipt") -> "Receipt":
        return Receipt(
            self.accepted + later.accepted,
            self.duplicates + later.duplicates,
            self.updated + later.updated,
            later.offset,
            self.dropped + later.dropped,
            self.skipped + later.skipped,
        )
