"""Whether a file has the content that it had at the save, though it may have been made anew."""

from __future__ import annotations

import hashlib
import os
from functools import lru_cache
from typing import NamedTuple

from .stream import PIECE_BYTES

# A larger one is taken to be the same if its size and its time are.
LARGEST_READ = 1 << 30


def identity_of(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=4096)
def digest_of(path: str, identity: tuple[int, ...]) -> bytes:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(PIECE_BYTES):
            digest.update(piece)
    return digest.digest()


class Proof(NamedTuple):
    status: os.stat_result
    digest: bytes | None

    @classmethod
    def of(cls, path: str) -> Proof:
        status = os.stat(path)
        is_read = status.st_size <= LARGEST_READ
        return cls(status, digest_of(path, identity_of(status)) if is_read else None)

    def holds_for(self, path: str) -> bool:
        try:
            status = os.stat(path)
            if identity_of(status) == identity_of(self.status):
                return True
            if status.st_size != self.status.st_size:
                return False
            if self.digest is None:  # A saved file keeps times to the second.
                return int(status.st_mtime) == int(self.status.st_mtime)
            return digest_of(path, identity_of(status)) == self.digest
        except OSError:
            return False
