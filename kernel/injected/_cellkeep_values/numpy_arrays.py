"""NumPy's arrays, as their memory or else item by item, and its scalars."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib import format as npy

from .parts import Fields, Reader, Writer
from .standard import as_list

# The kinds of dtype whose memory is pointers: objects, and strings of any length.
BY_ITEM = ("O", "T")


def write_array(array: Any, writer: Writer) -> Fields:
    array = np.asarray(array)
    dtype, shape = array.dtype, list(array.shape)
    if dtype.kind in BY_ITEM:
        return {"dtype": dtype.kind, "shape": shape, "items": writer.nested(array.ravel().tolist())}
    description = dtype.descr if dtype.names else dtype.str
    if dtype.hasobject or npy.descr_to_dtype(description) != dtype:
        raise ValueError(f"its dtype is {dtype}")
    order = "F" if array.flags.fnc else "C"
    memory = array.ravel(order).view(np.uint8) if array.nbytes else b""
    fields = {"dtype": writer.nested(description), "shape": shape, "order": order}
    return {**fields, **writer.part(memory)}


def read_array(fields: Fields, reader: Reader) -> Any:
    shape = as_list(fields["shape"])
    if fields["dtype"] in BY_ITEM:
        items = as_list(fields["items"])
        objects = np.fromiter(items, object, len(items))
        return objects.astype(fields["dtype"], copy=False).reshape(shape)
    dtype = npy.descr_to_dtype(fields["dtype"])
    if dtype.hasobject or not (dtype.itemsize or 0 in shape):
        raise ValueError(f"its dtype is {dtype}")
    memory = reader.part(fields)
    flat = np.frombuffer(memory, dtype) if len(memory) else np.empty(0, dtype)
    if not (flat.flags.writeable and flat.flags.aligned):
        flat = flat.copy()
    return flat.reshape(shape, order=fields.get("order", "C"))


def write_scalar(scalar: Any, writer: Writer) -> Fields:
    item = scalar.item()
    if scalar.dtype.kind in "biufc" and not isinstance(item, np.generic):
        return {"dtype": scalar.dtype.name, "value": writer.nested(item)}
    return {"array": writer.nested(np.asarray(scalar))}


def read_scalar(fields: Fields, reader: Reader) -> Any:
    if "array" in fields:
        return fields["array"][()]
    dtype: Any = np.dtype(fields["dtype"])
    value = fields["value"]
    if dtype.kind not in "biufc" or not isinstance(value, (int, float, complex)):
        raise ValueError("it is not a number")
    return dtype.type(value)


def write_dtype(dtype: Any, writer: Writer) -> Fields:
    return {"value": str(dtype), "array": writer.nested(np.empty(0, dtype))}


def read_dtype(fields: Fields, reader: Reader) -> Any:
    return fields["array"].dtype
