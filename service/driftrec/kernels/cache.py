"""Where compiled kernels are kept. A folder that cannot be written to is still read."""

import fcntl
import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching


def _folder() -> Path:
    """A folder for this exact source, since numba misses edits to the helpers of a kernel."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for pattern in ("kernels/*.py", "models/**/*.py", "engine/loops/*.py"):
        for source in sorted(package.glob(pattern)):
            digest.update(source.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or Path(os.environ.get("HOME", "/"), ".cache")
    return Path(numba.config.CACHE_DIR or home, "driftrec", digest.hexdigest()[:16])


_FOLDER = _folder()


def is_cached(name: str) -> bool:
    """Whether some version of a kernel is."""
    return any(_FOLDER.glob(f"*/*.{name}-*.nbi"))


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    def get_cache_path(self) -> str:
        return str(_FOLDER / self.get_suitable_cache_subpath(self._py_file))

    @classmethod
    def from_function(cls, function: Any, source: str) -> "_Locator":
        return cls(function, source)


class _Files(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Files

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Two processes that save at once would give two versions of a kernel the same file."""
        with suppress(OSError):
            _FOLDER.mkdir(parents=True, exist_ok=True)
            with (_FOLDER / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                super().save_overload(signature, compiled)

    def _guard_against_spurious_io_errors(self) -> suppress:
        return suppress(OSError)
