"""An executor's connection to where its code runs. It begins operations, and never waits for one
unless it is told to: the sync and async executors each do that in their own way."""

from abc import ABC, abstractmethod
from asyncio import AbstractEventLoop
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from os import getpid
from threading import Lock
from typing import Any

from ._blocks import Block
from ._errors import Error
from ._operations import Operation
from ._results import Result
from ._tool_calls import Answerer, ToolServer
from ._tools import Toolbox


class Handle(ABC):
    def __init__(self, answerer: Answerer, toolbox: Toolbox) -> None:
        # More than one only while a stop cuts another short.
        self.pending: deque[Operation[Any]] = deque()
        self.last_result: Result | None = None
        self.pid = getpid()
        self.tool_server = ToolServer(answerer, toolbox)
        self.forking = Lock()

    def turn_to_fork(self) -> AbstractContextManager[object]:
        """In a child of `os.fork`, the lock's holder may be missing."""
        return self.forking if self.pid == getpid() else nullcontext()

    def begin(self, operation: Operation[Any]) -> None:
        if self.pid == getpid():
            self.submit(operation)
        elif operation.name == "stop":
            # A child that leaves a `with` statement has nothing of its own to stop.
            operation.value, operation.finished = None, True
        else:
            raise Error("this executor belongs to the parent process: make a new one")

    def finish(self, operation: Operation[Any]) -> None:
        self.tool_server.drop_all()
        if isinstance(value := getattr(operation, "value", None), Result):
            self.last_result = value
        operation.finished = True

    @abstractmethod
    def submit(self, operation: Operation[Any]) -> None:
        """Makes it pending, or raises. Only a stop may join another."""

    @abstractmethod
    def pump(self) -> None:
        """Gives the pending operations what has come for them."""

    @abstractmethod
    def wait(self, seconds: float) -> None:
        """Until there may be something to pump."""

    @abstractmethod
    def watch(self, loop: AbstractEventLoop, pump: Callable[[], None]) -> None:
        """Has the loop call `pump` whenever there may be something to pump."""

    @abstractmethod
    def unwatch(self, loop: AbstractEventLoop) -> None: ...

    @abstractmethod
    def cancel(self) -> None: ...

    @abstractmethod
    def abandon(self, operation: Operation[Any]) -> None:
        """Cancels an operation that is still under way, and waits for its end."""

    @abstractmethod
    def check_block(self, block: Block) -> None:
        """Raises what running it would."""

    @abstractmethod
    def send_input(self, line: str | None) -> None: ...

    @abstractmethod
    def set_tools(self, toolbox: Toolbox) -> None: ...

    @abstractmethod
    def can_run(self, language: str | None) -> bool: ...

    @abstractmethod
    def describe(self) -> dict[str, Any]: ...
