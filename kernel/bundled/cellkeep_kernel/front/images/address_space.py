"""What a parked process has mapped, and which of those pages no file can give back."""

from __future__ import annotations

import mmap
import os
import re
from bisect import bisect_left
from collections import defaultdict
from typing import Iterator, NamedTuple

from ...shared.system import Refusal, read_file
from ..memory import PAGE_BYTES
from ..resources.files import DELETED
from ..resources.mappings import PROTECTIONS
from ..resources.regions import Region
from ..snapshot import Snapshot
from .spans import Spans, joined

MAP_DROPPABLE, MAP_GROWSDOWN, MAP_NORESERVE = 0x8, 0x100, 0x4000
# For madvise(), by their names in smaps: huge pages, no huge pages, and wiped by a fork.
ADVICE = {"hg": 14, "nh": 15, "wf": 18}
ENTRY_BYTES = 8
PAGES_PER_LOOK = 1 << 16
# For the top byte of an entry of pagemap: whether the page is present or swapped, and no file's.
IS_OWN = bytes(bool(top & 0xC0 and not top & 0x20) for top in range(256))
LARGEST_TAKEN_IN = 256 << 20


class Backing(NamedTuple):
    """How to map a region. Where two are equal, an address means the same in both."""

    flags: int
    path: str = ""
    origin: int = 0  # The address that the file's first byte would have.
    advice: tuple[int, ...] = ()


def anonymous(marks: list[str]) -> Backing:
    flags = mmap.MAP_ANONYMOUS | MAP_NORESERVE | MAP_GROWSDOWN * ("gd" in marks)
    if "dp" in marks:
        return Backing(flags | MAP_DROPPABLE)
    advice = tuple(ADVICE[mark] for mark in marks if mark in ADVICE)
    return Backing(flags | mmap.MAP_PRIVATE, advice=advice)


def described(pid: int) -> Iterator[tuple[Region, bool, list[str]]]:
    """Each region, whether it has any page of its own, and its marks."""
    for text in re.split(r"\n(?=[0-9a-f]+-)", read_file(f"/proc/{pid}/smaps")):
        region = Region.parse(text.partition("\n")[0])
        has_own = bool(re.search(r"\n(Anonymous|Swap): +[1-9]", text))
        if not region.path.startswith(("[vdso", "[vvar", "[vsyscall")):
            yield region, has_own, text.rpartition("VmFlags:")[2].split("\n")[0].split()


class AddressSpace:
    def __init__(self) -> None:
        self.backings: dict[Backing, Spans] = defaultdict(list)
        self.protections: list[tuple[int, int, int]] = []  # With the start and the end.
        self.own: Spans = []
        self.memory = -1

    def close(self) -> None:
        if self.memory >= 0:
            os.close(self.memory)

    def look_over(self, pid: int, snapshot: Snapshot, begun_at: float) -> None:
        """A file that is newer than `begun_at` may be gone at the resume, and so is taken in."""
        self.memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        revived = snapshot.mappings.starts()
        with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
            for region, has_own, marks in described(pid):
                span = region.start, region.start + region.size
                backing = anonymous(marks)
                if region.start in revived:  # Only its addresses are kept free.
                    self.backings[backing].append(span)
                    continue
                if region.inode and is_fleeting(region, begun_at):
                    self.own += self.readable_pages(*span)
                elif region.inode:
                    kind = mmap.MAP_SHARED if region.modes.endswith("s") else mmap.MAP_PRIVATE
                    backing = Backing(kind | MAP_NORESERVE, region.path, span[0] - region.offset)
                if has_own:
                    self.own += own_pages(pagemap.fileno(), *span)
                self.backings[backing].append(span)
                protection = sum(PROTECTIONS.get(letter, 0) for letter in region.modes)
                self.protections.append((*span, protection))
        self.own = joined(self.own)

    def readable_pages(self, start: int, end: int) -> Spans:
        """Those beyond a file's end cannot be read."""
        low, high = start // PAGE_BYTES, end // PAGE_BYTES
        while low < high:
            middle = (low + high) // 2
            try:
                os.pread(self.memory, 1, middle * PAGE_BYTES)
                low = middle + 1
            except OSError:
                high = middle
        return [(start, low * PAGE_BYTES)] if low * PAGE_BYTES > start else []

    def read(self, start: int, end: int) -> bytes:
        data = os.pread(self.memory, end - start, start)
        if len(data) != end - start:
            raise Refusal("some of the session's memory could not be read")
        return data

    def has_own_pages(self, start: int, end: int) -> bool:
        before_end = bisect_left(self.own, (end,))
        return before_end > 0 and self.own[before_end - 1][1] > start

    def mapped(self) -> Spans:
        return joined(span for spans in self.backings.values() for span in spans)

    def paths(self) -> set[str]:
        return {backing.path for backing in self.backings} - {""}


def is_fleeting(region: Region, begun_at: float) -> bool:
    if region.path.endswith(DELETED):
        return True
    status = os.stat(region.path)
    is_private = region.modes.endswith("p")
    return is_private and status.st_ctime >= begun_at and status.st_size <= LARGEST_TAKEN_IN


def own_pages(pagemap: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    for at in range(start, end, PAGES_PER_LOOK * PAGE_BYTES):
        count = min(PAGES_PER_LOOK, (end - at) // PAGE_BYTES)
        entries = os.pread(pagemap, count * ENTRY_BYTES, at // PAGE_BYTES * ENTRY_BYTES)
        for run in re.finditer(b"\1+", entries[ENTRY_BYTES - 1 :: ENTRY_BYTES].translate(IS_OWN)):
            yield at + run.start() * PAGE_BYTES, at + run.end() * PAGE_BYTES
