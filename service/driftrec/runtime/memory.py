"""How much more memory this process may take, by the tightest of the limits that Linux knows."""

import math
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
# By controller, for versions 2 and 1: the files of the limit and the usage, and the page cache.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "(?:in)?active_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_(?:in)?active_file"),
}


def free_bytes() -> float:
    """Infinite on another system. A container past its limit is killed, so it must ask first."""
    try:
        machine = 1024 * _total(Path("/proc/meminfo"), "MemAvailable")
        return min(machine, *_under_rlimits(), *_in_cgroups(), math.inf)
    except OSError:
        return math.inf


def _total(path: Path, names: str) -> int:
    return sum(map(int, re.findall(rf"^{names}:?\s+(\d+)", path.read_text(), re.MULTILINE)))


def _under_rlimits() -> Iterator[int]:
    for kind, name in (resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData"):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit - 1024 * _total(Path("/proc/self/status"), name)


def _in_cgroups() -> Iterator[int]:
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, usage, cache = _CGROUP_FILES[controller]
        for group in Path(path), *Path(path).parents:
            folder = _CGROUPS / controller / group.relative_to("/")
            with suppress(OSError, ValueError):  # it is not visible here, or its limit is "max"
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                yield room + _total(folder / "memory.stat", cache)
