"""An executor's connection to where its code runs. It begins operations, and never waits for one
unless it is told to: the sync and async executors each do that in their own way."""

from abc import ABC, abstractmethod
from asyncio import AbstractEventLoop
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from os import getpid
from queue import Empty, SimpleQueue
from threading import Lock, RLock
from typing import Any

from ._blocks import Block
from ._errors import Error
from ._operations import Operation
from ._results import Result
from ._tool_calls import Answerer, ToolServer
from ._tools import Toolbox

# The longest `wait`, since another thread's `stop` may take the news that it is waiting for.
RECHECK_SECONDS = 0.25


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


class Bell:
    """Wakes a caller from another thread. It has no lock that Ctrl-C could leave held."""

    def __init__(self) -> None:
        self.rings: SimpleQueue[None] = SimpleQueue()
        self.wake_loop: Callable[[], object] | None = None

    def ring(self) -> None:
        self.rings.put(None)
        if wake_loop := self.wake_loop:
            with suppress(RuntimeError):  # The loop has been closed.
                wake_loop()

    def clear(self) -> None:
        with suppress(Empty):
            while not self.rings.empty():
                self.rings.get_nowait()


class ThreadedHandle(Handle):
    """One whose news comes on another thread, which rings its bell. `pump` clears that first."""

    def __init__(self, answerer: Answerer, toolbox: Toolbox) -> None:
        super().__init__(answerer, toolbox)
        self.lock = RLock()
        self.bell = Bell()

    def wait(self, seconds: float) -> None:
        with suppress(Empty):
            self.bell.rings.get(timeout=seconds)

    def watch(self, loop: AbstractEventLoop, pump: Callable[[], None]) -> None:
        self.bell.wake_loop = partial(loop.call_soon_threadsafe, pump)
        self.bell.wake_loop()

    def unwatch(self, loop: AbstractEventLoop) -> None:
        self.bell.wake_loop = None
