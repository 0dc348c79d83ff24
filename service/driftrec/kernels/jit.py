"""How kernels are compiled.

Kernels run without numba's allocator. They cannot create arrays, and in return tuples of arrays
pass through helpers with no reference counting.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from driftrec.kernels.cache import KernelCache
from driftrec.kernels.linking import HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# No "reassoc": a score must come out the same wherever its code is inlined.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
_INLINED = {
    **_OPTIONS,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "pipeline_class": HelperCompiler,
}

# Casts for compiled code. An unsigned index spares numba its test for a negative one, and one
# integer type for all arguments spares it compiling a helper twice.
unsigned = cast(Callable[[Any], int], np.uint32)
wide = cast(Callable[[Any], int], np.int64)


def kernel(function: Function, *, nogil: bool = False) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    compiled = numba.njit(nogil=nogil, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def threaded(function: Function) -> Function:
    """As `kernel`, for a function that runs beside other threads."""
    return kernel(function, nogil=True)


def core_count() -> int:
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return len(cores) or os.cpu_count() or 1


def inlined(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, register_jitable(**_INLINED)(function))


def outlined(function: Function) -> Function:
    """As `inlined`, for a large function with several callers, where copies slow compiling."""
    return cast(Function, register_jitable(**{**_INLINED, "forceinline": False})(function))


def specialisable(default: Function) -> Callable[[type], Callable[[Any], Any]]:
    """Let compiled code call `default`, with a body chosen by the class of the first argument.

    Returns the decorator that registers a body for a class. The choice is made when the caller
    is compiled: unlike a function passed as an argument, that leaves the caller cacheable.
    """
    bodies: dict[type, Function] = {}

    @overload(default, jit_options=_INLINED, strict=False)  # type: ignore[untyped-decorator]
    def choose(state: Any, *_: Any) -> Function:
        return bodies.get(state.instance_class, default)

    return lambda state_class: lambda body: bodies.setdefault(state_class, body)


class Pinned:
    """A kernel for one set of argument types, which it takes from its first call.

    numba would inspect every array of a model on every call, and that costs more than a list.
    """

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        types = tuple(map(numba.typeof, arguments))
        # `compile` would wait for the compiler's lock, which a build may hold for a minute.
        known = self._compiled.overloads.get(types)
        self.call = known.entry_point if known else self._compiled.compile(types)
        return self.call(*arguments)
