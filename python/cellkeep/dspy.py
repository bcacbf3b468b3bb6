"""An interpreter for DSPy: `dspy.RLM(signature, interpreter_factory=CellkeepExecutor)`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from enum import Enum
from functools import partial, wraps
from inspect import Parameter, Signature, iscoroutinefunction
from typing import TYPE_CHECKING, Any

from ._adapters import Keywords, needs_extra, report
from ._answering import AnsweringKernel, Arguments
from ._errors import Error, InvalidError
from ._results import Result
from ._sync import Executor

with needs_extra("dspy"):
    from dspy.primitives.code_interpreter import (
        CodeExecutionError,
        CodeInterpreterError,
        FinalOutput,
    )
    from pydantic import BaseModel
    from pydantic_core import to_jsonable_python

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["CellkeepExecutor"]


def as_data(value: Any) -> Any:
    """The caller's own classes go as JSON, as in DSPy's interpreters. The kernel lacks them."""
    if isinstance(value, dict):
        return {key: as_data(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    if isinstance(value, BaseModel | Enum) or is_dataclass(value):
        return to_jsonable_python(value)
    return value


def giving_data(tool: Callable[..., Any]) -> Callable[..., Any]:
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return as_data(await tool(*args, **kwargs))

    def call(*args: Any, **kwargs: Any) -> Any:
        return as_data(tool(*args, **kwargs))

    return wraps(tool)(call_async if iscoroutinefunction(tool) else call)


def by_field(answer: Arguments, fields: list[dict[str, Any]] | None) -> dict[str, Any]:
    names = [field["name"] for field in fields] if fields else ["output"]
    signature = Signature([Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names])
    args, kwargs = answer
    try:
        return dict(signature.bind(*args, **kwargs).arguments)
    except TypeError as error:
        raise CodeExecutionError(f"SUBMIT{signature}: {error}") from None


class CellkeepExecutor:
    """A `CodeInterpreter` that runs code in a kernel, and its tools here."""

    # DSPy puts this in the model's prompt.
    execution_instructions = (
        "Code runs in a live Python kernel, and can import what is installed there. Variables "
        "last from step to step, also when a step fails. Tools and SUBMIT are global functions."
    )

    def __init__(self, **options: Unpack[Keywords]) -> None:
        self._kernel = AnsweringKernel("SUBMIT", options)
        self._ended = False
        # DSPy changes these two between blocks.
        self.tools: dict[str, Callable[..., Any]] = {}
        self.output_fields: list[dict[str, Any]] | None = None

    @classmethod
    def factory(cls, **options: Unpack[Keywords]) -> Callable[[], Self]:
        """An `interpreter_factory` whose interpreters have these options."""
        cls(**options)  # A bad option is refused now, and not in the first run.
        make = partial(cls, **options)
        vars(make)["execution_instructions"] = cls.execution_instructions
        return make

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()

    @contextmanager
    def _turn(self) -> Iterator[Executor]:
        if self._ended:
            raise CodeInterpreterError("the interpreter has been shut down")
        try:
            with self._kernel.turn() as executor:
                yield executor
        except Error as error:
            raise CodeInterpreterError(str(error)) from error

    def start(self) -> None:
        with self._turn():
            pass

    def shutdown(self) -> None:
        self._ended = True
        self._kernel.executor.stop()

    def execute(self, code: str, variables: dict[str, Any] | None = None) -> Any:
        """Gives a `FinalOutput` if the code called SUBMIT, and else its output, if any."""
        with self._turn() as executor:
            self._kernel.offer({name: giving_data(tool) for name, tool in self.tools.items()})
            for name, value in (variables or {}).items():
                executor.set(name, as_data(value))
            result = executor.run(code)
            self._check(result)
            try:
                answer = self._kernel.answer_of(result)
            except InvalidError as error:
                raise CodeExecutionError(f"SUBMIT failed: {error}") from None
        if answer:
            return FinalOutput(by_field(answer, self.output_fields))
        return result.output.removesuffix("\n") or None

    def _check(self, result: Result) -> None:
        if result.state == "lost":
            # DSPy's own set-up went with the variables, and it asks that the session then end.
            self.shutdown()
            raise CodeInterpreterError(report(result))
        if result.error and result.error.name in ("SyntaxError", "IndentationError", "TabError"):
            raise SyntaxError(report(result))
        if not result.ok:
            raise CodeExecutionError(report(result))
