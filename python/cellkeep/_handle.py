"""One C executor and its operations. Waiting for them is left to the sync and async executors."""

import json
import operator
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from typing import Any, Generic, TypeVar

from ._errors import Error, InvalidError
from ._native import Owned, c_string, call, close_at_exit, exception_from, lib, sized_text
from ._results import EVENT_TYPES, Event, Result, read_event, take_result
from ._tool_calls import TOOL_CALL, TOOL_DROPPED, ToolServer

T = TypeVar("T")


class Query(IntEnum):
    KERNEL_INFO = 0
    COMPLETE = 1
    INSPECT = 2
    IS_COMPLETE = 3
    VARIABLES = 4
    CHECKPOINT = 5
    CHECKPOINTS = 6
    ROLLBACK = 7
    DROP_CHECKPOINT = 8


class Operation(Generic[T]):
    """A `begin_` call, and what comes of it. `read` makes the value from the DONE event."""

    value: T

    def __init__(self, read: Callable[[Owned], T], begin: Any, *arguments: object) -> None:
        self.read = read
        self.begin = begin
        self.arguments = arguments
        self.wants_events = False
        self.events: deque[Event] = deque()
        self.finished = False
        self.error: Exception | None = None

    def receive(self, event: Owned, kind: int) -> None:
        name = EVENT_TYPES.get(kind)
        try:
            if name == "done":
                if error := lib.cellkeep_event_error(event):
                    raise exception_from(error)
                self.value = self.read(event)
            elif name and self.wants_events:
                self.events.append(read_event(event, name))
        except Exception as error:  # For the operation's caller, who may not be the one pumping.
            self.error = error

    def outcome(self) -> T:
        if self.error:
            raise self.error
        return self.value


def plain(begin: Any) -> Operation[None]:
    return Operation(lambda done: None, begin)


def execute(block: Owned) -> Operation[Result]:
    return Operation(take_result, lib.cellkeep_executor_begin_execute, block)


def read_answer(done: Owned) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(sized_text(lib.cellkeep_event_text, done))
    answer.pop("status", None)  # Any but "ok" is an error instead.
    return answer


def query(kind: Query, label: str | None = None) -> Operation[dict[str, Any]]:
    return Operation(
        read_answer,
        lib.cellkeep_executor_begin_query,
        kind,
        c_string(label, "the label"),
        0,
    )


def natural(number: int, name: str) -> int:
    """ctypes would wrap one that is out of range around."""
    if not 0 <= operator.index(number) <= sys.maxsize:
        raise InvalidError(f"{name} cannot be {number}")
    return operator.index(number)


def fork(isolated: bool, seed: int | None, step: int | None = None) -> "Operation[Handle]":
    options = Owned(lib.cellkeep_fork_options_new(), lib.cellkeep_fork_options_free)
    lib.cellkeep_fork_options_set_isolated(options, isolated)
    if seed is not None:
        call(lib.cellkeep_fork_options_set_seed, options, natural(seed, "a seed"))
    if step is not None:
        lib.cellkeep_fork_options_set_step(options, natural(step, "a step"))
    return Operation(
        lambda done: Handle(lib.cellkeep_event_take_executor(done)),
        lib.cellkeep_executor_begin_fork_with,
        options,
    )


class Handle:
    """The lock is held only around calls into C, so that misuse from threads is a BusyError."""

    def __init__(self, pointer: int) -> None:
        self.native = Owned(pointer, lib.cellkeep_executor_free)
        self.fd: int = lib.cellkeep_executor_fd(self.native)
        self.lock = threading.RLock()
        # More than one only while a stop cuts another short.
        self.pending: deque[Operation[Any]] = deque()
        self.last_result: Result | None = None
        self.pid = os.getpid()
        self.tool_server = ToolServer(self.native)
        close_at_exit(self.stop_now)

    def begin(self, operation: Operation[Any]) -> None:
        if self.pid != os.getpid():
            if operation.begin is not lib.cellkeep_executor_begin_stop:
                raise Error("this executor belongs to the parent process: make a new one")
            # A child that leaves a `with` statement has nothing of its own to stop.
            operation.value, operation.finished = None, True
            return
        with self.lock:
            # First, so that Ctrl-C cannot leave an operation running that nobody knows of.
            self.pending.append(operation)
            try:
                call(operation.begin, self.native, *operation.arguments)
            except Exception:
                self.pending.pop()
                raise
            self.tool_server.note_caller()

    def pump(self) -> None:
        with self.lock:
            lib.cellkeep_executor_dispatch(self.native)
            while self.pending and (event := lib.cellkeep_executor_next_event(self.native)):
                if self.deliver(self.pending[0], event):
                    self.pending.popleft()

    def deliver(self, operation: Operation[Any], pointer: int) -> bool:
        kind = lib.cellkeep_event_get_type(pointer)
        event = Owned(pointer, lib.cellkeep_event_free)
        operation.receive(event, kind)
        if kind == TOOL_CALL:
            self.tool_server.take(event)
        elif kind == TOOL_DROPPED:
            self.tool_server.drop(lib.cellkeep_event_call_id(event))
        elif EVENT_TYPES.get(kind) == "done":
            self.tool_server.drop_all()  # A wait in C has kept those events to itself.
            if isinstance(value := getattr(operation, "value", None), Result):
                self.last_result = value
            operation.finished = True
        return operation.finished

    def cancel(self) -> None:
        lib.cellkeep_executor_cancel(self.native)

    def abandon(self, operation: Operation[Any]) -> None:
        """End an operation that is still under way. The wait is in C, out of Ctrl-C's reach."""
        with self.lock:
            if len(self.pending) > 1:
                self.pump()  # What a stop has cut short has ended already.
            if operation not in self.pending:
                return
            self.cancel()
            self.pending.remove(operation)
            if operation.read is take_result and not operation.finished:
                self.last_result = None  # Better than an older one, should Ctrl-C lose this one.
            done: list[int | None] = []
            try:
                # No bytecode runs between the return and the store, so no signal handler does.
                done.extend(map(lib.cellkeep_executor_wait, [self.native]))
            finally:
                for event in filter(None, done):
                    self.deliver(operation, event)

    def stop_now(self) -> None:
        with self.lock:
            lib.cellkeep_executor_stop(self.native)
