"""Reads, with NumPy alone, the Arrow types that pandas_columns.py writes.

The sender cannot know whether this end has pyarrow. The numbers are from Arrow's Schema.fbs.
"""

from __future__ import annotations

from itertools import repeat
from typing import Any, Iterator

import numpy as np

from . import arrow_check as ipc
from .arrow_check import FlatTable
from .parts import Fields, Reader

SCHEMA_FIELDS = 1
FIELD_TYPE_NUMBER, FIELD_TYPE, FIELD_DICTIONARY, FIELD_CHILDREN = 2, 3, 4, 5
ENCODING_ID, ENCODING_INDEX_TYPE, ENCODING_IS_ORDERED = 0, 1, 2
DICTIONARY_ID = 0
NULL, INT, FLOAT, UTF8, BOOL, DATE, TIMESTAMP, STRUCT = 1, 2, 3, 5, 6, 8, 10, 13
DURATION, LARGE_BINARY, LARGE_UTF8 = 18, 19, 20
TIME_UNITS = ("s", "ms", "us", "ns")
LONGEST_ZONE = 100
NO_BODY = memoryview(b"")


def bits(buffer: memoryview, count: int) -> Any:
    packed = np.frombuffer(buffer, "u1", (count + 7) // 8)
    return np.unpackbits(packed, count=count, bitorder="little").view(bool)


def fixed_dtype(number: int, details: FlatTable) -> str:
    if number == INT:
        return f"<{'i' if details.scalar(1, '<B') else 'u'}{details.scalar(0, '<i') // 8}"
    if number == FLOAT:
        return ("<f2", "<f4", "<f8")[details.scalar(0, "<H")]
    if number == TIMESTAMP:
        return f"<M8[{TIME_UNITS[details.scalar(0, '<H')]}]"
    if number == DURATION:
        return f"<m8[{TIME_UNITS[details.scalar(0, '<H')] if details.find(0) else 'ms'}]"
    raise ImportError(name="pyarrow")


class Batch:
    """Each column takes the next of its nodes and buffers."""

    def __init__(self, header: FlatTable | None = None, body: memoryview = NO_BODY) -> None:
        self.nodes: Iterator[tuple[int, ...]] = repeat((0, 0))
        self.buffers: Iterator[memoryview] = repeat(body)
        if header:
            self.nodes = header.pairs(ipc.BATCH_NODES)
            self.buffers = (body[at : at + size] for at, size in header.pairs(ipc.BATCH_BUFFERS))

    def strings(self, number: int, count: int) -> Any:
        offsets, data = next(self.buffers), bytes(next(self.buffers))
        ends = np.frombuffer(offsets, "<u4" if number == UTF8 else "<u8", count and count + 1)
        if (ends[1:] < ends[:-1]).any() or (ends > len(data)).any():
            raise ValueError("its offsets are damaged")
        items = (data[start:end] for start, end in zip(ends.tolist(), ends[1:].tolist()))
        return np.fromiter(items if number == LARGE_BINARY else map(bytes.decode, items), object)

    def take(self, number: int, details: FlatTable) -> tuple[Any, Any]:
        """The values, and which of them are missing."""
        count, nulls = next(self.nodes)
        if number == NULL:
            return np.full(count, None), np.ones(count, bool)
        valid = next(self.buffers)
        missing = ~bits(valid, count) if nulls else np.zeros(count, bool)
        if number == STRUCT:
            return missing, missing
        if number in (UTF8, LARGE_UTF8, LARGE_BINARY):
            return self.strings(number, count), missing
        data = next(self.buffers)
        if number == BOOL:
            return bits(data, count), missing
        if number == DATE:
            return np.frombuffer(data, "<i4", count).astype("M8[D]"), missing
        return np.frombuffer(data, fixed_dtype(number, details), count), missing


def joined(batches: list[Batch], number: int, details: FlatTable) -> Fields:
    values, missing = zip(*(batch.take(number, details) for batch in batches or [Batch()]))
    return {"values": np.concatenate(values), "missing": np.concatenate(missing)}


def read_column(field: FlatTable, batches: list[Batch], is_inner: bool = False) -> Fields:
    number, details = field.scalar(FIELD_TYPE_NUMBER, "<B"), field.table(FIELD_TYPE)
    column = joined(batches, number, details)
    if number == TIMESTAMP:
        column["zone"] = details.text(1, LONGEST_ZONE)
    if number == STRUCT and not is_inner:
        left, right = field.tables(FIELD_CHILDREN)
        column["ends"] = [read_column(end, batches, is_inner=True) for end in (left, right)]
    return column


def read_columns(fields: Fields, reader: Reader) -> list[Fields]:
    """In the form that plain_columns.py describes."""
    stream = reader.part(fields)
    if not reader.trusted:
        ipc.check_stream(stream, reader.total_size)
    (schema, _), *messages = ipc.messages(stream)
    batches, dictionaries = [], {}
    for message, body in messages:
        header = message.table(ipc.MESSAGE_HEADER)
        if message.scalar(ipc.MESSAGE_HEADER_TYPE, "<B") == ipc.DICTIONARY_BATCH:
            data = header.table(ipc.DICTIONARY_DATA)
            dictionaries[header.scalar(DICTIONARY_ID, "<q")] = [Batch(data, body)]
        else:
            batches.append(Batch(header, body))
    columns = []
    for field in schema.table(ipc.MESSAGE_HEADER).tables(SCHEMA_FIELDS):
        if not field.find(FIELD_DICTIONARY):
            columns.append(read_column(field, batches))
            continue
        encoding = field.table(FIELD_DICTIONARY)
        codes = joined(batches, INT, encoding.table(ENCODING_INDEX_TYPE))
        categories = read_column(field, dictionaries.pop(encoding.scalar(ENCODING_ID, "<q"), []))
        ordered = bool(encoding.scalar(ENCODING_IS_ORDERED, "<B"))
        columns.append({**codes, "categories": categories, "ordered": ordered})
    return columns
