"""One pandas column as NumPy arrays, for an end that has no pyarrow.

A plain column is a dict. It has `values` and `missing`, or an interval's two `ends`, and as needed
a `zone`, or `categories` and `ordered`. The note of its dtype is as in pandas_columns.py.
"""

from __future__ import annotations

import re
from datetime import datetime, timezone
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from .parts import Fields, Writer
from .times import checked_zone, zone_name

# The dtypes that pandas itself takes to and from plain Arrow types.
NULLABLE = re.compile(r"U?Int(8|16|32|64)|Float(32|64)|boolean|str|string\[(python|pyarrow)\]")


def nullable_name(column: Any) -> str:
    dtype = column.dtype
    name = f"string[{dtype.storage}]" if dtype.name == "string" else str(dtype.name)
    if not NULLABLE.fullmatch(name):
        raise ValueError(f"{column.name!r:.80} has the dtype {dtype}")
    return name


def as_index(values: Any) -> Any:
    """With the dtype that it has: pandas would otherwise guess one for objects."""
    return pd.Index(values, dtype=values.dtype, copy=True, tupleize_cols=False)


def name_or_offset(zone: Any) -> str:
    if name := zone_name(zone):
        return name
    if (offset := zone.utcoffset(None)) is None:
        raise ValueError(f"the time zone {zone} has no name")
    return datetime(2000, 1, 1, tzinfo=timezone(offset)).isoformat()[19:] if offset else "UTC"


def to_plain(column: Any, writer: Writer) -> tuple[Fields, Fields]:
    """`column` is a Series or an Index."""
    dtype, values = column.dtype, column.array
    if isinstance(dtype, np.dtype):
        return {}, {"kind": "array", "array": writer.nested(column.to_numpy())}
    if isinstance(dtype, pd.IntervalDtype):
        (left, note), (right, _) = to_end(values.left, writer), to_end(values.right, writer)
        return {"ends": [left, right]}, {"kind": "interval", "ends": note, "closed": dtype.closed}
    plain: Fields = {"missing": np.asarray(values.isna())}
    if isinstance(dtype, pd.DatetimeTZDtype):
        plain.update(values=values.tz_convert(None).to_numpy(), zone=name_or_offset(dtype.tz))
        return plain, {"kind": "zoned"}
    if isinstance(dtype, pd.PeriodDtype):
        return {**plain, "values": values.asi8}, {"kind": "period", "dtype": dtype.name}
    if isinstance(dtype, pd.CategoricalDtype):
        categories, note = to_plain(dtype.categories, writer)
        plain.update(values=values.codes, categories=categories, ordered=bool(dtype.ordered))
        return plain, {"kind": "category", "categories": note}
    note = {"kind": "nullable", "dtype": nullable_name(column)}
    storage = np.dtype(getattr(dtype, "numpy_dtype", object))
    filler = "" if storage.hasobject else storage.type(0)
    return {**plain, "values": values.to_numpy(storage, na_value=filler)}, note


def to_end(end: Any, writer: Writer) -> tuple[Fields, Fields]:
    """An interval's two ends share a note, which therefore cannot hold the values."""
    if isinstance(end.dtype, np.dtype):
        return {"values": end.to_numpy(), "missing": end.isna()}, {"kind": "numpy"}
    return to_plain(end, writer)


def nullable_from(values: Any, missing: Any, name: str) -> Any:
    try:
        dtype = pd.api.types.pandas_dtype(name)
    except ImportError:
        dtype = pd.StringDtype("python")
    # Before pandas 3, "str" is NumPy's, and text is kept as objects.
    array = values.astype(object) if isinstance(dtype, np.dtype) else pd.array(values, dtype)
    array[missing] = None
    return array


def from_plain(plain: Fields, note: Fields) -> Any:
    """An array of NumPy's or pandas'."""
    kind = note["kind"]
    if kind == "arrow":
        raise ImportError(name="pyarrow")
    if kind == "array" and isinstance(note["array"], np.ndarray):
        return note["array"]
    if kind == "interval":
        left, right = (from_plain(end, note["ends"]) for end in plain["ends"])
        return pd.arrays.IntervalArray.from_arrays(left, right, note["closed"])
    values, missing = plain["values"], plain["missing"]
    if not (isinstance(values, np.ndarray) and isinstance(missing, np.ndarray)):
        raise ValueError("a column's data is missing")
    if kind in ("numpy", "zoned") and values.dtype.kind in "mM":
        values[missing] = "NaT"
    if kind == "numpy":
        return values
    if kind == "object":
        values = values.astype(object)
        values[missing] = np.fromiter([note["missing"]], object)
        return values
    if kind == "zoned":
        zone = checked_zone(plain["zone"])
        return pd.DatetimeIndex(values).tz_localize("UTC").tz_convert(zone).array
    if kind == "period":
        return pd.arrays.PeriodArray(values, dtype=pd.PeriodDtype(note["dtype"]))
    if kind == "category":
        categories = as_index(from_plain(plain["categories"], note["categories"]))
        values[missing] = -1
        return pd.Categorical.from_codes(values, categories, plain["ordered"])
    if kind == "nullable" and NULLABLE.fullmatch(note["dtype"]):
        return nullable_from(values, missing, note["dtype"])
    raise ValueError("a column's dtype is not known")
