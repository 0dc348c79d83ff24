"""A streaming recommender that learns from each event at once."""

from importlib import import_module
from typing import TYPE_CHECKING

from driftrec.errors import (
    ConflictError,
    DriftrecError,
    InputError,
    OverloadedError,
    StoredDataError,
    TooLargeError,
    UnavailableError,
)

if TYPE_CHECKING:
    from driftrec.client import Client
    from driftrec.evaluation.source import replay
    from driftrec.recommender import Recommender

__version__ = "0.1.0"
__all__ = [
    "Client",
    "ConflictError",
    "DriftrecError",
    "InputError",
    "OverloadedError",
    "Recommender",
    "StoredDataError",
    "TooLargeError",
    "UnavailableError",
    "replay",
]

# Imported on first use, since numba and DuckDB take most of a second to load.
_HOMES = {"Client": "client", "Recommender": "recommender", "replay": "evaluation.source"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
