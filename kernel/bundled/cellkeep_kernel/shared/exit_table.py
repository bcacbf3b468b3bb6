"""How the children that a checkpoint knows of have ended, for a copy that is not their parent.

The table is a sparse file of the front's, with a row for each pid. Whoever reaps a child fills it
in.
"""

from __future__ import annotations

import os
import struct
from contextlib import suppress
from typing import NamedTuple

ROW = struct.Struct("=ii")
UNKNOWN = -1


class Child(NamedTuple):
    parent: int  # 0 if no checkpoint knows of it.
    status: int  # As from waitpid().


def read_child(table: str, pid: int) -> Child:
    with suppress(OSError, struct.error), open(table, "rb", buffering=0) as file:
        return Child(*ROW.unpack(os.pread(file.fileno(), ROW.size, pid * ROW.size)))
    return Child(0, UNKNOWN)


def write_child(table: str, pid: int, child: Child) -> None:
    with suppress(OSError), open(table, "r+b", buffering=0) as file:
        os.pwrite(file.fileno(), ROW.pack(*child), pid * ROW.size)


def record_end(table: str, pid: int, status: int) -> None:
    child = read_child(table, pid)
    if child.parent and child.status == UNKNOWN:
        write_child(table, pid, Child(child.parent, status))
