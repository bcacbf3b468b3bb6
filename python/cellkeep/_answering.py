"""A kernel for frameworks whose code ends a task by calling a function with the answer."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from . import _answer_in_kernel
from ._adapters import naming_other_places, with_defaults
from ._errors import BusyError
from ._results import Result
from ._sync import Executor
from ._tools import Tools

TAKE_ANSWER = f"globals().pop({_answer_in_kernel.ANSWER!r}, None)"

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

# Those that are waiting for the current call. A tool runs in a copy of its caller's context.
waiting: ContextVar[tuple["AnsweringKernel", ...]] = ContextVar("waiting", default=())


def definition_of(function: str) -> str:
    """Code that defines the function, and no other name."""
    source = Path(_answer_in_kernel.__file__).read_text() + f"define({function!r}, shell)"
    return f"\nexec({source!r}, {{'shell': get_ipython()}})\n"


class AnsweringKernel:
    def __init__(self, function: str, options: Mapping[str, Any]) -> None:
        preload = (options.get("preload") or "") + definition_of(function)
        self.executor = Executor(**{**with_defaults(options), "preload": preload})
        self._own_tools = dict(options.get("tools") or {})
        self._turn = threading.Lock()

    @contextmanager
    def turn(self) -> Iterator[Executor]:
        """The started executor, once other threads are done with it."""
        if self in waiting.get():
            raise BusyError("this executor is waiting for a tool: give each agent its own")
        token = waiting.set((*waiting.get(), self))
        try:
            with self._turn:
                with naming_other_places():
                    self.executor.start()
                yield self.executor
        finally:
            waiting.reset(token)

    def offer(self, tools: Tools) -> None:
        """A framework's tools, beside those of the option `tools`."""
        self.executor.set_tools({**self._own_tools, **tools})

    def answer_of(self, result: Result) -> Arguments | None:
        """What the block that just ran gave the function. InvalidError if that cannot cross."""
        match self.executor.get(TAKE_ANSWER) if result.ok else None:
            case (tuple() as args, dict() as kwargs):
                return args, kwargs
        return None
