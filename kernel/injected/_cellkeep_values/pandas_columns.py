"""One pandas column as an Arrow array and a note of its dtype.

pyarrow's own conversion loses mixed columns, and on the way back obeys the table's metadata and
extension types. Here a note can only choose among the dtypes below.
"""

from __future__ import annotations

from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
import pyarrow as pa  # type: ignore[import-untyped]

from .arrow_streams import read_table, write_table
from .parts import Fields, Reader, Writer
from .plain_columns import NULLABLE, as_index, nullable_name
from .times import checked_zone

ARROW_TYPES = {
    str: pa.large_string(),
    bytes: pa.large_binary(),
    bool: pa.bool_(),
    date: pa.date32(),
}


def objects_to_arrow(values: Any, writer: Writer) -> tuple[Any, Fields]:
    """Raises ValueError unless they are of one type, with one kind of missing value."""
    is_missing = pd.isna(values)
    missing = values[is_missing]
    types = set(map(type, values[~is_missing]))
    if len(types) != 1 or not types <= set(ARROW_TYPES) or len(set(map(type, missing))) > 1:
        raise ValueError
    note = {"kind": "object", "missing": writer.nested(missing[0]) if len(missing) else None}
    return pa.array(values, ARROW_TYPES[types.pop()], mask=is_missing), note


def numpy_to_arrow(values: Any, writer: Writer) -> tuple[Any, Fields]:
    with suppress(ValueError, pa.ArrowException):
        if values.dtype == object:
            return objects_to_arrow(values, writer)
        if values.dtype.kind in "biufmM":
            return pa.array(values), {"kind": "numpy"}
    # Arrow has no such type, so the column goes beside the table.
    return pa.nulls(len(values)), {"kind": "array", "array": writer.nested(values)}


def to_arrow(column: Any, writer: Writer) -> tuple[Any, Fields]:
    """`column` is a Series or an Index."""
    dtype, values = column.dtype, column.array
    if isinstance(dtype, np.dtype):
        return numpy_to_arrow(column.to_numpy(), writer)
    if isinstance(dtype, pd.ArrowDtype):
        return pa.array(values), {"kind": "arrow"}
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pa.array(values), {"kind": "zoned"}
    if isinstance(dtype, pd.PeriodDtype):
        return pa.array(values.asi8), {"kind": "period", "dtype": dtype.name}
    if isinstance(dtype, pd.IntervalDtype):
        (left, note), (right, _) = to_arrow(values.left, writer), to_arrow(values.right, writer)
        ends = pa.StructArray.from_arrays([left, right], ["left", "right"])
        return ends, {"kind": "interval", "ends": note, "closed": dtype.closed}
    if isinstance(dtype, pd.CategoricalDtype):
        categories, note = to_arrow(dtype.categories, writer)
        codes = pa.array(values.codes, mask=values.codes < 0)
        array = pa.DictionaryArray.from_arrays(
            codes, whole(categories), ordered=bool(dtype.ordered)
        )
        return array, {"kind": "category", "categories": note}
    note = {"kind": "nullable", "dtype": nullable_name(column)}
    return pa.array(values), note


def whole(array: Any) -> Any:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def to_numpy(array: Any) -> Any:
    if pa.types.is_nested(array.type) or pa.types.is_dictionary(array.type):
        raise ValueError(f"a column has the Arrow type {array.type}")
    return whole(array).to_numpy(zero_copy_only=False)


def from_arrow(array: Any, note: Fields) -> Any:
    """An array of NumPy's or pandas', which may be a view that cannot be written to."""
    kind = note["kind"]
    if kind == "numpy":
        return to_numpy(array)
    if kind == "array" and isinstance(note["array"], np.ndarray):
        return note["array"]
    if kind == "object":
        values = to_numpy(array).astype(object, copy=False)
        values[to_numpy(array.is_null())] = np.fromiter([note["missing"]], object)
        return values
    if kind == "arrow":
        return pd.arrays.ArrowExtensionArray(array)
    if kind == "zoned":
        moments = pd.DatetimeIndex(to_numpy(array.cast(pa.timestamp(array.type.unit))), copy=True)
        return moments.tz_localize("UTC").tz_convert(checked_zone(array.type.tz)).array
    if kind == "period":
        return pd.arrays.PeriodArray(to_numpy(array).copy(), dtype=pd.PeriodDtype(note["dtype"]))
    if kind == "interval":
        left, right = (from_arrow(end, note["ends"]) for end in array.flatten())
        return pd.arrays.IntervalArray.from_arrays(left, right, note["closed"])
    if kind == "category":
        array = whole(array)
        categories = as_index(from_arrow(array.dictionary, note["categories"]))
        codes = to_numpy(array.indices.fill_null(-1))
        return pd.Categorical.from_codes(codes, categories, array.type.ordered)
    if kind == "nullable" and NULLABLE.fullmatch(note["dtype"]):
        dtype = pd.api.types.pandas_dtype(note["dtype"])
        # Before pandas 3, "str" is NumPy's, and text is kept as objects.
        return to_numpy(array) if isinstance(dtype, np.dtype) else dtype.__from_arrow__(array)
    raise ValueError("a column's dtype is not known")


def write_arrays(arrays: list[Any], names: list[bytes], writer: Writer) -> Fields:
    return write_table(pa.Table.from_arrays(arrays, names), writer)


def read_arrays(fields: Fields, reader: Reader) -> list[Any]:
    return list(read_table(fields, reader).columns)
