"""Writes the loader's orders (checkpoint/image_orders.h).

The loader turns itself into one checkpoint after another, and leaves a fork behind as each. So
what a checkpoint has in common with the one before is stored once, and is shared again in memory.
"""

from __future__ import annotations

import mmap
import os
import struct
from typing import Iterator

from ...shared.system import Refusal
from ..memory import PAGE_BYTES
from .address_space import AddressSpace, Backing
from .fit import linux_pages
from .spans import Spans, common, joined, without
from .stream import PIECE_BYTES, Stream

SET_ASIDE, CLEAR, PUT_BACK, UNMAP, MAP, PROTECT, ADVISE, FILL, ENTER_COPY, ENTER, SHARE = range(11)
ORDER = struct.Struct("=6q")
LOADER = [(0x1E000000000, 0x1E000200000)]
FIRST_SOCKET = 3  # The loader has one for each checkpoint, from this number on.
MADV_DONTNEED = 4


def pieces(spans: Spans) -> Iterator[tuple[int, int]]:
    for start, end in spans:
        for at in range(start, end, PIECE_BYTES):
            yield at, min(at + PIECE_BYTES, end)


def differing_pages(old: bytes, new: bytes) -> Spans:
    if old == new:
        return []
    pages = ((at, at + PAGE_BYTES) for at in range(0, len(new), PAGE_BYTES))
    return joined((start, end) for start, end in pages if old[start:end] != new[start:end])


def order(kind: int, start: int = 0, end: int = 0, value: int = 0, offset: int = 0) -> bytes:
    return ORDER.pack(kind, start, end - start, value, offset, 0)


def order_to_map(backing: Backing, start: int, end: int) -> bytes:
    path = os.fsencode(backing.path) + b"\0" if backing.path else b""
    offset = start - backing.origin if path else 0
    advice = (order(ADVISE, start, end, each) for each in backing.advice)
    return b"".join(
        [ORDER.pack(MAP, start, end - start, backing.flags, offset, len(path)), path, *advice]
    )


def orders_to_clear(pid: int) -> Iterator[bytes]:
    """They leave only Linux's own pages, at the addresses that this process has them."""
    vdso, regions = linux_pages(pid)
    for each in regions:
        yield order(SET_ASIDE, each.start - vdso, each.start - vdso + each.size)
    yield order(CLEAR)
    for each in regions:
        yield order(PUT_BACK, each.start - vdso, each.start - vdso + each.size, each.start)


class Orders:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.waiting: list[bytes] = []
        self.present = AddressSpace()  # What the loader will have by now.
        self.entered = 0

    def add(self, kind: int, start: int = 0, end: int = 0, value: int = 0) -> None:
        self.waiting.append(order(kind, start, end, value))

    def flush(self) -> None:
        self.stream.send(b"".join(self.waiting))
        self.waiting.clear()

    def begin(self, pid: int) -> None:
        """All of a session's checkpoints have Linux's pages at one address."""
        self.waiting += orders_to_clear(pid)

    def map_anew(self, space: AddressSpace, kept: Spans) -> None:
        for span in without(self.present.mapped(), kept):
            self.add(UNMAP, *span)
        for backing, spans in space.backings.items():
            self.waiting += (order_to_map(backing, *span) for span in without(spans, kept))

    def fill(self, start: int, data: memoryview) -> None:
        self.add(FILL, start, start + len(data))
        self.flush()
        self.stream.send(data)

    def become(self, space: AddressSpace) -> None:
        if common(space.mapped(), LOADER):
            raise Refusal("the session has memory at the address of the image's loader")
        before = self.present
        kept = joined(
            span
            for backing, spans in space.backings.items()
            for span in common(spans, before.backings.get(backing, []))
        )
        self.map_anew(space, kept)
        filled = common(before.own, kept)
        for span in without(filled, space.own):
            self.add(ADVISE, *span, MADV_DONTNEED)
        for start, end, _ in space.protections:
            if space.has_own_pages(start, end):
                self.add(PROTECT, start, end, mmap.PROT_READ | mmap.PROT_WRITE)
        for start, end in pieces(without(space.own, filled)):
            self.fill(start, memoryview(space.read(start, end)))
        for start, end in pieces(common(space.own, filled)):
            data = space.read(start, end)
            for first, last in differing_pages(before.read(start, end), data):
                self.fill(start + first, memoryview(data)[first:last])
        for protection in space.protections:
            self.add(PROTECT, *protection)
        self.present = space

    def enter(self, address: int, is_last: bool) -> None:
        self.add(ENTER if is_last else ENTER_COPY, address, address, FIRST_SOCKET + self.entered)
        self.entered += 1
        self.flush()
