"""Where compiled kernels are kept. A folder that cannot be written to is still read."""

import fcntl
import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.registry import cpu_target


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


def note_for(name: str) -> Path | None:
    """A file by which to remember that something is in the cache for this CPU.

    None if the cache is read-only.
    """
    with suppress(OSError):
        _FOLDER.mkdir(parents=True, exist_ok=True)
    key = repr((name, sys.version, cpu_target.target_context.codegen().magic_tuple(), __file__))
    path = _FOLDER / hashlib.sha256(key.encode()).hexdigest()[:16]
    return path if os.access(_FOLDER, os.W_OK) else None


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

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it needs to compile, which is a fifth of a start."""
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Two processes that save at once would give two versions of a kernel the same file."""
        with suppress(OSError):
            _FOLDER.mkdir(parents=True, exist_ok=True)
            with (_FOLDER / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                super().save_overload(signature, compiled)
