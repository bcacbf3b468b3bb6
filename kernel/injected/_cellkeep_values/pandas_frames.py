"""pandas' frames, series, indexes and arrays. Each is one Arrow table, with its labels beside it.

A sender without pyarrow writes plain columns in the table's place.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from .pandas_scalars import is_own_offset
from .parts import CannotCross, Fields, Reader, Writer
from .plain_columns import as_index, from_plain, to_plain
from .standard import as_list, read_range, write_range


def arrow_columns() -> Any:
    """That module, or None without pyarrow."""
    try:
        return import_module(".pandas_columns", __package__)
    except ImportError:
        return None


def write_columns(columns: list[Any], writer: Writer) -> Fields:
    arrow = arrow_columns()
    convert = arrow.to_arrow if arrow else to_plain
    arrays, notes = [], []
    for column in columns:
        try:
            array, note = convert(column, writer)
        except CannotCross as error:
            error.where = f"[{column.name!r:.80}]{error.where}"
            raise
        arrays.append(array)
        notes.append(note)
    if not arrow:
        return {"dtypes": notes, "plain": writer.nested(arrays)}
    names = [str(column.name).encode(errors="replace") for column in columns]
    return {"dtypes": notes, **arrow.write_arrays(arrays, names, writer)}


def read_columns(fields: Fields, reader: Reader) -> list[Any]:
    if "plain" in fields:
        arrays, convert = as_list(fields["plain"]), from_plain
    elif arrow := arrow_columns():
        arrays, convert = arrow.read_arrays(fields, reader), arrow.from_arrow
    else:
        from . import arrow_reader

        arrays, convert = arrow_reader.read_columns(fields, reader), from_plain
    return [convert(array, note) for array, note in zip(arrays, as_list(fields["dtypes"]))]


def checked(value: Any, cls: type) -> Any:
    if not isinstance(value, cls):
        raise ValueError(f"it lacks a value of type {cls.__name__}")
    return value


def as_series(values: Any, index: Any, copy: bool) -> Any:
    return pd.Series(values, index, dtype=values.dtype, copy=copy)


def write_frame(frame: Any, writer: Writer) -> Fields:
    labels = {"index": writer.nested(frame.index), "columns": writer.nested(frame.columns)}
    return {**labels, **write_columns([column for _, column in frame.items()], writer)}


def read_frame(fields: Fields, reader: Reader) -> Any:
    index = checked(fields["index"], pd.Index)
    rows = pd.RangeIndex(len(index))  # So that nothing is aligned by its label.
    columns = [as_series(values, rows, copy=False) for values in read_columns(fields, reader)]
    frame = pd.DataFrame(dict(enumerate(columns)), rows, copy=True)
    frame.index, frame.columns = index, checked(fields["columns"], pd.Index)
    return frame


def write_series(series: Any, writer: Writer) -> Fields:
    labels = {"index": writer.nested(series.index), "name": writer.nested(series.name)}
    return {**labels, **write_columns([series], writer)}


def read_series(fields: Fields, reader: Reader) -> Any:
    (values,) = read_columns(fields, reader)
    series = as_series(values, checked(fields["index"], pd.Index), copy=True)
    series.name = fields["name"]
    return series


def write_array(array: Any, writer: Writer) -> Fields:
    return write_columns([as_series(array, None, copy=False)], writer)


def read_array(fields: Fields, reader: Reader) -> Any:
    (values,) = read_columns(fields, reader)
    return as_series(values, None, copy=True).array


def write_dtype(dtype: Any, writer: Writer) -> Fields:
    """As an empty array, since a name leaves out categories and the like."""
    return {"value": str(dtype), **write_columns([pd.Series([], dtype=dtype)], writer)}


def read_dtype(fields: Fields, reader: Reader) -> Any:
    (values,) = read_columns(fields, reader)
    return values.dtype


def write_index(index: Any, writer: Writer) -> Fields:
    has_step = isinstance(index, (pd.DatetimeIndex, pd.TimedeltaIndex))
    step = index.freq if has_step and is_own_offset(index.freq) else None
    labels = {"name": writer.nested(index.name), "freq": writer.nested(step)}
    return {**labels, **write_columns([index], writer)}


def set_frequency(index: Any, step: Any) -> None:
    try:
        index.freq = step
    except ValueError:
        # pandas' check refuses some ranges of its own making. Its versions differ on the holder.
        if is_own_offset(step):
            index._freq = index._data._freq = step


def read_index(fields: Fields, reader: Reader) -> Any:
    (values,) = read_columns(fields, reader)
    index = as_index(values)
    index.name = fields["name"]
    if fields["freq"]:
        set_frequency(index, fields["freq"])
    return index


def write_range_index(index: Any, writer: Writer) -> Fields:
    span = range(index.start, index.stop, index.step)
    return {"name": writer.nested(index.name), **write_range(span, writer)}


def read_range_index(fields: Fields, reader: Reader) -> Any:
    return pd.RangeIndex(read_range(fields, reader), name=fields["name"])


def write_multi_index(index: Any, writer: Writer) -> Fields:
    return {key: writer.nested(list(getattr(index, key))) for key in ("levels", "codes", "names")}


def read_multi_index(fields: Fields, reader: Reader) -> Any:
    levels = [checked(level, pd.Index) for level in as_list(fields["levels"])]
    codes = [checked(code, np.ndarray) for code in as_list(fields["codes"])]
    return pd.MultiIndex(levels, codes, names=as_list(fields["names"]), verify_integrity=True)
