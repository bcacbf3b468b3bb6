"""What the pickles in a saved file call. These names and arguments are part of its format."""

from __future__ import annotations

import ast
import collections
import dataclasses
import functools
import importlib
import linecache
import marshal
import os
import sys
import threading
import typing
from contextlib import contextmanager
from importlib.util import MAGIC_NUMBER
from types import (
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    new_class,
)
from typing import Any, Iterator

# What a file calls this module.
NAME_IN_FILE = "cellkeep_saved"
STANDARD_METACLASSES = ("builtins", "abc", "enum", "typing", "typing_extensions", "_ctypes")
# The version of Python that first had each of these options of a type variable.
SINCE: dict[str, tuple[int, ...]] = {"infer_variance": (3, 12), "default": (3, 13)}

# By its file's name, the text of each block that loaded code has come from.
sources: dict[str, str] = {}
# By the id of a class that is not filled yet: that class, and the attributes.
attributes_set_aside: dict[int, tuple[type, dict[str, Any]]] = {}


def module(name: str, submodules: list[str]) -> Any:
    """`import a.b` binds only `a`, so the modules that were loaded below it come too."""
    found = importlib.import_module(name)
    for each in submodules:
        try:
            importlib.import_module(each)
        except Exception:  # Another version of the package need not have it.
            continue
    return found


def attribute(module_name: str, name: str) -> Any:
    return getattr(importlib.import_module(module_name), name)


# ---- Functions ----


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@functools.lru_cache(maxsize=8)
def compiled(source: str, file: str, future_flags: int) -> CodeType:
    flags = future_flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    whole: CodeType = compile(source, file, "exec", flags, dont_inherit=True)
    return whole


def namesakes(origin: dict[str, Any]) -> list[CodeType]:
    """The functions of that name on that line. The block is compiled, and never run."""
    whole = compiled(origin["source"], origin["file"], origin["future_flags"])
    wanted = origin["name"], origin["line"]
    return [each for each in codes_in(whole) if (each.co_name, each.co_firstlineno) == wanted]


def code(magic: bytes, bytecode: bytes, origin: dict[str, Any]) -> Any:
    source, file = origin["source"], origin["file"]
    if source and file not in linecache.cache:  # For tracebacks, and for the next save.
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        sources[file] = source
    if magic == MAGIC_NUMBER:
        return marshal.loads(bytecode)
    if origin["rank"] is None:
        raise ValueError(f"{origin['name']} has no source to compile for this version of Python")
    return namesakes(origin)[origin["rank"]]


def cell() -> CellType:
    return CellType()


def function(body: CodeType, scope: dict[str, Any], cells: dict[str, CellType]) -> FunctionType:
    closure = tuple(cells[name] for name in body.co_freevars)
    return FunctionType(body, scope, None, None, closure)


def method(function: Any, owner: Any) -> MethodType:
    return MethodType(function, owner)


def set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    assign: Any = type.__setattr__ if isinstance(target, type) else setattr
    for name, value in attributes.items():
        assign(target, name, value)


def fill_function(target: FunctionType, state: dict[str, Any]) -> None:
    target.__globals__.update(state["globals"])
    set_attributes(target, state["attributes"])


def cached_function(wrapped: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(wrapped)


# ---- Classes ----


@contextmanager
def without_hooks(bases: tuple[type, ...]) -> Iterator[None]:
    """What a block's `__init_subclass__` did is in the file, and must not be done again."""
    hooks = {
        each: vars(each)["__init_subclass__"]
        for base in bases
        for each in base.__mro__
        if each.__module__ == "__main__" and "__init_subclass__" in vars(each)
    }
    for each in hooks:
        type.__delattr__(each, "__init_subclass__")
    try:
        yield
    finally:
        for each, hook in hooks.items():
            set_attributes(each, {"__init_subclass__": hook})


def plain_class(meta: Any, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
    """Likewise, only a library's metaclass has a say."""
    maker = next(each for each in meta.__mro__ if each.__module__ != "__main__")
    with without_hooks(bases):
        namespace = maker.__prepare__(name, bases)
        for key, value in body.items():
            namespace[key] = value
        made = maker.__new__(meta, name, bases, namespace)
        maker.__init__(made, name, bases, namespace)
    if maker.__module__ not in STANDARD_METACLASSES:
        set_aside(made, body)
    return made


def set_aside(made: type, body: dict[str, Any]) -> None:
    """What a metaclass has made of an empty body is wrong, and loading must not build on it."""
    derived = {
        name: value
        for name, value in vars(made).items()
        if name not in body
        and not isinstance(value, (GetSetDescriptorType, MemberDescriptorType))
        and name not in ("_abc_impl", "__abstractmethods__")
    }
    for name in list(derived):
        try:
            type.__delattr__(made, name)
        except (AttributeError, TypeError):
            del derived[name]
    attributes_set_aside[id(made)] = made, derived


def descriptor(base: Any, kind: type, *functions: Any) -> Any:
    made = base.__new__(kind, *functions)
    base.__init__(made, *functions)
    return made


def fill_descriptor(target: Any, state: dict[str, Any]) -> None:
    for name, value in state["slots"].items():
        object.__setattr__(target, name, value)
    getattr(target, "__dict__", {}).update(state["attributes"])


def named_tuple(name: str, fields: tuple[str, ...], defaults: tuple[Any, ...]) -> Any:
    return collections.namedtuple(name, fields, defaults=defaults, rename=True)


def typed_dict(module_name: str, name: str) -> Any:
    return new_class(name, (attribute(module_name, "TypedDict"),))


def add_dataclass_methods(target: type, recipe: dict[str, Any]) -> None:
    """They have no source, so this version of Python writes them anew for a twin."""
    markers = {"_FIELD_INITVAR": dataclasses.InitVar, "_FIELD_CLASSVAR": typing.ClassVar}
    fields = [
        (each["name"], markers.get(each["kind"], object), dataclasses.field(**each["options"]))
        for each in recipe["fields"]
    ]
    hook = {"__post_init__": None} if recipe["has_post_init"] else {}
    twin: Any = dataclasses.make_dataclass(
        target.__name__, fields, namespace=hook, **recipe["options"]
    )
    for each in recipe["fields"]:
        twin.__dataclass_fields__[each["name"]].type = each["type"]
    wanted = ("__dataclass_fields__", "__dataclass_params__", *recipe["methods"])
    made = {name: vars(twin)[name] for name in wanted if name in vars(twin)}
    for method in made.values():
        for held in getattr(method, "__closure__", None) or ():
            if held.cell_contents is twin:
                held.cell_contents = target
    set_attributes(target, made)


def fill_class(target: Any, state: dict[str, Any]) -> None:
    # Another version of the library may need some that the file does not have.
    _, derived = attributes_set_aside.pop(id(target), (None, {}))
    set_attributes(target, {**derived, **state["attributes"]})
    if "dataclass" in state:
        add_dataclass_methods(target, state["dataclass"])
    for name, attributes in state.get("members", {}).items():
        vars(target[name]).update(attributes)


def typing_object(kind: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    known = {
        name: each for name, each in options.items() if sys.version_info >= SINCE.get(name, ())
    }
    made = getattr(typing, kind)(*arguments, **known)
    if kind != "TypeAliasType":
        made.__module__ = "__main__"
    return made


def lazy_typing_object(kind: str, name: str, held: list[Any]) -> Any:
    """Its value or bound may lead back to it, so that is put in `held` afterwards."""
    if kind == "TypeVar" and sys.version_info < (3, 12):
        return typing_object(kind, (name,), {})
    scope: dict[str, Any] = {"__name__": "__main__", "__held__": held}
    if kind == "TypeVar":
        exec(f"def __generic__[{name}: __held__[0]](): pass", scope)
        return scope["__generic__"].__type_params__[0]
    exec(f"type {name} = __held__[0]", scope)
    return scope[name]


def fill_lazy_typing_object(target: Any, state: tuple[list[Any], Any]) -> None:
    held, value = state
    held.append(value)
    if sys.version_info < (3, 12):
        target.__bound__ = value


def forward_reference(text: str, options: dict[str, Any]) -> Any:
    return typing.ForwardRef(text, **options if sys.version_info >= (3, 14) else {})


# ---- Values that pickle refuses, or would change ----


def mapping_proxy(content: dict[Any, Any]) -> Any:
    return MappingProxyType(content)


def lock(kind: str) -> Any:
    return getattr(threading, kind)()


def closed_file(name: Any) -> Any:
    with open(os.devnull) as file:
        file.buffer.raw.name = name  # type: ignore[attr-defined]
    return file


def array_view(base: Any, shape: Any, dtype: Any, offset: int, strides: Any, writable: bool) -> Any:
    view = attribute("numpy", "ndarray")(shape, dtype, base, offset, strides)
    view.flags.writeable = writable and view.flags.writeable
    return view


def array_as(array: Any, dtype: Any) -> Any:
    return array.view(dtype)
