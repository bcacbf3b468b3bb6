"""Shared memory mappings, which a fork does not copy."""

from __future__ import annotations

import ctypes
import mmap
import os
import re

from .descriptors import Descriptor, shown
from .system import Refusal, libc

# The text after the addresses comes first in the search, because that is far quicker.
WRITABLE_SHARED = re.compile(r" rw[-x]s \S+ \S+ (\d+) *(.*)")
# Anonymous memory, and the shared values of multiprocessing.
NAMELESS = re.compile(r"(/dev/zero|\S*/pym-\S+) \(deleted\)")
COPY_LIMIT = 16 << 20
MAP_FIXED = 0x10


def can_be_copied(path: str, inode: int) -> bool:
    if not path.startswith("/dev/shm/sem."):
        return bool(NAMELESS.fullmatch(path))
    # A semaphore may be mapped under a temporary name. Of the named ones, only multiprocessing's
    # are the session's own (see semaphores.py).
    with os.scandir("/dev/shm") as entries:
        return all(each.name.startswith("sem.mp-") for each in entries if each.inode() == inode)


def shared_regions(maps: str, held: list[Descriptor]) -> list[tuple[int, int]]:
    """The address and size of each region that a checkpoint has to copy for itself."""
    for descriptor in held:
        # A mapping would keep the lock for as long as the checkpoint lives.
        if descriptor.locks and f" {descriptor.path}\n" in maps:
            raise Refusal(f"locked file {shown(descriptor.path)} was mapped into memory")
    regions = []
    for match in WRITABLE_SHARED.finditer(maps):
        inode, path = match.groups()
        if not can_be_copied(path, int(inode)):
            raise Refusal(f"file {shown(path)} was mapped into memory for writing")
        addresses = maps[maps.rfind("\n", 0, match.start()) + 1 : match.start()]
        start, end = (int(address, 16) for address in addresses.split("-"))
        regions.append((start, end - start))
    if sum(size for _, size in regions) > COPY_LIMIT:
        raise Refusal(f"more than {COPY_LIMIT >> 20} MiB of shared memory was mapped")
    return regions


def move_region(start: int, size: int, descriptor: int = -1) -> None:
    """Keep a region's address and content, but in this file, or else in new shared memory."""
    remap = libc["mmap"]
    remap.restype = ctypes.c_void_p
    remap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    flags = mmap.MAP_SHARED | MAP_FIXED | (mmap.MAP_ANONYMOUS if descriptor < 0 else 0)
    content = ctypes.string_at(start, size)
    if remap(start, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, 0) != start:
        raise MemoryError
    ctypes.memmove(start, content, size)


def unshare(regions: list[tuple[int, int]]) -> None:
    """Put a copy in each region's place, to be shared only with this process's later children."""
    for start, size in regions:
        move_region(start, size)
