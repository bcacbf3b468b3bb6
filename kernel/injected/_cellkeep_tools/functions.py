"""From a tool's definition to a function. A signature is parsed, and never evaluated."""

from __future__ import annotations

import ast
import dis
import sys
from inspect import Parameter, Signature
from types import FrameType
from typing import Any, Callable

from .calls import Call, call_awaiting, call_blocking

UNNAMED = "*"
ANY_ARGUMENTS = "(*args, **kwargs)"


class Source(str):
    """An annotation or a default, which is shown as it was written."""

    __repr__ = str.__str__


def parse_signature(text: str) -> Signature:
    source = f"def tool{text}: pass"
    function: Any = ast.parse(source).body[0]
    given = function.args

    def shown(node: ast.AST | None) -> Any:
        return Source(ast.get_source_segment(source, node)) if node else Parameter.empty

    def parameter(node: ast.arg, kind: Any, default: Any = None) -> Parameter:
        is_plain = isinstance(default, ast.Constant) and default.value is not ...
        value = default.value if is_plain else shown(default)
        return Parameter(node.arg, kind, default=value, annotation=shown(node.annotation))

    positional: list[tuple[ast.arg, Any]] = []
    positional += [(node, Parameter.POSITIONAL_ONLY) for node in given.posonlyargs]
    positional += [(node, Parameter.POSITIONAL_OR_KEYWORD) for node in given.args]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    parameters = [parameter(*each, default) for each, default in zip(positional, defaults)]
    if given.vararg:
        parameters.append(parameter(given.vararg, Parameter.VAR_POSITIONAL))
    for node, default in zip(given.kwonlyargs, given.kw_defaults):
        parameters.append(parameter(node, Parameter.KEYWORD_ONLY, default))
    if given.kwarg:
        parameters.append(parameter(given.kwarg, Parameter.VAR_KEYWORD))
    return Signature(parameters, return_annotation=shown(function.returns))


def by_name(signature: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Arguments that cannot be passed by name go in a list."""
    signature.bind(*args, **kwargs)
    if UNNAMED in kwargs:
        raise TypeError(f"got an unexpected keyword argument '{UNNAMED}'")
    parameters = list(signature.parameters.values())[: len(args)]
    if any(each.kind is Parameter.VAR_POSITIONAL for each in parameters):
        unnamed = len(args)
    else:
        unnamed = sum(each.kind is Parameter.POSITIONAL_ONLY for each in parameters)
    arguments = {UNNAMED: list(args[:unnamed])} if unnamed else {}
    arguments.update(zip([each.name for each in parameters[unnamed:]], args[unnamed:]))
    return {**arguments, **kwargs}


def awaits_result(frame: FrameType) -> bool:
    """Whether the call that a frame is making stands right after `await`. Zeros are caches."""
    code = frame.f_code.co_code
    following = (code[at] for at in range(frame.f_lasti + 2, len(code), 2) if code[at])
    return next(following, None) == dis.opmap["GET_AWAITABLE"]


def make_function(name: str, signature: str, doc: str) -> Callable[..., Any]:
    fault = None
    try:
        parsed = parse_signature(signature)
    except (SyntaxError, ValueError):
        fault = f"{name}() was given a signature that is not Python's: {signature}"
        parsed = parse_signature(ANY_ARGUMENTS)

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        if fault:
            raise TypeError(fault)
        try:
            arguments = by_name(parsed, args, kwargs)
        except TypeError as error:
            raise TypeError(f"{name}{parsed}: {error}") from None
        return Call(name, arguments)

    async def aio(*args: Any, **kwargs: Any) -> Any:
        return await call_awaiting(prepare(args, kwargs))

    def tool(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe().f_back
        if caller and awaits_result(caller):
            return aio(*args, **kwargs)
        return call_blocking(prepare(args, kwargs))

    # With these names, a pickle for a pool's worker finds the function again.
    for function, qualified in ((tool, name), (aio, f"{name}.aio")):
        function.__module__, function.__qualname__ = "__main__", qualified
        function.__name__, function.__doc__ = name.rpartition(".")[2], doc or None
        function.__annotations__ = {}
        vars(function)["__signature__"] = parsed
    vars(tool)["aio"] = aio
    return tool
