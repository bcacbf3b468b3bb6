"""A restored worker has a new pid, and a library that remembers the old one would take it for a
forked child: it would disown its locks, pools and loops.

So after a restore os.getpid() gives the true pid, as a number that also equals the former ones.
A fork, of either kind, starts with none of those.
"""

from __future__ import annotations

import os
import posix
from typing import Any

true_pid = os.getpid


class RestoredPid(int):
    lineage: set[int]  # Every pid that the worker has had.

    def __eq__(self, other: object) -> bool:
        return int(other) in self.lineage if isinstance(other, int) else int(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class GetPid:
    """Return the current process id."""

    # Like the built-in function, it binds to no class, and is pickled by its name.
    __module__ = "posix"

    def __init__(self) -> None:
        self.__name__ = self.__qualname__ = "getpid"
        self.restored: dict[int, RestoredPid] = {}  # A forked child does not find its pid here.
        self.lineage = {true_pid()}

    def __call__(self) -> int:
        pid = true_pid()
        return self.restored.get(pid, pid)

    def __reduce__(self) -> str:
        return "getpid"

    def follow(self) -> None:
        """Call in a copy that has woken."""
        pid = RestoredPid(true_pid())
        self.lineage.add(int(pid))
        pid.lineage = self.lineage
        self.restored = {int(pid): pid}

    def part_from_source(self) -> None:
        """Call in a copy that turns out to be a fork."""
        self.lineage.discard(true_pid())  # The pids that its objects remember share this set.
        self.lineage, self.restored = {true_pid()}, {}


getpid = GetPid()


def install() -> None:
    """Before anything is imported that would keep the built-in function."""
    os.getpid = posix.getpid = getpid
