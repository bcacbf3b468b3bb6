"""One pickle for each variable, all with one memo, so that what is shared is written once."""

from __future__ import annotations

import functools
import gc
import io
import pickle
import sys
import threading
from collections import Counter
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, Callable

from . import rebuild
from .definitions import (
    DESCRIPTORS,
    Definitions,
    Reduced,
    is_importable,
    reduce_cell,
    reduce_descriptor,
    with_state,
)

SMALLEST_BUFFER = 1 << 16  # A smaller one goes inside its pickle.
MOST_ITEMS_SEARCHED = 10_000
HEAP_TYPE, IMMUTABLE = 1 << 9, 1 << 8  # Among the flags of a class.
# Objects of which a process has one. The session that resumes uses its own.
SINGLETONS = {
    "os": ("environ",),
    "sys": ("stdin", "stdout", "stderr"),
    "random": ("_inst",),
    "numpy.random.mtrand": ("_rand",),
    "dataclasses": ("MISSING",),
}
LOCK, REENTRANT_LOCK = type(threading.Lock()), type(threading.RLock())
CACHED_FUNCTION = type(functools.lru_cache(abs))
FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.FileIO)
DICT_VIEWS = {type(getattr({}, name)()): name for name in ("keys", "values", "items")}
DESCRIPTOR_TYPES = tuple(DESCRIPTORS)
TYPING_OPTIONS = ("bound", "covariant", "contravariant", "infer_variance")


def reduce_module(module: ModuleType) -> Reduced:
    name = module.__name__
    if name not in sys.modules:
        raise TypeError(f"the module {name} was not imported by its name")
    below = [each for each in sys.modules if each.startswith(name + ".")]
    return rebuild.module, (name, [each for each in below if "._" not in each[len(name) :]])


def reduce_lock(lock: Any) -> Reduced:
    if not repr(lock).startswith("<unlocked"):
        raise TypeError("it has a lock that is held")
    return rebuild.lock, ("Lock" if type(lock) is LOCK else "RLock",)


def reduce_cached_function(cached: Any) -> Any:
    if is_importable(cached):
        return NotImplemented
    parameters = getattr(cached, "cache_parameters", lambda: {"maxsize": cached.cache_info()[2]})
    return rebuild.cached_function, (cached.__wrapped__, parameters())


def reduce_file(file: Any) -> Reduced:
    if not file.closed:
        raise TypeError("it has an open file")
    return rebuild.closed_file, (getattr(file, "name", None),)


def reduce_dict_view(view: Any) -> Reduced:
    """Blocks often end with one, which puts it in `Out`."""
    (content,) = gc.get_referents(view)
    return getattr(dict, DICT_VIEWS[type(view)]), (content,)


def reduce_lazily(value: Any, content: Any) -> Reduced:
    held: list[Any] = []
    arguments = type(value).__name__, value.__name__, held
    return with_state(
        rebuild.lazy_typing_object, arguments, rebuild.fill_lazy_typing_object, (held, content)
    )


def reduce_forward_reference(reference: Any) -> Reduced:
    """It holds code, and since Python 3.14 the scopes in which to run it."""
    options = {"module": getattr(reference, "__forward_module__", None)}
    return rebuild.forward_reference, (reference.__forward_arg__, options)


def reduce_typing_object(value: Any) -> Any:
    kind, name = type(value).__name__, getattr(value, "__name__", None)
    if kind == "NewType":
        return rebuild.typing_object, (kind, (name, value.__supertype__), {})
    if kind == "TypeAliasType" and not value.__type_params__ and str(name).isidentifier():
        return reduce_lazily(value, value.__value__)
    if kind == "TypeAliasType":
        options = {"type_params": value.__type_params__}
        return rebuild.typing_object, (kind, (name, value.__value__), options)
    if kind in ("TypeVar", "ParamSpec", "TypeVarTuple"):
        options = {each: getattr(value, f"__{each}__", None) for each in TYPING_OPTIONS}
        given = {each: option for each, option in options.items() if option}
        if getattr(value, "has_default", bool)():
            given["default"] = value.__default__
        if kind == "TypeVar" and given.keys() == {"bound", "infer_variance"}:
            return reduce_lazily(value, value.__bound__)
        return rebuild.typing_object, (kind, (name, *getattr(value, "__constraints__", ())), given)
    return NotImplemented


REDUCERS: dict[type, Callable[[Any], Any]] = {
    CellType: reduce_cell,
    MappingProxyType: lambda proxy: (rebuild.mapping_proxy, (dict(proxy),)),
    classmethod: lambda method: (classmethod, (method.__func__,)),
    staticmethod: lambda method: (staticmethod, (method.__func__,)),
    property: lambda each: (property, (each.fget, each.fset, each.fdel, each.__doc__)),
    functools.cached_property: lambda each: with_state(
        type(each), (each.func,), rebuild.set_attributes, {"attrname": each.attrname}
    ),
    CACHED_FUNCTION: reduce_cached_function,
    LOCK: reduce_lock,
    REENTRANT_LOCK: reduce_lock,
    **dict.fromkeys(DICT_VIEWS, reduce_dict_view),
    **dict.fromkeys(FILES, reduce_file),
}


class Arrays:
    """NumPy would save views and mapped files as copies, and needlessly copy arrays of dates."""

    def __init__(self, values: list[Any]) -> None:
        self.kind: Any = getattr(sys.modules.get("numpy"), "ndarray", ())
        # Only those in plain sight. Frames share memory too, and rely on knowing that they do.
        found = list(values)
        for value in values:
            if type(value) in (list, tuple, dict) and len(value) <= MOST_ITEMS_SEARCHED:
                found += value.values() if type(value) is dict else value
        arrays = {id(each): each for each in found if type(each) is self.kind}
        users = Counter(id(self.owner_of(each)) for each in arrays.values())
        self.sharing = {key for key, each in arrays.items() if users[id(self.owner_of(each))] > 1}

    def owner_of(self, array: Any) -> Any:
        while isinstance(array.base, self.kind):
            array = array.base
        return array

    def reduce(self, array: Any) -> Any:
        owner = self.owner_of(array)
        if getattr(owner, "_mmap", None) is not None:
            raise TypeError("it is mapped from a file")
        if type(array) is not self.kind or array.dtype.hasobject:
            return NotImplemented
        if id(array) in self.sharing and owner is not array and owner.flags.forc:
            offset = array.ctypes.data - owner.ctypes.data
            view = array.shape, array.dtype, offset, array.strides, array.flags.writeable
            return rebuild.array_view, (owner, *view)
        if array.dtype.kind in "mM":
            return rebuild.array_as, (array.view("i8"), array.dtype)
        return NotImplemented


class Pickler(pickle.Pickler):
    def __init__(
        self,
        namespace: dict[str, Any],
        arrays: Arrays,
        reduced_outside: Callable[[Any], Any],
        imported: dict[int, tuple[str, str]],
    ) -> None:
        self.pieces: list[list[Any]] = []
        super().__init__(self, 5, buffer_callback=self.take_buffer)
        # The namespace is the first thing remembered, so that a reference to it is never a copy.
        self.memo = {id(namespace): (0, namespace)}
        self.definitions = Definitions(namespace)
        self.arrays = arrays
        self.reduced_outside = reduced_outside
        self.singletons = {
            id(getattr(sys.modules[module], name, self)): (module, name)
            for module in SINGLETONS.keys() & sys.modules.keys()
            for name in SINGLETONS[module]
        }
        self.singletons.update(imported)

    def pieces_of(self, label: str, value: Any) -> list[list[Any]]:
        """The label marks where this value's part of the memo begins."""
        self.pieces = [[]]
        self.dump((label, value))
        return self.pieces

    def write(self, data: Any) -> None:
        self.pieces[0].append(data.raw() if isinstance(data, pickle.PickleBuffer) else data)

    def take_buffer(self, buffer: pickle.PickleBuffer) -> bool:
        data = buffer.raw()
        if len(data) >= SMALLEST_BUFFER:
            self.pieces.append([data])
        return len(data) < SMALLEST_BUFFER

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if id(value) in self.singletons:
            return rebuild.attribute, self.singletons[id(value)]
        if kind is FunctionType:
            # A block's wrapper may have both the name and the place of a module's function.
            if value.__globals__ is not self.definitions.namespace and is_importable(value):
                return NotImplemented
            return self.definitions.reduce_function(value)
        if issubclass(kind, type):
            is_written_in_python = value.__flags__ & HEAP_TYPE and not value.__flags__ & IMMUTABLE
            if is_importable(value) or not is_written_in_python:
                return NotImplemented
            return self.definitions.reduce_class(value)
        if kind is MethodType:
            return self.definitions.reduce_method(value)
        if kind is CodeType:
            return self.definitions.reduce_code(value)
        if issubclass(kind, ModuleType):
            return reduce_module(value)
        if issubclass(kind, self.arrays.kind):
            return self.arrays.reduce(value)
        if kind.__name__ == "ForwardRef" and kind.__module__ in ("typing", "annotationlib"):
            return reduce_forward_reference(value)
        if kind not in DESCRIPTORS and issubclass(kind, DESCRIPTOR_TYPES):
            return reduce_descriptor(value)
        if kind.__module__ == "typing" and not is_in_its_module(value):
            return reduce_typing_object(value)
        return REDUCERS.get(kind, self.reduced_outside)(value)


def is_in_its_module(value: Any) -> bool:
    module = sys.modules.get(value.__module__) if value.__module__ != "__main__" else None
    return getattr(module, getattr(value, "__name__", ""), None) is value
