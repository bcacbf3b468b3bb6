"""The session's descriptors. A copy holds none while it is parked, and gets new ones on waking."""

from __future__ import annotations

import fcntl
import os
import stat
from collections import defaultdict
from typing import Iterator

from ...shared.system import close_all, most_descriptors
from ..paused import Paused, Row
from .events import describe_event
from .files import Files
from .pipes import Pipes
from .revival import Description, Gone, Revival
from .sockets import Sockets
from .traffic import Traffic

MEMORY_DEVICES = {
    (1, 3): "null",
    (1, 5): "zero",
    (1, 7): "full",
    (1, 8): "random",
    (1, 9): "urandom",
}


class Output(Description):
    def __init__(self, rows: list[Row], stream: int) -> None:
        super().__init__(rows)
        self.stream = stream

    def open(self, revival: Revival) -> int:
        return os.dup(revival.outputs[self.stream])


class MemoryDevice(Description):
    def open(self, revival: Revival) -> int:
        device = MEMORY_DEVICES[self.rows[0].special_major, self.rows[0].special_minor]
        return os.open(f"{revival.root}/dev/{device}", self.flags & (os.O_ACCMODE | os.O_PATH))


def group_duplicates(rows: list[Row], lent: dict[int, int]) -> list[list[Row]]:
    """Sorts descriptors of one inode, with equal flags, by the description that they share.

    Containers forbid kcmp(), so this changes a flag on one and sees which others have changed.
    """
    flags = rows[0].flags
    if len(rows) == 1 or flags & os.O_PATH:
        return [rows]

    def is_changed(row: Row) -> bool:
        return bool((fcntl.fcntl(lent[row.number], fcntl.F_GETFL) ^ flags) & os.O_NONBLOCK)

    def change(row: Row, on: bool) -> None:
        fcntl.fcntl(lent[row.number], fcntl.F_SETFL, flags ^ os.O_NONBLOCK * on)

    groups, duplicates = [], []
    for row in rows:
        if is_changed(row):
            duplicates.append(row)
        else:
            groups.append([row])
            change(row, True)
    for group in groups:
        change(group[0], False)
        group += [row for row in duplicates if not is_changed(row)]
        duplicates = [row for row in duplicates if row not in group]
    return groups


class Descriptors:
    def __init__(
        self, worker: Paused, table: list[Row], outputs: list[int], files: Files, traffic: Traffic
    ) -> None:
        """`outputs` has the inodes of the stdout and stderr pipes."""
        self.all: list[Description] = []
        others = []
        for row in table:
            if row.kind == stat.S_IFIFO and row.inode in outputs:
                self.all.append(Output([row], outputs.index(row.inode)))
            elif (row.special_major, row.special_minor) in MEMORY_DEVICES:
                self.all.append(MemoryDevice([row]))
            else:
                others.append(row)
        if others:
            with most_descriptors():
                numbers = [row.number for row in others]
                lent = worker.borrow(numbers)
                try:
                    self.all += describe(worker, others, dict(zip(numbers, lent)), files, traffic)
                finally:
                    close_all(lent)

    def revive(self, revival: Revival) -> None:
        for each in self.all:
            revive_one(each, revival)
        for each in self.all:
            each.complete(revival)


def describe(
    worker: Paused, rows: list[Row], lent: dict[int, int], files: Files, traffic: Traffic
) -> Iterator[Description]:
    alike = defaultdict(list)
    for row in rows:
        alike[row.device_major, row.device_minor, row.inode, row.flags].append(row)
    pipes, sockets = Pipes(), Sockets(worker.pid, traffic)
    for same in alike.values():
        kind = same[0].kind
        # Flags on a pipe or a socket are not touched: another process may be using it.
        shared = kind in (stat.S_IFIFO, stat.S_IFSOCK, stat.S_IFCHR)
        for group in [same] if shared else group_duplicates(same, lent):
            worker.loop.excuse_wait()
            descriptor = lent[group[0].number]
            path = os.readlink(f"/proc/self/fd/{descriptor}")
            info = f"/proc/{worker.pid}/fdinfo/{group[0].number}"
            if path.startswith("anon_inode:"):
                yield describe_event(group, path, info)
            elif path.startswith("pipe:"):
                yield pipes.describe(group, descriptor)
            elif path.startswith("socket:"):
                yield sockets.describe(group, descriptor)
            elif kind in (stat.S_IFREG, stat.S_IFDIR):
                yield files.describe(group, descriptor, path, info)
            else:
                yield Description(group, path)
    sockets.finish()


def revive_one(each: Description, revival: Revival) -> None:
    try:
        descriptor = each.open(revival)
    except (Gone, OSError) as error:
        if note := str(error) if isinstance(error, Gone) else f"{each.name} ({error.strerror})":
            revival.notes["descriptor", each.number] = note
        descriptor = each.open_dead_for(revival)
    try:
        for row in each.rows:
            revival.copy.place(descriptor, row.number, row.closes_on_exec)
    finally:
        os.close(descriptor)
