"""When a replay fits a batch model afresh (Kelen 2016, figures 1.2 and 2.2)."""

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import Array
from driftrec.models.base import HOUR, Params

_FIRST_FIT = 100  # events
_GROWTH = 1.1  # between two fits, which keeps their total cost at eleven times the last one's


class BatchParams(Params):
    refit_events: int = Field(
        0, ge=0, le=10**12, description="Events between fits; with neither set, each 10% of growth"
    )
    refit_hours: float = Field(0, ge=0, le=1e6, description="Hours of event time between fits")


def refit_positions(params: BatchParams, times: Array) -> Array:
    """The events before which the model is fitted, in order."""
    due = np.zeros(len(times), np.bool_)
    if params.refit_events:
        due[params.refit_events :: params.refit_events] = True
    if params.refit_hours:
        due[1:] |= np.diff((times - times[:1]) // max(params.refit_hours * HOUR, 1e-3)) > 0
    if not (params.refit_events or params.refit_hours):
        position = _FIRST_FIT
        while position < len(times):
            due[position], position = True, int(position * _GROWTH)
    return np.flatnonzero(due)
