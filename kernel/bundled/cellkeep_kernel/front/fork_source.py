"""The checkpoint that the latest fork came from. It serves again while the session lies still."""

from __future__ import annotations

import time

from .checkpoints import Checkpoint
from .main_loop import Process
from .resources.files import DELETED
from .resources.regions import Region


def processor_time(process: Process) -> int | None:
    """Of all its threads, in nanoseconds. The clock's number is what clock_getcpuclockid gives."""
    try:
        return time.clock_gettime_ns(~process.pid << 3 | 2)
    except OSError:
        return None


def is_open_to_others(shared: Region) -> bool:
    """Another program can write to it unnoticed."""
    has_name = shared.path.startswith("/SYSV") or not shared.path.endswith(DELETED)
    return has_name and "w" in shared.modes


class ForkSource:
    def __init__(self, checkpoint: Checkpoint, worker: Process) -> None:
        self.checkpoint = checkpoint
        self.worker = worker
        self.worked = processor_time(worker)

    def is_current(self) -> bool:
        """No thread or signal handler has run since, and nothing has come from outside."""
        snapshot = self.checkpoint.snapshot
        return (
            self.worked is not None
            and self.worked == processor_time(self.worker)
            and not (self.worker.death or snapshot.children or snapshot.is_outdated())
            and not any(map(is_open_to_others, snapshot.shared))
            and self.checkpoint.process.responds()
        )
