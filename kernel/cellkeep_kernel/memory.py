"""Whether there is room for a copy of the worker, should a block rewrite every page."""

from __future__ import annotations

import os
import re
from functools import lru_cache

from .system import Refusal, read_file

# Where each cgroup version keeps a group, and its names for the limit, the use and the part of
# that use which can be reclaimed.
CGROUP_LAYOUTS = {
    "": ("", "memory.max", "memory.current", "(?:in)?active_file"),
    "memory": (
        "/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_(?:in)?active_file",
    ),
}
NO_LIMIT = 2**60


@lru_cache(maxsize=None)
def control_groups() -> list[tuple[str, ...]]:
    """This process's memory cgroup and those above it."""
    groups = []
    for line in read_file("/proc/self/cgroup").splitlines():
        _, controller, path = line.split(":", 2)
        if controller in CGROUP_LAYOUTS:
            mount, *names = CGROUP_LAYOUTS[controller]
            steps = path.rstrip("/").split("/")
            for depth in range(len(steps)):
                folder = f"/sys/fs/cgroup{mount}{'/'.join(steps[: depth + 1])}/"
                if os.path.exists(folder + names[0]):
                    groups.append((folder, *names))
    return groups


def total(pattern: str, path: str) -> int:
    return sum(map(int, re.findall(rf"^{pattern}\s+(\d+)", read_file(path), re.MULTILINE)))


def free_bytes() -> int:
    free = total("MemAvailable:", "/proc/meminfo") * 1024 or NO_LIMIT
    for folder, limit_name, use_name, cache in control_groups():
        limit = read_file(folder + limit_name).strip()
        if limit.isdecimal() and int(limit) < NO_LIMIT:
            used = int(read_file(folder + use_name) or 0) - total(cache, folder + "memory.stat")
            free = min(free, int(limit) - used)
    return max(free, 0)


def require_room(pid: int, budget: int) -> None:
    pages = read_file(f"/proc/{pid}/statm").split()
    if not pages:
        return
    size = (int(pages[1]) - int(pages[2])) * os.sysconf("SC_PAGE_SIZE")
    held = f"the session held {size >> 20} MiB"
    if 0 < budget < size:
        raise Refusal(f"{held}, over the checkpoint budget of {budget >> 20} MiB")
    if size > (free := free_bytes()):
        raise Refusal(f"{held}, with only {free >> 20} MiB of memory free for a checkpoint")
