"""polars' frames and series. They pass through pyarrow, which checks buffers and copies none."""

from __future__ import annotations

from typing import Any

import polars as pl

from .arrow_streams import read_table, write_table
from .parts import Fields, Reader, Writer


def write_frame(frame: Any, writer: Writer) -> Fields:
    for name, dtype in frame.schema.items():
        if dtype == pl.Object:  # Arrow would be given its pointers.
            raise ValueError(f"the column {name!r} has the dtype Object")
    return write_table(frame.to_arrow(compat_level=pl.CompatLevel.newest()), writer)


def read_frame(fields: Fields, reader: Reader) -> Any:
    return pl.from_arrow(read_table(fields, reader), rechunk=False)


def write_series(series: Any, writer: Writer) -> Fields:
    return {"name": series.name, **write_frame(series.to_frame("values"), writer)}


def read_series(fields: Fields, reader: Reader) -> Any:
    return read_frame(fields, reader).to_series().alias(fields["name"])


def write_dtype(dtype: Any, writer: Writer) -> Fields:
    return {"value": str(dtype), **write_series(pl.Series(dtype=dtype), writer)}


def read_dtype(fields: Fields, reader: Reader) -> Any:
    return read_series(fields, reader).dtype
