"""How much memory this process may use."""

import resource
from contextlib import suppress
from pathlib import Path

import psutil


def memory_limit(root: Path = Path("/")) -> int:
    """The host's memory in bytes, or the lowest limit of this process or its control groups."""
    limits = [psutil.virtual_memory().total]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(cap)
    with suppress(FileNotFoundError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            # Version 2 names no controllers. A container sees its own group as the top one.
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            group = Path(path.lstrip("/"))
            for each in (group, *group.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    file = root / "sys/fs/cgroup" / controllers / each / name
                    limits.append(int(file.read_text()))
    return min(limits)
