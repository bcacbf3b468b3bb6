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
# Anonymous memory, and the locks and shared values of multiprocessing.
NAMELESS = re.compile(r"(/dev/zero|/dev/shm/sem\.\S+|\S*/pym-\S+) \(deleted\)")
COPY_LIMIT = 16 << 20
MAP_FIXED = 0x10


def has_name(inode: int) -> bool:
    """A named semaphore is mapped under a temporary name, which shows as deleted."""
    with os.scandir("/dev/shm") as entries:
        return any(entry.inode() == inode for entry in entries)


def shared_regions(maps: str, held: list[Descriptor]) -> list[tuple[int, int]]:
    """The address and size of each region that a checkpoint has to copy for itself."""
    for descriptor in held:
        # A mapping would keep the lock for as long as the checkpoint lives.
        if descriptor.locks and f" {descriptor.path}\n" in maps:
            raise Refusal(f"locked file {shown(descriptor.path)} was mapped into memory")
    regions = []
    for match in WRITABLE_SHARED.finditer(maps):
        inode, path = match.groups()
        if not NAMELESS.fullmatch(path) or ("/sem." in path and has_name(int(inode))):
            raise Refusal(f"file {shown(path)} was mapped into memory for writing")
        addresses = maps[maps.rfind("\n", 0, match.start()) + 1 : match.start()]
        start, end = (int(address, 16) for address in addresses.split("-"))
        regions.append((start, end - start))
    if sum(size for _, size in regions) > COPY_LIMIT:
        raise Refusal(f"more than {COPY_LIMIT >> 20} MiB of shared memory was mapped")
    return regions


def unshare(regions: list[tuple[int, int]]) -> None:
    """Put a copy in each region's place, to be shared only with this process's later children."""
    remap = libc["mmap"]
    remap.restype = ctypes.c_void_p
    remap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    flags = mmap.MAP_SHARED | mmap.MAP_ANONYMOUS | MAP_FIXED
    for start, size in regions:
        content = ctypes.string_at(start, size)
        if remap(start, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0) != start:
            raise MemoryError
        ctypes.memmove(start, content, size)
