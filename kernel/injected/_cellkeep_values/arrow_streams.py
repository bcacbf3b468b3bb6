"""Tables, as Arrow's IPC streams."""

from __future__ import annotations

from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]

from .arrow_check import check_stream
from .parts import Fields, Reader, Writer


class Pieces:
    """A file that keeps what it is given. pyarrow gives it the columns' own buffers."""

    closed = False

    def __init__(self) -> None:
        self.buffers: list[Any] = []
        self.write = self.buffers.append


def write_table(table: Any, writer: Writer) -> Fields:
    pieces = Pieces()
    with pa.ipc.new_stream(pa.PythonFile(pieces, "w"), table.schema) as stream:
        stream.write_table(table)
        if not table.num_rows and all(column.num_chunks for column in table.columns):
            # Without a batch, categories would be lost.
            empty = [column.chunk(0) for column in table.columns]
            stream.write_batch(pa.RecordBatch.from_arrays(empty, schema=table.schema))
    return writer.part(*pieces.buffers)


def read_table(fields: Fields, reader: Reader) -> Any:
    stream = reader.part(fields)
    if not reader.trusted:
        check_stream(stream, reader.total_size)
    table = pa.ipc.open_stream(pa.py_buffer(stream)).read_all()
    if reader.trusted:
        return table
    table.validate(full=True)
    # pandas' metadata there would have to_pandas build whatever the kernel names.
    return table.replace_schema_metadata(None)
