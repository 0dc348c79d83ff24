"""The fold from records to state, and the lists that are read from it. There is no I/O here."""

from driftrec.engine.fold import Engine, Outcome
from driftrec.engine.learner import LAYOUT
from driftrec.engine.listing import Entry, Listing, ListRequest
from driftrec.engine.recommender import Recommender, warm_up
from driftrec.engine.snapshot import Snapshot
from driftrec.kernels.arrays import finish

__all__ = [
    "LAYOUT",
    "Engine",
    "Entry",
    "ListRequest",
    "Listing",
    "Outcome",
    "Recommender",
    "Snapshot",
    "finish",
    "warm_up",
]
