"""JSON's own values, and which kind takes each of the others."""

from __future__ import annotations

import json
import math
import re
import sys
from importlib import import_module
from typing import Any

from .parts import CannotCross, Fields, Reader, Writer, padding_after
from .stand_ins import NO_STAND_IN, stand_in_for

TAG = "$cellkeep"
# Python can be set to refuse decimal integers of over 640 digits.
LARGEST_PLAIN_INTEGER = 1 << 2000

# Each tag's module and name. The module has write_NAME and read_NAME, and is imported on first use.
KINDS = {
    "int": ("standard", "int"),
    "float": ("standard", "float"),
    "complex": ("standard", "complex"),
    "bytes": ("standard", "bytes"),
    "bytearray": ("standard", "bytearray"),
    "tuple": ("standard", "tuple"),
    "set": ("standard", "set"),
    "frozenset": ("standard", "frozenset"),
    "dict": ("standard", "dict"),
    "range": ("standard", "range"),
    "pickle": ("pickles", "pickle"),
    "decimal.Decimal": ("standard", "decimal"),
    "uuid.UUID": ("standard", "uuid"),
    "fractions.Fraction": ("standard", "fraction"),
    "pathlib.Path": ("standard", "path"),
    "pathlib.PurePosixPath": ("standard", "posix_path"),
    "pathlib.PureWindowsPath": ("standard", "windows_path"),
    "collections.deque": ("standard", "deque"),
    "types.SimpleNamespace": ("standard", "namespace"),
    "datetime.datetime": ("times", "datetime"),
    "datetime.date": ("times", "date"),
    "datetime.time": ("times", "time"),
    "datetime.timedelta": ("times", "timedelta"),
    "numpy.ndarray": ("numpy_arrays", "array"),
    "numpy.generic": ("numpy_arrays", "scalar"),
    "numpy.dtype": ("numpy_arrays", "dtype"),
    "PIL.Image": ("images", "image"),
    "pyarrow.Table": ("arrow_streams", "table"),
    "polars.DataFrame": ("polars_frames", "frame"),
    "polars.Series": ("polars_frames", "series"),
    "polars.DataType": ("polars_frames", "dtype"),
    "pandas.DataFrame": ("pandas_frames", "frame"),
    "pandas.Series": ("pandas_frames", "series"),
    "pandas.ExtensionArray": ("pandas_frames", "array"),
    "pandas.ExtensionDtype": ("pandas_frames", "dtype"),
    "pandas.Index": ("pandas_frames", "index"),
    "pandas.RangeIndex": ("pandas_frames", "range_index"),
    "pandas.MultiIndex": ("pandas_frames", "multi_index"),
    "pandas.Timestamp": ("pandas_scalars", "timestamp"),
    "pandas.Timedelta": ("pandas_scalars", "timedelta"),
    "pandas.Period": ("pandas_scalars", "period"),
    "pandas.Interval": ("pandas_scalars", "interval"),
    "pandas.BaseOffset": ("pandas_scalars", "offset"),
    "pandas.NaTType": ("pandas_scalars", "not_a_time"),
    "pandas.NAType": ("pandas_scalars", "not_available"),
}
# Any other subclass crosses as its base. This one would then tell a lie.
NOT_AS_ITS_BASE = "numpy.MaskedArray"
# On the way in these are pickled, which keeps a subclass and a value that holds itself.
RATHER_PICKLED = ("fractions.", "pathlib.", "collections.", "types.")
ALWAYS_PLAIN = {str, bool, type(None)}


def type_name(cls: type) -> str:
    """Without the inner modules, which differ between versions of a library."""
    package = str(cls.__module__).partition(".")[0]
    return cls.__name__ if package in ("builtins", "__main__") else f"{package}.{cls.__name__}"


def function_for(tag: str, verb: str) -> Any:
    module, name = KINDS[tag]
    return getattr(import_module(f".{module}", __package__), f"{verb}_{name}")


def explain(name: str, error: BaseException) -> CannotCross:
    reason = f"{type(error).__name__}: {error}"[:500]
    if isinstance(error, ImportError) and error.name:
        reason = f"it needs {error.name}, which {sys.executable} cannot import"
    return CannotCross(f"a value of type {name} cannot cross: {reason}")


def tagged(tag: str, value: Any, writer: Writer) -> Fields:
    try:
        return {TAG: tag, **function_for(tag, "write")(value, writer)}
    except (CannotCross, RecursionError, MemoryError):
        raise
    except Exception as error:
        raise explain(type_name(type(value)), error) from error


def list_to_json(items: list[Any], writer: Writer) -> list[Any]:
    types = set(map(type, items))
    if (
        types <= ALWAYS_PLAIN
        or (types == {float} and math.isfinite(sum(items)))
        or (types == {int} and max(map(abs, items)) < LARGEST_PLAIN_INTEGER)
    ):
        return items
    written: list[Any] = []
    try:
        for item in items:
            written.append(to_json(item, writer))
    except CannotCross as error:
        error.where = f"[{len(written)}]{error.where}"
        raise
    return written


def dict_to_json(members: dict[Any, Any], writer: Writer) -> Fields:
    if TAG in members or not all(isinstance(key, str) for key in members):
        return tagged("dict", members, writer)
    written = {}
    try:
        for key, member in members.items():
            written[key] = to_json(member, writer)
    except CannotCross as error:
        error.where = f"[{key!r:.80}]{error.where}"
        raise
    return written


def other_to_json(value: Any, writer: Writer) -> Any:
    for cls in type(value).__mro__:
        if cls in (str, list, dict) or (cls in (int, float) and cls is not type(value)):
            return to_json(str.__str__(value) if cls is str else cls(value), writer)
        name = type_name(cls)
        if name == NOT_AS_ITS_BASE or (
            writer.pickles and name in KINDS and name.startswith(RATHER_PICKLED)
        ):
            break
        if name in KINDS and name != "pickle":
            return tagged(name, value, writer)
    if not writer.pickles:
        stand_in = stand_in_for(value, writer.keeps_attributes)
        if stand_in is not NO_STAND_IN:
            return to_json(stand_in, writer)
    raise CannotCross(
        f"a value of type {type_name(type(value))} cannot cross: "
        "turn it into JSON values, bytes, an array or a table"
    )


def to_json(value: Any, writer: Writer) -> Any:
    cls = type(value)
    if (
        cls in ALWAYS_PLAIN
        or (cls is int and abs(value) < LARGEST_PLAIN_INTEGER)
        or (cls is float and math.isfinite(value))
    ):
        return value
    if cls is list:
        return list_to_json(value, writer)
    if cls is dict:
        return dict_to_json(value, writer)
    try:
        return other_to_json(value, writer)
    except CannotCross:
        if not writer.pickles:
            raise
        return tagged("pickle", value, writer)


def encode(value: Any, pickles: bool = False) -> list[memoryview]:
    """The value's bytes, in pieces that may be its own memory. `pickles` is for the way in."""
    return encode_with(Writer(to_json, pickles), value)


def encode_with(writer: Writer, value: Any) -> list[memoryview]:
    try:
        tree = to_json(value, writer)
        text = json.dumps(tree, ensure_ascii=False, check_circular=False, separators=(",", ":"))
    except RecursionError:
        raise CannotCross(
            f"a value of type {type_name(type(value))} cannot cross: "
            "it holds itself, or is nested too deeply"
        ) from None
    head = text.encode(errors="backslashreplace")  # Which for a lone surrogate is JSON's escape.
    if not writer.pieces:
        return [memoryview(head)]
    return [memoryview(head), memoryview(bytes(1 + padding_after(len(head) + 1))), *writer.pieces]


def from_json(fields: Fields, reader: Reader) -> Any:
    if TAG not in fields:
        return fields
    tag = fields[TAG]
    if not isinstance(tag, str) or tag not in KINDS:
        raise CannotCross(f"a value of type {tag!r:.80} cannot cross: this version has no such tag")
    try:
        return function_for(tag, "read")(fields, reader)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in polars is no Exception.
        if isinstance(error, ImportError) and tag == "numpy.generic" and "value" in fields:
            return fields["value"]
        raise explain(f"{fields.get('type', tag)!s:.80}", error) from error


def decode(data: Any, pickles: bool = False) -> Any:
    """Arrays and tables go on using `data`. With `pickles`, its sender is trusted to run code."""
    view = memoryview(data).cast("B")
    found = re.search(b"\0", view)
    end = found.start() if found else len(view)
    reader = Reader(view[end + 1 + padding_after(end + 1) :], len(view), trusted=pickles)
    try:
        text = str(view[:end], "utf-8-sig")
        return json.loads(text, object_hook=lambda fields: from_json(fields, reader))
    except (ValueError, RecursionError) as error:
        raise CannotCross(f"the value is not valid JSON: {error}") from None
