"""A bounded listing of the user's variables. It runs no method of a class that the user wrote."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

VARIABLE_LIMIT = 200
COLUMN_LIMIT = 50
KEY_LIMIT = 8
TEXT_CHARACTERS = 80
LARGEST_SHOWN_BITS = 256
SIZED = (str, bytes, bytearray, list, tuple, dict, set, frozenset)
PLAIN = (str, bytes, bool, int, float, complex, type(None))
ARRAY_PACKAGES = ("numpy", "pandas", "polars", "pyarrow", "scipy", "torch")
VALUE_PACKAGES = ("datetime", "decimal", "pathlib", "uuid")


def short(text: str) -> str:
    return text if len(text) <= TEXT_CHARACTERS else text[: TEXT_CHARACTERS - 3] + "..."


def class_attribute(kind: type, name: str) -> str:
    """Read past any metaclass."""
    value = vars(type)[name].__get__(kind)
    return value if type(value) is str else ""


def column_name(label: object) -> str:
    package = class_attribute(type(label), "__module__").partition(".")[0]
    if type(label) is tuple:
        return short(", ".join(map(column_name, label)))
    if any(type(label) is each for each in PLAIN) or package in (*ARRAY_PACKAGES, *VALUE_PACKAGES):
        return short(str(label))
    return f"<{class_attribute(type(label), '__name__')}>"


def key_text(key: object) -> str:
    """As it would be typed, so that 1 and '1' differ."""
    if type(key) is str or type(key) is bytes:
        return short(repr(key[:TEXT_CHARACTERS]))
    if type(key) is tuple:
        return short(f"({', '.join(map(key_text, key[:KEY_LIMIT]))})")
    return column_name(key)


def describe_array(value: Any, package: str, name: str, entry: dict[str, Any]) -> None:
    if package == "pyarrow" and name.endswith("Array"):
        entry.update(length=len(value), dtype=short(str(value.type)), size_bytes=value.nbytes)
        return
    if not hasattr(type(value), "shape") and package != "scipy":
        return
    entry["shape"] = [int(size) for size in value.shape]
    if name in ("DataFrame", "Table", "RecordBatch"):
        if package == "pyarrow":
            columns = zip(value.schema.names, value.schema.types)
        else:
            columns = zip(value.columns, value.dtypes)
        entry["columns"] = [
            {"name": column_name(label), "dtype": short(str(dtype))}
            for label, dtype in islice(columns, COLUMN_LIMIT)
        ]
        if value.shape[1] > COLUMN_LIMIT:
            entry["columns_omitted"] = value.shape[1] - COLUMN_LIMIT
    else:
        entry["dtype"] = short(str(value.dtype))
    if package == "numpy" and not value.shape and value.dtype.kind != "O":
        entry["value"] = short(str(value))
    if package == "polars":
        entry["size_bytes"] = int(value.estimated_size())
    elif package == "pandas" and name == "DataFrame":
        # The arrays themselves: memory_usage() builds a Series for every column.
        blocks = sum(block.values.nbytes for block in value._mgr.blocks)
        entry["size_bytes"] = int(blocks + value.index.nbytes)
    else:
        entry["size_bytes"] = int((value.data if package == "scipy" else value).nbytes)


def describe(value: Any, entry: dict[str, Any]) -> None:
    kind = type(value)
    name = class_attribute(kind, "__name__")
    package = class_attribute(kind, "__module__").partition(".")[0]
    entry["type"] = short(name)
    base: Any = next((each for each in SIZED if issubclass(kind, each)), None)
    if package in ARRAY_PACKAGES and base is None:
        describe_array(value, package, name, entry)
    elif base:
        entry.update(length=base.__len__(value), size_bytes=base.__sizeof__(value))
        if base in (str, bytes):
            entry["value"] = short(repr(base.__getitem__(value, slice(TEXT_CHARACTERS))))
        elif base is dict:
            entry["keys"] = [key_text(key) for key in islice(dict.keys(value), KEY_LIMIT)]
    elif kind is int and value.bit_length() > LARGEST_SHOWN_BITS:
        entry.update(value=f"<{value.bit_length()} bits>", size_bytes=value.__sizeof__())
    elif value is None or any(kind is each for each in (bool, int, float, complex, range)):
        entry.update(value=short(repr(value)), size_bytes=value.__sizeof__())
    elif package in VALUE_PACKAGES:
        entry["value"] = short(str(value))
    elif kind is ModuleType or kind is FunctionType:
        entry["value"] = short(value.__name__)


def list_variables(namespace: dict[Any, Any], hidden: dict[str, Any]) -> dict[str, Any]:
    visible = [
        (name, value)
        for name, value in list(namespace.items())
        if type(name) is str
        and not name.startswith("_")
        and not (name in hidden and hidden[name] is value)
    ]
    entries = []
    for name, value in visible[:VARIABLE_LIMIT]:
        entries.append({"name": short(name)})
        with suppress(Exception):  # Whatever was learnt before then still stands.
            describe(value, entries[-1])
    return {"variables": entries, "omitted": len(visible) - len(entries)}
