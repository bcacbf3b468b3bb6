"""How much memory is left, and whether there is room for a copy of the worker."""

from __future__ import annotations

import os
import re
import time
from functools import lru_cache
from typing import Iterator, NamedTuple

from ..shared.system import Refusal, read_file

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
# Where cellkeep watches a place's memory itself, it keeps the figures of a Room here.
WATCHERS_FILE = "/run/cellkeep/memory-room"
NO_LIMIT = 2**60
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Room(NamedTuple):
    """The bytes that are free under the tightest limit, and that limit."""

    free: int
    limit: int


def control_group_folders(mounts: dict[str, str]) -> Iterator[tuple[str, str]]:
    """This process's cgroup and those above it, for each controller that `mounts` has."""
    for line in read_file("/proc/self/cgroup").splitlines():
        _, controller, path = line.split(":", 2)
        if controller in mounts:
            steps = path.rstrip("/").split("/")
            for depth in range(len(steps)):
                above = "/".join(steps[: depth + 1])
                yield controller, f"/sys/fs/cgroup{mounts[controller]}{above}/"


@lru_cache(maxsize=None)
def control_groups() -> list[tuple[str, ...]]:
    """Those that can limit memory."""
    mounts = {controller: layout[0] for controller, layout in CGROUP_LAYOUTS.items()}
    return [
        (folder, *CGROUP_LAYOUTS[controller][1:])
        for controller, folder in control_group_folders(mounts)
        if os.path.exists(folder + CGROUP_LAYOUTS[controller][1])
    ]


def total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(rf"^{pattern}\s+(\d+)", text, re.MULTILINE)))


def room() -> Room:
    machine = read_file("/proc/meminfo")[:200]
    rooms = [
        Room(*(total(name, machine) << 10 or NO_LIMIT for name in ("MemAvailable:", "MemTotal:")))
    ]
    for folder, limit_name, use_name, cache in control_groups():
        limit = read_file(folder + limit_name).strip()
        if limit.isdecimal() and int(limit) < NO_LIMIT:
            used = int(read_file(folder + use_name) or 0)
            used -= total(cache, read_file(folder + "memory.stat"))
            rooms.append(Room(max(int(limit) - used, 0), int(limit)))
    if watched := re.match(r" *(\d+) +(\d+)\n", read_file(WATCHERS_FILE)):
        rooms.append(Room(*map(int, watched.groups())))
    return min(rooms)


def pages(pid: int) -> list[int]:
    return [int(word) for word in read_file(f"/proc/{pid}/statm").split()] or [0, 0, 0]


def mapped_pages(pid: int) -> int:
    return pages(pid)[0]


def private_bytes(pid: int) -> int:
    """What it has in memory that no file has."""
    _, resident, shared, *_ = pages(pid)
    return (resident - shared) * PAGE_BYTES


class NoRoom(Refusal):
    pass


@lru_cache(maxsize=1)
def room_in(second: int) -> Room:
    return room()


def require_room(pid: int, budget: int) -> None:
    """There must be room for a block to rewrite every page."""
    size = private_bytes(pid)
    held = f"the session held {size >> 20} MiB"
    if 0 < budget < size:
        raise Refusal(
            f"{held}, over the checkpoint budget of {budget >> 20} MiB",
            "Delete large variables, or raise --checkpoint-memory",
        )
    # Where there is plenty, a figure of this second will do.
    if size > room_in(int(time.monotonic())).free // 8 and size > (free := room().free):
        raise NoRoom(
            f"{held}, with only {free >> 20} MiB of memory free for a checkpoint",
            "Delete large variables, or allow more memory",
        )
