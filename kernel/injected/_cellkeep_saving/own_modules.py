"""The state of modules that are neither standard nor installed.

Such a module is imported anew, and then given the values that it had. Each value has a route from
the module: a list of steps, each of which is an attribute's name or the number of a closure's cell.
"""

from __future__ import annotations

import abc
import functools
import hashlib
import importlib
import logging
import os
import sys
from contextlib import suppress
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any, Iterator, Tuple, Union

from . import rebuild
from .import_path import is_among_packages, is_standard

Route = Tuple[Union[str, int], ...]

NOT_THE_USERS = ("__main__", "sitecustomize", "usercustomize", "cellkeep_kernel", "cellkeep")
PLAIN = frozenset((str, bytes, int, float, bool, type(None)))
# How each kind of wrapper holds its functions.
WRAPPERS: dict[type, tuple[str, ...]] = {
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    type(functools.lru_cache(abs)): ("__wrapped__",),
}


def names_in(module: Any) -> dict[str, Any]:
    """Without waking a module that loads lazily."""
    is_module = issubclass(type(module), ModuleType)
    found: dict[str, Any] = object.__getattribute__(module, "__dict__") if is_module else {}
    return found


@functools.lru_cache(maxsize=None)
def has_distributions(folder: str) -> bool:
    """As `pip install --target` leaves them."""
    try:
        return any(name.endswith(".dist-info") for name in os.listdir(folder))
    except OSError:
        return False


def is_own(name: str, module: Any) -> bool:
    names = names_in(module)
    file = names.get("__file__")
    if type(file) is not str or not file.endswith(".py") or names.get("__name__") != name:
        return False
    if is_among_packages(file) or is_standard(file) or name.partition(".")[0] in NOT_THE_USERS:
        return False
    depth = name.count(".") + 1 + ("__path__" in names)
    return not has_distributions(file.rsplit("/", depth)[0])


def is_special(name: Any) -> bool:
    return type(name) is not str or name[:2] == name[-2:] == "__" or name == "_abc_impl"


def kernel_start() -> float:
    """Logging notes when it was imported, which is before any block. A fork keeps that."""
    record = logging.LogRecord("", 0, "", 0, "", (), None)
    return record.created - record.relativeCreated / 1000


def digest_of(file: str) -> str | None:
    try:
        with open(file, "rb") as source:
            return hashlib.sha256(source.read()).hexdigest()
    except OSError:
        return None


class OwnModule:
    """Finds a module's values, and the functions that its file has made."""

    def __init__(self, name: str, module: Any) -> None:
        self.name = name
        self.names = names_in(module)
        self.file: str = self.names["__file__"]
        self.functions: list[FunctionType] = []
        self.seen: set[int] = set()
        self.values = [
            found
            for key, value in list(self.names.items())
            if not is_special(key)
            for found in self.values_at((key,), value)
        ]

    def is_defined_at(self, route: Route, value: Any) -> bool:
        """Whether an import would put this very function or class there."""
        if type(value) in WRAPPERS:
            inner = getattr(value, WRAPPERS[type(value)][0])
            return inner is None or self.is_defined_at(route, inner)
        is_function = type(value) is FunctionType
        if is_function and value.__globals__.get("__name__") == "__main__":
            return False
        if not is_function and not issubclass(type(value), type):
            return False
        if not all(type(step) is str and not is_special(step) for step in route[:-1]):
            return is_function
        if type(route[-1]) is int or route[-1] in ("__wrapped__", "__func__"):
            return is_function or value.__module__ == self.name
        return bool(value.__module__ == self.name and value.__name__ in (route[-1], "<lambda>"))

    def values_at(self, route: Route, value: Any) -> Iterator[tuple[Route, Any]]:
        if issubclass(type(value), ModuleType):
            return
        if self.is_defined_at(route, value):
            yield from self.values_inside(route, value)
        else:
            yield route, value

    def values_inside(self, route: Route, definition: Any) -> Iterator[tuple[Route, Any]]:
        if id(definition) in self.seen:
            return
        self.seen.add(id(definition))
        if type(definition) in WRAPPERS:
            for name in WRAPPERS[type(definition)]:
                yield from self.values_inside((*route, name), getattr(definition, name))
        elif type(definition) is FunctionType:
            yield from self.values_of_function(route, definition)
        elif issubclass(type(definition), type):
            yield from self.values_of_class(route, definition)

    def values_of_function(self, route: Route, function: Any) -> Iterator[tuple[Route, Any]]:
        if function.__code__.co_filename == self.file:
            self.functions.append(function)
        if "__wrapped__" in vars(function):
            yield from self.values_inside((*route, "__wrapped__"), function.__wrapped__)
        file = function.__code__.co_filename
        if file.startswith("<") or is_among_packages(file) or is_standard(file):
            return
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                yield (*route, name), getattr(function, name)
        for name, value in vars(function).items():
            if not is_special(name):
                yield from self.values_at((*route, name), value)
        for number, cell in enumerate(function.__closure__ or ()):
            with suppress(ValueError):
                yield from self.values_at((*route, number), cell.cell_contents)

    def values_of_class(self, route: Route, kind: Any) -> Iterator[tuple[Route, Any]]:
        """What a library's metaclass, such as that of enums, has put in a class is left to it."""
        is_plain = type(kind) in (type, abc.ABCMeta) or type(kind).__module__ == self.name
        for name, value in list(vars(kind).items()):
            is_descriptor = hasattr(type(value), "__get__")
            if self.is_defined_at((*route, name), value):
                yield from self.values_inside((*route, name), value)
            elif is_from_a_block(value) or (
                is_plain and not is_descriptor and not is_special(name)
            ):
                yield (*route, name), value

    def was_edited(self) -> bool:
        """Whether the file no longer gives the functions that are in use."""
        try:
            if os.stat(self.file).st_ctime < kernel_start():
                return False
            with open(self.file, "rb") as source:
                whole = compile(source.read(), self.file, "exec", dont_inherit=True)
        except (OSError, SyntaxError, ValueError):
            return True
        codes = set(rebuild.codes_in(whole))
        return any(each.__code__ not in codes for each in self.functions)


def is_from_a_block(value: Any) -> bool:
    if type(value) in WRAPPERS:
        value = getattr(value, WRAPPERS[type(value)][0])
    return type(value) is FunctionType and value.__globals__.get("__name__") == "__main__"


def find() -> list[OwnModule]:
    modules = dict(sys.modules)
    found = [OwnModule(name, each) for name, each in modules.items() if is_own(name, each)]
    # After `from library import thing`, the thing is the library's, and a copy would not do.
    names = {route[0] for each in found for route, value in each.values if type(value) not in PLAIN}
    own = {id(each.names) for each in found}
    libraries = [names_in(each) for key, each in modules.items() if names and key != "__main__"]
    borrowed = {
        (name, id(library[name]))
        for library in libraries
        if id(library) not in own
        for name in library.keys() & names
        if type(library[name]) not in PLAIN
    }
    for each in found:
        each.values = [pair for pair in each.values if (pair[0][0], id(pair[1])) not in borrowed]
    return found


def describe(module: OwnModule) -> dict[str, Any]:
    return {
        "file": module.file,
        "digest": digest_of(module.file),
        "was_edited": module.was_edited(),
    }


def label_of(module: str, route: Route) -> str:
    return ".".join([module, *(step for step in route if isinstance(step, str))])


# ---- Resuming ----


def follow(holder: Any, step: str | int) -> Any:
    if isinstance(step, int):
        return holder.__closure__[step].cell_contents
    return vars(holder)[step] if isinstance(holder, type) else getattr(holder, step)


def has_moved_along(saved: Any, fresh: Any, old_file: str, new_file: str) -> bool:
    """Whether both are a path that the module works out from its own place."""
    if not all(
        isinstance(each, (str, PurePath)) and os.path.isabs(each) for each in (saved, fresh)
    ):
        return False
    return os.path.relpath(str(saved), old_file) == os.path.relpath(str(fresh), new_file)


class Restorer:
    def __init__(self, described: dict[str, dict[str, Any]]) -> None:
        self.described = described
        # By name: the module, or why it cannot be imported.
        self.imported: dict[str, Any] = {}
        self.digests: dict[str, str | None] = {}

    def module(self, name: str) -> Any:
        if name not in self.imported:
            try:
                self.imported[name] = importlib.import_module(name)
            except (Exception, SystemExit) as error:
                self.imported[name] = error
        return self.imported[name]

    def differs(self, name: str) -> bool:
        if name not in self.digests:
            self.digests[name] = digest_of(names_in(self.module(name)).get("__file__") or "")
        return bool(self.digests[name] != self.described[name]["digest"])

    def put_back(self, name: str, route: Route, value: Any) -> None:
        holder = module = self.module(name)
        saved, last = self.described[name], route[-1]
        is_of_code = any(is_special(step) for step in route)
        if is_of_code and (saved["was_edited"] or self.differs(name)):
            return  # It may not fit the new functions, and those are reported.
        for step in route[:-1]:
            holder = follow(holder, step)
        with suppress(AttributeError, KeyError, ValueError):
            if has_moved_along(value, follow(holder, last), saved["file"], module.__file__):
                return
        if isinstance(last, int):
            holder.__closure__[last].cell_contents = value
        else:
            rebuild.set_attributes(holder, {last: value})

    def changed(self) -> list[str]:
        """Those whose files are other ones now than at the save."""
        return [
            name
            for name, saved in self.described.items()
            if not saved["was_edited"]
            and not isinstance(self.module(name), BaseException)
            and self.differs(name)
        ]
