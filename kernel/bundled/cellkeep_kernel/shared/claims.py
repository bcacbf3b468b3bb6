"""Which temporary files and folders a session still needs, where forks have them in common.

A claim is a read lock on one byte of the root folder, chosen by the path. So it needs no file of
its own, gets in the way of no other lock, and ends with the front that holds it.
"""

from __future__ import annotations

import fcntl
import os
import struct
from contextlib import suppress
from typing import Iterable

F_OFD_GETLK = 36
F_OFD_SETLK = 37
LOCK = struct.Struct("hhqqi4x")


def lock_for(path: str, kind: int) -> bytes:
    from hashlib import blake2b

    # An isolated fork has the same root folder, and other files at the same paths.
    name = os.fsencode(os.readlink("/proc/self/ns/mnt") + path)
    byte = int.from_bytes(blake2b(name, digest_size=7).digest(), "big")
    return LOCK.pack(kind, os.SEEK_SET, byte, 1, 0)


def is_claimed(path: str) -> bool:
    with suppress(OSError):
        root = os.open("/", os.O_RDONLY)
        try:
            found = fcntl.fcntl(root, F_OFD_GETLK, lock_for(path, fcntl.F_WRLCK))
            return bool(LOCK.unpack(found)[0] != fcntl.F_UNLCK)
        finally:
            os.close(root)
    return False


class Claims:
    """One session's."""

    def __init__(self) -> None:
        self.root = -1
        self.paths: set[str] = set()

    def change(self, paths: Iterable[str], is_needed: bool) -> None:
        kind = fcntl.F_RDLCK if is_needed else fcntl.F_UNLCK
        for path in paths:
            (self.paths.add if is_needed else self.paths.discard)(path)
            with suppress(OSError):
                if self.root < 0:
                    self.root = os.open("/", os.O_RDONLY)
                fcntl.fcntl(self.root, F_OFD_SETLK, lock_for(path, kind))
