"""The libraries that only plots and searches need, which a service is installed without."""

from importlib.util import find_spec

from driftrec.errors import DriftrecError


def require(library: str, purpose: str) -> None:
    if find_spec(library) is None:
        raise DriftrecError(f"{purpose} needs {library}: pip install {library}")
