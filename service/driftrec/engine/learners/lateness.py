"""When late events are worth a build."""

from msgspec import Struct

_FEWEST = 100
_SHARE = 0.02


class Lateness(Struct):
    """Counts since all models were last built."""

    events: int = 0
    late: int = 0

    def calls_for_build(self, held: int) -> bool:
        """Late events count in proportion to their share of the traffic.

        So a backfill is built again until less than `_SHARE` of all events is left out of order,
        while a steady trickle of up to the root of that, 14% of the traffic, never starts a build.
        """
        return self.late >= _FEWEST and self.late**2 >= _SHARE * held * self.events
