"""A process's memory regions, as /proc tells of them."""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import re
import struct
from typing import Iterator, NamedTuple

from ...shared.system import read_file

# struct procmap_query, from linux/fs.h.
QUERY = struct.Struct("=9Q4I2Q")
PROCMAP_QUERY = 0xC0006611 | QUERY.size << 16
NEXT_SHARED = 0x18  # PROCMAP_QUERY_COVERING_OR_NEXT_VMA and PROCMAP_QUERY_VMA_SHARED.
MODES = [
    "".join(letter if flags & bit else "-" for letter, bit in zip("rwx", (1, 2, 4))) + "s"
    for flags in range(8)
]
name_buffer = ctypes.create_string_buffer(4096)


class Region(NamedTuple):
    start: int
    size: int
    modes: str
    offset: int
    inode: int
    path: str

    @classmethod
    def parse(cls, line: str) -> Region:
        addresses, modes, offset, _, inode, *path = line.split(None, 5)
        start, end = (int(address, 16) for address in addresses.split("-"))
        name = "".join(path).replace("\\012", "\n")
        return cls(start, end - start, modes, int(offset, 16), int(inode), name)


def regions_with(text: str, maps: str) -> Iterator[Region]:
    """Far quicker than a regular expression, or than parsing every line."""
    at = maps.find(text)
    while at >= 0:
        end = maps.index("\n", at)
        yield Region.parse(maps[maps.rfind("\n", 0, at) + 1 : end])
        at = maps.find(text, end + 1)


def query_shared(maps: int) -> Iterator[Region]:
    address, name = 0, ctypes.addressof(name_buffer)
    while True:
        query = QUERY.pack(QUERY.size, NEXT_SHARED, address, *[0] * 8, len(name_buffer), 0, name, 0)
        try:
            answer = QUERY.unpack(fcntl.ioctl(maps, PROCMAP_QUERY, query))
        except FileNotFoundError:
            return
        start, address, flags, _, offset, inode, _, _, name_size = answer[3:12]
        path = os.fsdecode(name_buffer.value) if name_size else ""
        yield Region(start, address - start, MODES[flags & 7], offset, inode, path)


def read_shared(maps: int) -> list[Region]:
    with open(maps, "rb", closefd=False) as file:
        text = os.fsdecode(file.read())
    found = {*regions_with("-s ", text), *regions_with("xs ", text)}
    return sorted(region for region in found if region.modes.endswith("s"))


def shared_regions(pid: int) -> list[Region]:
    """Writing out every region takes as long as half a fork. Since 6.11, Linux can pick these."""
    maps = os.open(f"/proc/{pid}/maps", os.O_RDONLY)
    try:
        return list(query_shared(maps))
    except OSError as error:
        if error.errno == errno.ESRCH:
            raise
        return read_shared(maps)
    finally:
        os.close(maps)


def described_regions(pid: int) -> Iterator[tuple[Region, int, list[str]]]:
    """Each region with its resident bytes and its flags. This is slow."""
    smaps = read_file(f"/proc/{pid}/smaps")
    heads = re.findall(r"\n([0-9a-f]+-.*)", "\n" + smaps)
    sizes, flags = re.findall(r"\nRss: +(\d+)", smaps), re.findall(r"\nVmFlags:(.*)", smaps)
    for head, resident, words in zip(heads, sizes, flags):
        yield Region.parse(head), int(resident) << 10, words.split()
