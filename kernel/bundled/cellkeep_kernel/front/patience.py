"""How long to wait for a process: by what it does, since a busy machine says nothing of it."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from ..shared.system import read_file
from .memory import PAGE_BYTES, pages

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
# Some twenty times what it takes to look at each of that many small objects.
WORK_SECONDS_PER_BYTE = 60 / 2**30
LEAST_WORK_SECONDS = 20.0
# After a longer gap between two looks, it is we who have not been running.
LONGEST_STEP = 0.25
# In /proc/PID/stat, after the name.
STATE, MAJOR_FAULTS, USER_TICKS, SYSTEM_TICKS = 0, 9, 11, 12


def thread_fields(pid: int) -> dict[str, list[str]]:
    with suppress(OSError):
        folder = f"/proc/{pid}/task"
        texts = {thread: read_file(f"{folder}/{thread}/stat") for thread in os.listdir(folder)}
        return {thread: text.rpartition(")")[2].split() for thread, text in texts.items() if text}
    return {}


class Patience:
    """It ends when the process has slept for `seconds` in all, or has worked far longer than its
    size explains. Waiting for a processor or for swap costs it nothing."""

    def __init__(self, pid: int, seconds: float) -> None:
        self.pid = pid
        self.sleep_left = seconds
        self.looked_at = time.monotonic()
        self.first_ticks: dict[str, int] = {}
        self.faults = 0

    def has_ended(self) -> bool:
        threads, now = thread_fields(self.pid), time.monotonic()
        faults = sum(int(fields[MAJOR_FAULTS]) for fields in threads.values())
        if faults <= self.faults and all(fields[STATE] != "R" for fields in threads.values()):
            self.sleep_left -= min(now - self.looked_at, LONGEST_STEP)
        self.faults, self.looked_at = faults, now
        worked = 0
        for thread, fields in threads.items():
            ticks = int(fields[USER_TICKS]) + int(fields[SYSTEM_TICKS])
            worked = max(worked, ticks - self.first_ticks.setdefault(thread, ticks))
        allowed = LEAST_WORK_SECONDS + pages(self.pid)[1] * PAGE_BYTES * WORK_SECONDS_PER_BYTE
        return self.sleep_left <= 0 or worked > allowed * TICKS_PER_SECOND
