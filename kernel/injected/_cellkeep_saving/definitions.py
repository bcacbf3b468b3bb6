"""Functions and classes that cannot be imported, taken apart for rebuild.py to put together."""

from __future__ import annotations
import __future__

import dataclasses
import enum
import importlib
import linecache
import marshal
import sys
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from types import CellType, CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any, Tuple

from . import rebuild

Reduced = Tuple[Any, ...]

FUNCTION_ATTRIBUTES = (
    "__name__",
    "__qualname__",
    "__module__",
    "__doc__",
    "__defaults__",
    "__kwdefaults__",
    "__dict__",
)
# A class needs these as it is made.
CLASS_BODY = ("__module__", "__doc__", "__slots__", "__orig_bases__")
# Each version of Python makes its own.
CLASS_MACHINERY = (
    "__slots__",
    "__slotnames__",
    "_abc_impl",
    "__annotate__",
    "__annotate_func__",
    "__annotations_cache__",
    "__classdictcell__",
    "__dataclass_fields__",
    "__dataclass_params__",
)
KEYS = ("__required_keys__", "__optional_keys__", "__readonly_keys__", "__mutable_keys__")
TYPED_DICT_NAMES = (
    "__module__",
    "__qualname__",
    "__doc__",
    "__annotations__",
    "__total__",
    "__type_params__",
    "__parameters__",
)
FIELD_OPTIONS = ("default", "default_factory", "init", "repr", "hash", "compare", "kw_only")
# The built-in descriptors that can have subclasses, and what each is made from.
DESCRIPTORS: dict[type, tuple[str, ...]] = {
    property: ("fget", "fset", "fdel"),
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
}
DATACLASS_OPTIONS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")


def with_state(make: Any, arguments: tuple[Any, ...], fill: Any, state: Any) -> Reduced:
    """The object exists before its state is loaded, so that the state may refer to it."""
    return make, arguments, state, None, None, fill


def is_importable(definition: Any) -> bool:
    module = getattr(definition, "__module__", None)
    found: Any = sys.modules.get(module) if module and module != "__main__" else None
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is definition


def annotations_of(definition: Any) -> dict[str, Any]:
    """Since Python 3.14 they are worked out on demand. One that cannot be yet stays as text."""
    try:
        found = definition.__annotations__
    except (NameError, AttributeError):
        found = None
        with suppress(Exception):
            library = importlib.import_module("annotationlib")
            found = library.get_annotations(definition, format=library.Format.FORWARDREF)
    return {"__annotations__": found} if found else {}


def type_parameters_of(definition: Any) -> dict[str, Any]:
    found = getattr(definition, "__type_params__", ())
    return {"__type_params__": found} if found else {}


def fingerprint(code: CodeType) -> tuple[Any, ...]:
    """What tells apart two lambdas on one line."""
    return tuple(
        (
            each.co_code,
            each.co_names,
            each.co_varnames,
            each.co_freevars,
            [repr(value) for value in each.co_consts if not isinstance(value, CodeType)],
        )
        for each in rebuild.codes_in(code)
    )


class Definitions:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.sources: dict[str, str] = {}
        # For each dict of globals that is no module's, the one that will take its place.
        self.scopes: dict[int, dict[str, Any]] = {}

    def source_of(self, file: str) -> str:
        """Of a block; linecache has no time of modification for those."""
        if file not in self.sources:
            cached: Any = linecache.cache.get(file, ())
            is_block = len(cached) == 4 and cached[1] is None and file != "<string>"
            self.sources[file] = "".join(cached[2]) if is_block else ""
        return self.sources[file]

    def reduce_code(self, code: CodeType) -> Reduced:
        origin: dict[str, Any] = {
            "file": code.co_filename,
            "source": self.source_of(code.co_filename),
            "name": code.co_name,
            "line": code.co_firstlineno,
            "future_flags": code.co_flags & __future__.annotations.compiler_flag,
            "rank": None,
        }
        with suppress(SyntaxError, ValueError):
            found = [fingerprint(each) for each in rebuild.namesakes(origin)]
            origin["rank"] = 0 if len(found) == 1 else found.index(fingerprint(code))
        return rebuild.code, (MAGIC_NUMBER, marshal.dumps(code), origin)

    def reduce_function(self, function: FunctionType) -> Reduced:
        scope, used = function.__globals__, {}
        module = sys.modules.get(scope.get("__name__", ""))
        if scope is self.namespace:
            home: Any = scope
        elif getattr(module, "__dict__", None) is scope:
            home = Imported(scope["__name__"], "__dict__")
        else:
            home = self.scopes.setdefault(id(scope), {})
            names = {name for each in rebuild.codes_in(function.__code__) for name in each.co_names}
            used = {name: scope[name] for name in sorted(names & scope.keys())}
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        attributes = {name: getattr(function, name) for name in FUNCTION_ATTRIBUTES}
        attributes.update(annotations_of(function), **type_parameters_of(function))
        state = {"globals": used, "attributes": attributes}
        arguments = function.__code__, home, cells
        return with_state(rebuild.function, arguments, rebuild.fill_function, state)

    def reduce_method(self, method: Any) -> Any:
        """pickle would look it up by name, in a class that may not be filled yet."""
        if type(method.__func__) is FunctionType and self.is_from_a_block(method):
            return rebuild.method, (method.__func__, method.__self__)
        return NotImplemented

    def is_from_a_block(self, value: Any) -> bool:
        """Or no function at all, and so not one that a library has written for a class."""
        function = getattr(value, "__func__", value)
        while isinstance(function, FunctionType):
            if (
                function.__globals__ is self.namespace
                and function.__code__.co_filename != "<string>"
            ):
                return True
            if "__wrapped__" not in vars(function):
                return False
            function = vars(function)["__wrapped__"]
        return True

    def reduce_class(self, kind: Any) -> Reduced:
        own = vars(kind)
        attributes = {
            name: value
            for name, value in own.items()
            if name not in CLASS_MACHINERY
            and not isinstance(value, (GetSetDescriptorType, MemberDescriptorType))
        }
        attributes.update(
            annotations_of(kind), __qualname__=kind.__qualname__, __doc__=kind.__doc__
        )
        state: dict[str, Any] = {"attributes": attributes}
        body = {name: attributes.get(name, own[name]) for name in CLASS_BODY if name in own}
        make: Any = rebuild.plain_class
        arguments: tuple[Any, ...] = (type(kind), kind.__name__, kind.__bases__, body)
        left_out: list[str] = []
        if isinstance(kind, enum.EnumMeta):
            body.update(enum_values(kind))
            members: dict[str, Any] = dict(kind.__members__)
            state["members"] = {name: extras(each) for name, each in members.items()}
            left_out = [name for name in own if self.is_enum_machinery(name, own[name])]
            left_out += kind.__members__
        elif tuple in kind.__bases__ and "_field_defaults" in own:
            defaults = tuple(kind._field_defaults.values())
            make, arguments = rebuild.named_tuple, (kind.__name__, kind._fields, defaults)
            left_out = [
                *kind._fields,
                *(name for name in own if not self.is_from_a_block(own[name])),
            ]
        elif type(kind).__name__ == "_TypedDictMeta":
            make, arguments = rebuild.typed_dict, (type(kind).__module__, kind.__name__)
            attributes.update({name: getattr(kind, name) for name in KEYS if hasattr(kind, name)})
            left_out = [name for name in attributes if name not in (*KEYS, *TYPED_DICT_NAMES)]
        elif "__dataclass_fields__" in own:
            left_out = [
                name
                for name in own
                if name[:2] == "__"
                and not self.is_from_a_block(own[name])
                and not is_another_librarys(own[name])
            ]
            state["dataclass"] = dataclass_recipe(kind, left_out)
            # Those that only classes with slots get are plain functions of the module.
            left_out = [name for name in left_out if name not in ("__getstate__", "__setstate__")]
        for name in left_out:
            attributes.pop(name, None)
        return with_state(make, arguments, rebuild.fill_class, state)

    def is_enum_machinery(self, name: str, value: Any) -> bool:
        if name in ("__module__", "__doc__", "_missing_") or not name[0] == name[-1] == "_":
            return False
        is_method = isinstance(value, FunctionType) and self.is_from_a_block(value)
        return not is_method or name in ("__new_member__", "_new_member_")


class Imported:
    """Is pickled as a module's attribute."""

    def __init__(self, module: str, name: str) -> None:
        self.path = module, name

    def __reduce__(self) -> Reduced:
        return rebuild.attribute, self.path


def reduce_cell(cell: CellType) -> Reduced:
    try:
        state = {"cell_contents": cell.cell_contents}
    except ValueError:
        state = {}
    return with_state(rebuild.cell, (), rebuild.set_attributes, state)


def reduce_descriptor(descriptor: Any) -> Any:
    """Of a subclass of a built-in one, whose functions pickle would not see."""
    kind: Any = type(descriptor)
    if kind.__reduce__ is not object.__reduce__ or kind.__reduce_ex__ is not object.__reduce_ex__:
        return NotImplemented
    base = next(each for each in DESCRIPTORS if issubclass(kind, each))
    slots = {}
    for each in kind.__mro__[: kind.__mro__.index(base)]:
        for name, member in vars(each).items():
            if isinstance(member, MemberDescriptorType):
                with suppress(AttributeError):
                    slots[name] = member.__get__(descriptor)
    functions = [vars(base)[name].__get__(descriptor) for name in DESCRIPTORS[base]]
    state = {"slots": slots, "attributes": dict(getattr(descriptor, "__dict__", {}))}
    return with_state(rebuild.descriptor, (base, kind, *functions), rebuild.fill_descriptor, state)


def enum_values(kind: Any) -> dict[str, Any]:
    mixed_in = kind._member_type_
    members = kind.__members__
    if mixed_in is not object and any(
        mixed_in.__ne__(each, each._value_) for each in members.values()
    ):
        raise TypeError(f"the members of {kind.__name__} differ from their values")
    return {name: each._value_ for name, each in members.items()}


def extras(member: Any) -> dict[str, Any]:
    """What the enum's own `__init__` gave it."""
    return {name: value for name, value in vars(member).items() if not name[0] == name[-1] == "_"}


def is_another_librarys(method: Any) -> bool:
    """Such as one that a further decorator has given to a dataclass, which its twin would lack."""
    function = getattr(method, "__func__", method)
    has_file = not function.__code__.co_filename.startswith("<")
    return has_file and function.__globals__.get("__name__") not in ("dataclasses", "reprlib")


def dataclass_recipe(kind: Any, methods: list[str]) -> dict[str, Any]:
    fields = []
    for field in kind.__dataclass_fields__.values():
        options = {name: getattr(field, name, dataclasses.MISSING) for name in FIELD_OPTIONS}
        given = {name: each for name, each in options.items() if each is not dataclasses.MISSING}
        if not given.get("kw_only"):  # Python 3.9 has no such option.
            given.pop("kw_only", None)
        fields.append(
            {
                "name": field.name,
                "type": field.type,
                "kind": field._field_type.name,
                "options": {**given, "metadata": dict(field.metadata)},
            }
        )
    return {
        "fields": fields,
        "options": {name: getattr(kind.__dataclass_params__, name) for name in DATACLASS_OPTIONS},
        "has_post_init": hasattr(kind, "__post_init__"),
        "methods": methods,
    }
