"""Rating scales. Zero means "not rated" on a scale that starts above it."""

import math
import re
from collections.abc import Sequence

from driftrec.errors import InputError
from driftrec.schema.fields import MAX_VALUE

Scale = tuple[float, float]  # the lowest and the highest rating
FIVE_STARS: Scale = (1.0, 5.0)
DISLIKED_BELOW = 0.3  # of the way up a scale: two stars of five, or three points of ten


def parse_scale(given: str | Sequence[float], field: str = "rating_scale") -> Scale:
    """From a pair, or from text such as `1,10` or `-1..1`."""
    try:
        ends = re.split(r",|\.\.|:|\bto\b", given.strip("[] ")) if isinstance(given, str) else given
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -MAX_VALUE <= low < high <= MAX_VALUE:
        message = f"{field} must be the lowest and the highest rating, such as 1,10"
        raise InputError(f"{message}, not {given!r:.40}", field=field)
    return low, high


def converted(ratings: Sequence[float | None], source: Scale, target: Scale) -> list[float | None]:
    """The same ratings on another scale."""
    (low, high), (new_low, new_high) = source, target
    stretch = (new_high - new_low) / (high - low)
    return [
        None
        if rating is None or rating == 0 < low
        else round(new_low + (min(max(rating, low), high) - low) * stretch, 6)
        for rating in ratings
    ]
