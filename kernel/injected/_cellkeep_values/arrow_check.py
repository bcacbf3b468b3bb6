"""What must be known of an Arrow stream from a kernel before pyarrow sees it.

As pyarrow reads, it runs the loader of any extension type that is registered, some of which
unpickle, and it decompresses to any size. The numbers are from Arrow's Message.fbs.
"""

from __future__ import annotations

import struct
from typing import Iterator

CONTINUATION = 0xFFFFFFFF
SCHEMA, DICTIONARY_BATCH, RECORD_BATCH = 1, 2, 3
MESSAGE_HEADER_TYPE, MESSAGE_HEADER, MESSAGE_BODY_LENGTH = 1, 2, 3
DICTIONARY_DATA = 1
BATCH_NODES, BATCH_BUFFERS, BATCH_COMPRESSION = 1, 2, 3
# Keys of metadata. A flatbuffer holds each string whole, so a search finds them anywhere.
REFUSED_KEYS = {
    b"ARROW:extension:name": "it has a column of an Arrow extension type",
    b"ARROW:experimental_compression": "it is compressed",
}
# A cell takes a bit at least, but for nulls and runs, which take nothing until they are converted.
CELLS_FOR_A_BYTE = 16
FREE_CELLS = 1 << 24


class FlatTable:
    """A table of a flatbuffer, from the offset that points at it."""

    def __init__(self, data: bytes, pointer: int) -> None:
        self.data = data
        self.start = self.follow(pointer)
        self.slots = self.start - self.number("<i", self.start)

    def number(self, layout: str, at: int) -> int:
        if at < 0:
            raise ValueError("its Arrow stream is damaged")
        return int(struct.unpack_from(layout, self.data, at)[0])

    def follow(self, pointer: int) -> int:
        return pointer + self.number("<I", pointer)

    def find(self, field: int) -> int:
        """Where a field is, or 0 if it is absent."""
        slot = 4 + 2 * field
        is_listed = slot < self.number("<H", self.slots)
        offset = self.number("<H", self.slots + slot) if is_listed else 0
        return offset and self.start + offset

    def scalar(self, field: int, layout: str) -> int:
        return self.number(layout, at) if (at := self.find(field)) else 0

    def table(self, field: int) -> FlatTable:
        if not (at := self.find(field)):
            raise ValueError("its Arrow stream is damaged")
        return FlatTable(self.data, at)

    def tables(self, field: int) -> Iterator[FlatTable]:
        if at := self.find(field):
            first = self.follow(at) + 4
            for index in range(self.number("<I", first - 4)):
                yield FlatTable(self.data, first + 4 * index)

    def text(self, field: int, most: int) -> str:
        if not (at := self.find(field)):
            return ""
        first = self.follow(at) + 4
        return self.data[first : first + min(self.number("<I", first - 4), most)].decode()

    def pairs(self, field: int) -> Iterator[tuple[int, ...]]:
        """A vector of structs of two 64-bit numbers."""
        if at := self.find(field):
            first = self.follow(at) + 4
            size = 16 * self.number("<I", first - 4)
            yield from struct.iter_unpack("<QQ", self.data[first : first + size])


def messages(stream: memoryview) -> Iterator[tuple[FlatTable, memoryview]]:
    """Each with its body."""
    at = 0
    while at < len(stream):
        marker, size = struct.unpack_from("<II", stream, at)
        if marker != CONTINUATION:
            raise ValueError("its Arrow stream is damaged")
        if not size:
            return
        message = FlatTable(bytes(stream[at + 8 : at + 8 + size]), 0)
        start = at + 8 + size
        at = start + message.scalar(MESSAGE_BODY_LENGTH, "<Q")
        yield message, stream[start:at]


def check_stream(stream: memoryview, value_size: int) -> None:
    cells = 0
    for message, _ in messages(stream):
        for key, reason in REFUSED_KEYS.items():
            if key in message.data:
                raise ValueError(reason)
        kind = message.scalar(MESSAGE_HEADER_TYPE, "<B")
        if kind == SCHEMA:
            continue
        batch = message.table(MESSAGE_HEADER)
        if kind == DICTIONARY_BATCH:
            batch = batch.table(DICTIONARY_DATA)
        elif kind != RECORD_BATCH:
            raise ValueError("its Arrow stream is not a table")
        if batch.find(BATCH_COMPRESSION):
            raise ValueError("it is compressed")
        cells += sum(length for length, _ in batch.pairs(BATCH_NODES))
        buffers_size = sum(size for _, size in batch.pairs(BATCH_BUFFERS))
        overlaps = buffers_size > message.scalar(MESSAGE_BODY_LENGTH, "<Q")
        if overlaps or cells > CELLS_FOR_A_BYTE * value_size + FREE_CELLS:
            raise ValueError("it has far more cells than data")
