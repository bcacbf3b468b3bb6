"""The caller's functions, as code is to see them."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

Approve = Callable[[str, dict[str, Any]], bool | Awaitable[bool]]

LONGEST_SHOWN_DEFAULT = 80


@dataclass(frozen=True)
class Tool:
    """A function, with the signature or the docstring that code should see in place of its own."""

    function: Callable[..., Any]
    signature: str | None = None
    doc: str | None = None


Tools = Mapping[str, Callable[..., Any] | Tool]


class Source(str):
    """Text that `inspect` shows as it stands."""

    __repr__ = str.__str__


def as_expression(text: str) -> Source:
    try:
        return Source(ast.unparse(ast.parse(text, mode="eval")))
    except (SyntaxError, ValueError):
        return Source(repr(text))


def show_annotation(annotation: object) -> object:
    if annotation is inspect.Parameter.empty:
        return annotation
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return as_expression(re.sub(r"\b__main__\.|[\w.]+\.<locals>\.", "", text))


def show_default(default: object) -> object:
    """Only short, plain values: another's repr may be no Python, or tell more than it should."""
    if default is inspect.Parameter.empty:
        return default
    is_plain = default is None or type(default) in (bool, int, float, str, bytes)
    is_empty = type(default) in (list, tuple, dict) and not default
    if (is_plain or is_empty) and len(repr(default)) <= LONGEST_SHOWN_DEFAULT:
        return default
    return Source("...")


def signature_of(function: Callable[..., Any]) -> str | None:
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some that are written in C have none.
        return None
    # What a partial has fixed, such as a key, is not for code to see or to replace.
    fixed = function.keywords if isinstance(function, partial) else {}
    parameters = [
        each.replace(
            annotation=show_annotation(each.annotation), default=show_default(each.default)
        )
        for each in signature.parameters.values()
        if each.name not in fixed
    ]
    returns = show_annotation(signature.return_annotation)
    return str(inspect.Signature(parameters, return_annotation=returns))


def complete(name: str, given: Callable[..., Any] | Tool) -> Tool:
    tool = given if isinstance(given, Tool) else Tool(given)
    function = tool.function
    if not (isinstance(name, str) and callable(function)):
        raise TypeError(f"tools maps names to functions, not {name!r} to {type(function).__name__}")
    documented = function.func if isinstance(function, partial) else function
    doc = inspect.getdoc(documented) if tool.doc is None else tool.doc
    return Tool(function, tool.signature or signature_of(function), doc)


@dataclass(frozen=True)
class Toolbox:
    """An executor's tools, each with its signature and docstring. Forks and pools share one."""

    tools: Mapping[str, Tool]
    approve: Approve | None

    @classmethod
    def of(cls, tools: Tools | None, approve: Approve | None) -> Toolbox:
        if not isinstance(tools, Mapping | None):
            raise TypeError('tools must be a mapping, such as {"search": search}')
        if not (approve is None or callable(approve)):
            raise TypeError("approve must be a function of a tool's name and its arguments")
        return cls({name: complete(name, tool) for name, tool in (tools or {}).items()}, approve)
