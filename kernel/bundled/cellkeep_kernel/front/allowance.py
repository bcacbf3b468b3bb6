"""How much of the place's memory, processes and descriptors the history of steps may take."""

from __future__ import annotations

import os
import resource
import time
from functools import lru_cache

from ..shared.system import read_file
from .memory import NO_LIMIT, WATCHERS_FILE, control_group_folders, room_in

MOST_STEPS = 100
# A watcher reads every process's pages at each look, and must stay quick.
MOST_WATCHED_STEPS = 32
# Weighing, too, takes time in proportion to the pages that all the steps have.
MOST_MAPPED_BYTES = 128 << 30
MOST_USUAL_BYTES = 2 << 30
# History leaves this many of a place's processes to code, and takes a sixteenth of the rest.
PROCESSES_FOR_CODE = 64
PIDS_MOUNTS = {"": "", "pids": "/pids"}


def this_second() -> int:
    return int(time.monotonic())


def most_bytes(budget: int, held: int) -> int:
    """`held` is what history has now. It never takes more than it leaves free."""
    free, limit = room_in(this_second())
    return min(budget or min(limit // 8, MOST_USUAL_BYTES), (free + held) // 2)


@lru_cache(maxsize=None)
def process_limits() -> list[tuple[int, str | None]]:
    """Each limit, and the file that has the number in use, if there is one."""
    limits: list[tuple[int, str | None]] = []
    for _, folder in control_group_folders(PIDS_MOUNTS):
        if (limit := read_file(folder + "pids.max").strip()).isdecimal():
            limits.append((int(limit), folder + "pids.current"))
    if (own := resource.getrlimit(resource.RLIMIT_NPROC)[0]) >= 0:
        limits.append((own, None))
    return limits


def count_processes() -> int:
    return sum(map(str.isdecimal, os.listdir("/proc")))


@lru_cache(maxsize=1)
def are_processes_short(second: int) -> bool:
    for limit, counter in process_limits():
        used = int(read_file(counter) or 0) if counter else count_processes()
        if used > limit // 2:
            return True
    return False


@lru_cache(maxsize=1)
def most_steps_in(second: int) -> int:
    if are_processes_short(second):
        return 0
    limit = min((limit for limit, _ in process_limits()), default=NO_LIMIT)
    most = MOST_WATCHED_STEPS if os.path.exists(WATCHERS_FILE) else MOST_STEPS
    return max(min(most, (limit - PROCESSES_FOR_CODE) // 16), 0)


def most_steps() -> int:
    return most_steps_in(this_second())


def most_descriptors() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4
