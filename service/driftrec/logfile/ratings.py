"""Works out the scale of a file's ratings."""

import numpy as np
from numpy.typing import NDArray

from driftrec.schema.ratings import DISLIKED_BELOW, FIVE_STARS, Scale

_TOPS = (5, 10, 20, 100)
_MOST_DISLIKED, _ENOUGH_ROWS = 0.7, 50


def guess_scale(ratings: NDArray[np.float64]) -> Scale | None:
    """None if they are no ratings. Many logs keep a 1, or a count of plays, under that name."""
    values, counts = np.unique(ratings[np.isfinite(ratings)], return_counts=True)
    if not len(values) or values.tolist() in ([0], [1]) or values[-1] > _TOPS[-1]:
        return None
    if values[0] < 0:
        reach = float(np.ceil(np.abs(values).max()))
        return -reach, reach
    if values[-1] <= 1:
        return 0.0, 1.0
    top = float(next(top for top in _TOPS if values[-1] <= top))
    # A true zero is as rare as the other low ratings. "Not rated" is far more common.
    has_zero = top > FIVE_STARS[1] and values[0] == 0 and counts[0] <= 3 * counts[1]
    low = 0.0 if has_zero else 1.0
    rated = (values != 0) | has_zero
    disliked = counts[rated & (values < low + DISLIKED_BELOW * (top - low))].sum()
    total = counts[rated].sum()
    return None if total >= _ENOUGH_ROWS and disliked > _MOST_DISLIKED * total else (low, top)


def describe_scale(ratings: NDArray[np.float64], scale: Scale) -> str:
    low, high = scale
    is_unrated = (ratings == 0) & (low > 0)
    is_disliked = (ratings < low + DISLIKED_BELOW * (high - low)) & ~is_unrated
    unrated = ', and 0 means "not rated"' if is_unrated.any() else ""
    said = f"Ratings run from {low:g} to {high:g}{unrated}."
    if not is_disliked.any():
        return f"{said} None is a dislike."
    return f"{said} Those up to {ratings[is_disliked].max():g} are dislikes: {is_disliked.sum():,}."
