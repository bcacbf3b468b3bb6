"""Outlines of the arrays and frames of NumPy, pandas, polars, Arrow and torch.

The user may have derived a class from theirs, or put an object of their own inside one. So each
reader goes by the library's own descriptors, and looks at an object's class before it calls it.
"""

from __future__ import annotations

import math
import sys
import weakref
from functools import partial
from typing import Any, Callable

from ...shared.change_entries import Outline
from ..variables import class_attribute, column_name, short
from .outlines import Reader, ancestors, package_of

MOST_COLUMNS = 256  # Of a wider frame, only the shape is read.

class_members = vars(type)["__dict__"].__get__
dtype_names: dict[str, str] = {}
pandas_classes: dict[int, type] = {}
# By the address of a living Arrow array, which cannot change. Reading one writes to many pages.
arrow_labels: dict[int, tuple[weakref.ref[Any], list[str]]] = {}


def numpy_dtype(dtype: Any) -> str:
    """Remembered, since NumPy makes the name in Python."""
    code = dtype.str
    if code not in dtype_names:
        if len(dtype_names) > MOST_COLUMNS:  # There is one for each length of text.
            dtype_names.clear()
        dtype_names[code] = "record" if dtype.kind == "V" else short(dtype.name)
    return dtype_names[code]


def read_ndarray(name: str, base: Any, value: Any) -> Outline:
    return (name, base.shape.__get__(value), numpy_dtype(base.dtype.__get__(value)), None, None)


def read_numpy_scalar(name: str, base: Any, value: Any) -> Outline:
    number = sys.modules["numpy"].generic.item(value)
    is_plain = type(number) is int or type(number) is float or type(number) is bool
    if is_plain and number != number:
        number = math.nan  # In a tuple, the same object is equal to itself.
    return (name, None, None, None, (number,) if is_plain else None)


def is_from_pandas(value: object) -> bool:
    kind = type(value)
    if id(kind) not in pandas_classes and package_of(kind) in ("pandas", "numpy"):
        pandas_classes[id(kind)] = kind
    return id(kind) in pandas_classes


def part(value: object, name: str) -> Any:
    """An attribute of the instance, unless its class has put code in the way."""
    for kind in ancestors(type(value)):
        if name in class_members(kind) and package_of(kind) not in ("pandas", "polars"):
            raise TypeError(name)
    return object.__getattribute__(value, name)


def plain_index(index: Any) -> Any:
    if not (is_from_pandas(index) and is_from_pandas(vars(index).get("_data", index))):
        raise TypeError("an index of the user's own")
    return index


def pandas_dtype(array: Any) -> str:
    if type(array) is sys.modules["numpy"].ndarray:
        return numpy_dtype(array.dtype)
    if not (is_from_pandas(array) and is_from_pandas(array.dtype)):
        return class_attribute(type(array), "__name__")
    if class_attribute(type(array.dtype), "__name__") == "ArrowDtype":
        return f"{arrow_dtype(array.dtype.pyarrow_dtype)}[pyarrow]"
    return short(array.dtype.name)


def as_names(labels: list[Any]) -> list[str]:
    return [label if type(label) is str else column_name(label) for label in labels]


def pandas_labels(index: Any) -> list[str]:
    arrow = getattr(vars(index).get("_data"), "_pa_array", None)
    if id(arrow) in arrow_labels:
        return arrow_labels[id(arrow)][1]
    if arrow is None or str(index.dtype) not in ("str", "string"):
        return as_names(index.tolist())
    names = as_names(arrow.to_pylist())
    key = id(arrow)
    arrow_labels[key] = (weakref.ref(arrow, lambda _: arrow_labels.pop(key, None)), names)
    return names


def read_pandas_frame(name: str, base: Any, value: Any) -> Outline:
    manager = value._mgr if type(value) is base else part(value, "_mgr")
    labels, rows = map(plain_index, manager.axes)
    shape = (len(rows), len(labels))
    if shape[1] > MOST_COLUMNS:
        return (name, shape, None, None, None)
    of_blocks = [pandas_dtype(block.values) for block in manager.blocks]
    dtypes = [of_blocks[number] for number in manager.blknos.tolist()]
    return (name, shape, None, (pandas_labels(labels), dtypes), None)


def read_pandas_series(name: str, base: Any, value: Any) -> Outline:
    manager = value._mgr if type(value) is base else part(value, "_mgr")
    shape = (len(plain_index(manager.axes[0])),)
    return (name, shape, pandas_dtype(manager.blocks[0].values), None, None)


def read_pandas_index(name: str, base: Any, value: Any) -> Outline:
    return (name, (len(plain_index(value)),), None, None, None)


def read_polars_frame(name: str, base: Any, value: Any) -> Outline:
    frame = value if type(value) is base else base._from_pydf(part(value, "_df"))
    shape = frame.shape
    if shape[1] > MOST_COLUMNS:
        return (name, shape, None, None, None)
    return (name, shape, None, (frame.columns, polars_dtypes(frame)), None)


def polars_dtypes(frame: Any) -> list[str]:
    """As polars prints them. Its objects for them are slow, and an extension's is the user's."""
    return [short(each) for each in frame._df.dtype_strings()]


def read_polars_series(name: str, base: Any, value: Any) -> Outline:
    series = value if type(value) is base else base._from_pyseries(part(value, "_s"))
    return (name, series.shape, polars_dtypes(series.to_frame())[0], None, None)


def arrow_dtype(dtype: Any) -> str:
    """The text of an extension type, or of a type that may hold one, can come from the user."""
    arrow = sys.modules["pyarrow"]
    holders = (arrow.BaseExtensionType, arrow.DictionaryType)
    if issubclass(type(dtype), holders) or dtype.num_fields:
        return class_attribute(type(dtype), "__name__")
    return short(str(dtype))


def read_arrow_table(name: str, base: Any, value: Any) -> Outline:
    shape = (base.num_rows.__get__(value), base.num_columns.__get__(value))
    if shape[1] > MOST_COLUMNS:
        return (name, shape, None, None, None)
    schema = base.schema.__get__(value)
    # To hand over an extension type, Arrow may have the user's class make it anew.
    if b"ARROW:extension" in schema.remove_metadata().serialize().to_pybytes():
        return (name, shape, None, None, None)
    return (name, shape, None, (schema.names, [arrow_dtype(each) for each in schema.types]), None)


def read_arrow_array(name: str, base: Any, value: Any) -> Outline:
    return (name, (base.__len__(value),), arrow_dtype(base.type.__get__(value)), None, None)


def read_arrow_chunks(name: str, base: Any, value: Any) -> Outline:
    """Without the type, which it would have to make anew."""
    return (name, (base.__len__(value),), None, None, None)


def read_tensor(name: str, base: Any, value: Any) -> Outline:
    torch = sys.modules["torch"]
    if type(value) is not base and type(value) is not torch.nn.Parameter:
        raise TypeError("a class that may be asked for its shape")
    with torch._C.DisableTorchFunction():
        return (name, tuple(value.shape), str(value.dtype).rpartition(".")[2], None, None)


READERS: list[tuple[str, str, Callable[[str, Any, Any], Outline]]] = [
    ("numpy", "ndarray", read_ndarray),
    ("numpy", "number", read_numpy_scalar),
    ("numpy", "bool_", read_numpy_scalar),
    ("pandas", "DataFrame", read_pandas_frame),
    ("pandas", "Series", read_pandas_series),
    ("pandas", "Index", read_pandas_index),
    ("polars", "DataFrame", read_polars_frame),
    ("polars", "Series", read_polars_series),
    ("pyarrow", "Table", read_arrow_table),
    ("pyarrow", "RecordBatch", read_arrow_table),
    ("pyarrow", "Array", read_arrow_array),
    ("pyarrow", "ChunkedArray", read_arrow_chunks),
    ("torch", "Tensor", read_tensor),
]


def reader_for(kind: type, name: str) -> Reader | None:
    lineage = set(map(id, ancestors(kind)))
    for package, class_name, read in READERS:
        base = vars(sys.modules[package]).get(class_name) if sys.modules.get(package) else None
        if id(base) in lineage:
            return partial(read, name, base)
    return None
