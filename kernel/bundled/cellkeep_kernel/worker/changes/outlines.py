"""What can be told of a value at a fixed cost, and without a method that the user wrote."""

from __future__ import annotations

from collections import deque
from types import FunctionType, ModuleType
from typing import Any, Callable

from ...shared.change_entries import Outline
from ..variables import class_attribute

Reader = Callable[[Any], Outline]

CONTAINERS = (list, tuple, dict, set, frozenset, deque, bytearray, str, bytes)
LIBRARIES = ("numpy", "pandas", "polars", "pyarrow", "torch")
LARGEST_INTEGER = 10**30
LONGEST_TEXT = 100
ARRAY_COST = 4
FRAME_COST = 12

ancestors = vars(type)["__mro__"].__get__


def package_of(kind: type) -> str:
    return class_attribute(kind, "__module__").partition(".")[0]


def name_only(name: str) -> Reader:
    outline = (name, None, None, None, None)
    return lambda value: outline


def sized(name: str, base: Any) -> Reader:
    length = base.__len__
    return lambda value: (name, length(value), None, None, None)


def constant(name: str) -> Reader:
    return lambda value: (name, None, None, None, (value,))


def text(name: str) -> Reader:
    return lambda value: (
        name,
        len(value),
        None,
        None,
        (value,) if len(value) <= LONGEST_TEXT else None,
    )


def read_integer(value: int) -> Outline:
    is_small = -LARGEST_INTEGER < value < LARGEST_INTEGER
    return ("int", None, None, None, (value,) if is_small else None)


# By a class's address, since a metaclass can define hashing. It has only classes that are never
# freed.
readers: dict[int, Reader] = {
    **{id(kind): sized(kind.__name__, kind) for kind in CONTAINERS},
    **{id(kind): text(kind.__name__) for kind in (str, bytes)},
    **{id(kind): constant(kind.__name__) for kind in (bool, float, complex, type(None))},
    **{id(kind): name_only(kind.__name__) for kind in (type, FunctionType, ModuleType)},
    id(int): read_integer,
}
library_classes: list[type] = []  # Those in `readers`, to keep their addresses theirs.


def find_reader(kind: type) -> Reader:
    name = class_attribute(kind, "__name__")
    for base in ancestors(kind):
        if package_of(base) in LIBRARIES:
            from .tables import reader_for

            reader = reader_for(kind, name)
            if reader and base is kind:
                library_classes.append(kind)
                readers[id(kind)] = reader
            if reader:
                return reader
            break
    for container in CONTAINERS:
        if issubclass(kind, container):
            return sized(name, container)
    return name_only(name)


def outline_of(value: object) -> Outline:
    kind = type(value)
    try:
        return (readers.get(id(kind)) or find_reader(kind))(value)
    except Exception:  # Such as a frame that is half made, or another version's.
        return (class_attribute(kind, "__name__"), None, None, None, None)


def cost_of(outline: Outline) -> int:
    """Roughly, with a list's as 1."""
    _, size, dtype, columns, value = outline
    if columns is not None:
        return FRAME_COST + len(columns[0])
    if dtype is not None or type(size) is tuple:
        return ARRAY_COST
    return 1 if size is not None or value is not None else 2
