"""The time of day, for a host whose clock may be set wrong for a moment."""

import time

_JUMP_SECONDS = 60.0  # a smaller change of the clock is believed at once
_DOUBT_SECONDS = 60.0  # a larger one must last this long


class HostClock:
    """Until a jump has lasted, the time carries on from before it."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._offset = time.time() - self._since  # of the wall clock from the monotonic one
        self._jumped: float | None = None

    def now(self) -> float:
        wall, steady = time.time(), time.monotonic()
        jump = wall - steady - self._offset
        if abs(jump) > _JUMP_SECONDS:
            self._jumped = self._jumped or steady
            # A process that started in the future is put right as soon as the present has lasted
            # longer than that did.
            doubt = _DOUBT_SECONDS if jump > 0 else min(_DOUBT_SECONDS, self._jumped - self._since)
            if steady - self._jumped < doubt:
                return steady + self._offset
            self._since = self._jumped
        self._offset, self._jumped = wall - steady, None
        return wall


now = HostClock().now
