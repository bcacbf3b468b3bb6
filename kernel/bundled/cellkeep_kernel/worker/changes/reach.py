"""Which variables a block can get at, judged before it runs.

Looking at them all would cost too much. To touch a value writes its reference count, and after a
checkpoint that copies its page.
"""

from __future__ import annotations

import gc
import types
from collections import deque
from functools import partial
from itertools import islice
from typing import Any, Iterable, Iterator

from ..variables import class_attribute
from .outlines import LIBRARIES, package_of

MOST_FOLLOWED = 64  # Values that a block does not name.
MOST_ITEMS = 24  # Of one container.
BETWEEN_WORDS = str.maketrans(dict.fromkeys("!\"#$%&'()*+,-./:;<=>?@[\\]^`{|}~", " "))
# With these, code can get at a variable that it does not spell out.
OPEN_DOORS = frozenset(("exec", "globals", "locals", "vars", "get_ipython", "__main__"))
ATOMS = frozenset(map(id, (int, float, bool, complex, str, bytes, type(None), types.ModuleType)))
HOLDERS = (
    *(types.CellType, types.MethodType, types.BuiltinMethodType, types.GeneratorType),
    *(types.SimpleNamespace, partial, property, staticmethod, classmethod),
)
HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8

flags_of = vars(type)["__flags__"].__get__


class Aliases:
    """The names that each value had when they were last seen. It can be out of date."""

    def __init__(self) -> None:
        self.addresses: dict[str, int] = {}
        self.names: dict[int, dict[str, None]] = {}

    def note(self, name: str, value: object) -> None:
        address = None if id(type(value)) in ATOMS else id(value)
        earlier = self.addresses.get(name)
        if address == earlier:
            return
        if earlier is not None:
            del self.addresses[name], self.names[earlier][name]
            if not self.names[earlier]:
                del self.names[earlier]
        if address is not None:
            self.addresses[name] = address
            self.names.setdefault(address, {})[name] = None


def words_of(code: str) -> list[str]:
    if not code.isascii():
        from unicodedata import normalize

        code = normalize("NFKC", code)  # As Python does to a name.
    return code.translate(BETWEEN_WORDS).split()


def has_magic_or_star_import(code: str) -> bool:
    return "import *" in code or (
        "%" in code and any(line.lstrip().startswith("%") for line in code.splitlines())
    )


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is types.CodeType:
            yield from names_in(constant)


def parts_of(value: Any) -> Iterable[object]:
    """Some of the values that it holds, found with no method of its own."""
    kind = type(value)
    if kind is types.FunctionType:
        return (*(value.__closure__ or ()), *(value.__defaults__ or ()))
    if issubclass(kind, dict):
        return islice(dict.values(value), MOST_ITEMS)
    for sequence in (list, tuple, deque):
        if issubclass(kind, sequence):
            return islice(sequence.__iter__(value), MOST_ITEMS)
    if issubclass(kind, type):
        is_followed = class_attribute(value, "__module__") == "__main__"
    elif flags_of(kind) & (HEAP_TYPE | IMMUTABLE_TYPE) == HEAP_TYPE:  # From a class statement.
        is_followed = package_of(kind) not in LIBRARIES and not issubclass(kind, (set, frozenset))
    else:
        is_followed = issubclass(kind, HOLDERS)
    return gc.get_referents(value)[:MOST_ITEMS] if is_followed else ()


def within_reach(code: str, namespace: dict[Any, Any], aliases: Aliases) -> tuple[list[str], bool]:
    """The variables that the code names, or that those hold or call; and whether it may get at any.

    The nearest come first.
    """
    words = words_of(code)
    may_reach_any = not OPEN_DOORS.isdisjoint(words) or has_magic_or_star_import(code)
    names = {word: None for word in words if word in namespace}
    values = [namespace.get(name) for name in names]
    most, seen = len(values) + MOST_FOLLOWED, set()
    for value in values:  # It grows.
        if id(type(value)) in ATOMS or id(value) in seen:
            continue
        seen.add(id(value))
        names.update(dict.fromkeys(islice(aliases.names.get(id(value), ()), MOST_ITEMS)))
        found: Iterable[object] = ()
        if value is namespace:
            may_reach_any = True
        elif len(values) < most:
            found = [each for each in parts_of(value) if id(type(each)) not in ATOMS]
        if type(value) is types.FunctionType and value.__globals__ is namespace:
            used = dict.fromkeys(names_in(value.__code__))
            may_reach_any |= not OPEN_DOORS.isdisjoint(used)
            new = [name for name in used if name in namespace and name not in names]
            names.update(dict.fromkeys(new))
            found = [*map(namespace.get, new), *found]
        values += islice(found, most - len(values))
    return list(names), may_reach_any
