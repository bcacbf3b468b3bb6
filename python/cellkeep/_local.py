"""The handle of an executor that the C library runs in this process."""

from __future__ import annotations

import ctypes
import json
import select
import threading
import weakref
from asyncio import AbstractEventLoop
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ._blocks import Block, native_block
from ._errors import BusyError
from ._handle import Handle
from ._local_calls import CALLS
from ._local_export import LocalExport
from ._native import (
    Owned,
    c_string,
    call,
    close_at_exit,
    exception_from,
    items,
    lib,
    sized_text,
    take_json,
    take_text,
)
from ._operations import Operation
from ._options import native_options
from ._pool_source import Source
from ._record import Record
from ._results import EVENT_TYPES, Event, EventType
from ._secrets import remember_secrets
from ._tool_calls import TOOL_CALL, TOOL_DROPPED
from ._tools import Tool, Toolbox


def native_definition(name: str, tool: Tool) -> tuple[bytes | None, ...]:
    return (
        c_string(name, "a tool's name"),
        c_string(tool.signature, f"the signature of {name}"),
        c_string(tool.doc, f"the docstring of {name}"),
    )


def add_tools(options: Owned, toolbox: Toolbox) -> None:
    for name, tool in toolbox.tools.items():
        call(lib.cellkeep_options_set_tool, options, *native_definition(name, tool))
    lib.cellkeep_options_hold_server_calls(options, toolbox.approve is not None)


def executor_options(options: Mapping[str, Any], toolbox: Toolbox) -> Owned:
    native = native_options(options)
    remember_secrets(native)
    add_tools(native, toolbox)
    return native


def lent_bytes(getter: Callable[..., int], event: Owned) -> Any:
    """They are not copied, and keep the event alive."""
    size = ctypes.c_size_t()
    start = getter(event, ctypes.byref(size))
    if not size.value:
        return b""
    data: Any = (ctypes.c_char * size.value).from_address(start)
    data.owner = event
    return data


def read_event(native: Owned, kind: EventType) -> Event:
    data = lib.cellkeep_event_json(native)
    return Event(
        kind,
        sized_text(lib.cellkeep_event_text, native),
        json.loads(data) if data else None,
        [Path(path.decode()) for path in items(lib.cellkeep_event_file, native)],
    )


class LocalAnswerer:
    def __init__(self, executor: Owned) -> None:
        self.executor = executor

    def answer(self, call_id: int, value: bytes) -> None:
        call(lib.cellkeep_executor_answer_call, self.executor, call_id, value, len(value))

    def fail(self, call_id: int, exception: bytes, message: bytes) -> None:
        call(lib.cellkeep_executor_fail_call, self.executor, call_id, exception, message)

    def refuse(self, call_id: int, reason: bytes) -> None:
        call(lib.cellkeep_executor_refuse_call, self.executor, call_id, reason)

    def pass_on(self, call_id: int) -> None:
        call(lib.cellkeep_executor_pass_call, self.executor, call_id)


class Loan(NamedTuple):
    """While an executor is a pool's template, only the pool's thread may touch it."""

    pool: weakref.ref[Source]
    description: dict[str, Any]


class LocalHandle(Handle):
    """The lock is held only around calls into C, so that misuse from threads is a BusyError."""

    def __init__(self, pointer: int, toolbox: Toolbox, record: Record) -> None:
        self.native = Owned(pointer, lib.cellkeep_executor_free)
        self.record = record
        super().__init__(LocalAnswerer(self.native), toolbox)
        self.fd: int = lib.cellkeep_executor_fd(self.native)
        self.lock = threading.RLock()
        self.loan: Loan | None = None
        close_at_exit(self.stop_now)

    @classmethod
    def new(cls, options: Mapping[str, Any], toolbox: Toolbox) -> LocalHandle:
        pointer = call(lib.cellkeep_executor_new, executor_options(options, toolbox))
        return cls(pointer, toolbox, Record(options.get("preload")))

    def lend(self, pool: Source, description: dict[str, Any]) -> None:
        self.loan = Loan(weakref.ref(pool), description)

    def take_back(self) -> None:
        if (loan := self.loan) and (pool := loan.pool()):
            pool.close()

    @contextmanager
    def unlent(self) -> Iterator[None]:
        """Takes the lock."""
        with self.lock:
            if self.loan:
                raise BusyError("the executor is a pool's template; close the pool first")
            yield

    def submit(self, operation: Operation[Any]) -> None:
        if operation.name == "stop":
            self.take_back()
        if operation.name == "report":
            self.export(operation)
            return
        more = {"record": self.record.text()} if operation.name == "save" else {}
        operation.kept = CALLS[operation.name](**operation.arguments, **more)
        self.begin_call(operation, *operation.kept)

    def export(self, operation: Operation[Any]) -> None:
        with self.lock:
            export = LocalExport(self.record, self.describe(), **operation.arguments)
        if operation.arguments["clean"]:
            operation.kept = export
            self.begin_call(operation, *export.cleaning())
        else:
            export.write()
            operation.value, operation.finished = operation.read(export.plain_answer()), True

    def begin_call(self, operation: Operation[Any], begin: Any, *arguments: Any) -> None:
        with self.unlent():
            # First, so that Ctrl-C cannot leave an operation running that nobody knows of.
            self.pending.append(operation)
            try:
                call(begin, self.native, *arguments)
            except Exception:
                self.pending.pop()
                raise
            self.tool_server.note_caller()

    def pump(self) -> None:
        with self.lock:
            if self.loan:
                return
            lib.cellkeep_executor_dispatch(self.native)
            while self.pending and (event := lib.cellkeep_executor_next_event(self.native)):
                if self.deliver(self.pending[0], event):
                    self.pending.popleft()

    def answer_in(self, operation: Operation[Any], done: Owned) -> Any:
        if error := lib.cellkeep_event_error(done):
            raise exception_from(error)
        if fork := lib.cellkeep_event_take_executor(done):
            record = self.record.fork(operation.arguments["step"], operation.arguments["seed"])
            return LocalHandle(fork, self.tool_server.toolbox, record)
        if operation.name == "report":
            operation.kept.write()
        if pointer := lib.cellkeep_event_take_result(done):
            result = Owned(pointer, lib.cellkeep_result_free)
            return take_text(lib.cellkeep_result_to_json(result)).encode()
        return lent_bytes(lib.cellkeep_event_text, done)

    def deliver(self, operation: Operation[Any], pointer: int) -> bool:
        kind = lib.cellkeep_event_get_type(pointer)
        event = Owned(pointer, lib.cellkeep_event_free)
        name = EVENT_TYPES.get(kind)
        try:
            if name == "done":
                answer = self.answer_in(operation, event)
                self.record.follow(operation, answer)
                operation.value = operation.read(answer)
            elif name and operation.wants_events:
                operation.events.append(read_event(event, name))
        except Exception as error:  # For the operation's caller, who may not be the one pumping.
            operation.error = error
        if kind == TOOL_CALL:
            self.tool_server.take(
                lib.cellkeep_event_call_id(event),
                sized_text(lib.cellkeep_event_text, event),
                lent_bytes(lib.cellkeep_event_value, event),
            )
        elif kind == TOOL_DROPPED:
            self.tool_server.drop(lib.cellkeep_event_call_id(event))
        elif name == "done":
            self.finish(operation)
        return operation.finished

    def wait(self, seconds: float) -> None:
        readable = select.poll()
        readable.register(self.fd, select.POLLIN)
        readable.poll(1000 * seconds)

    def watch(self, loop: AbstractEventLoop, pump: Callable[[], None]) -> None:
        loop.add_reader(self.fd, pump)

    def unwatch(self, loop: AbstractEventLoop) -> None:
        loop.remove_reader(self.fd)

    def cancel(self) -> None:
        if not self.loan:
            lib.cellkeep_executor_cancel(self.native)

    def abandon(self, operation: Operation[Any]) -> None:
        """The wait is in C, out of Ctrl-C's reach."""
        with self.lock:
            if len(self.pending) > 1:
                self.pump()  # What a stop has cut short has ended already.
            if operation not in self.pending:
                return
            self.cancel()
            self.pending.remove(operation)
            if operation.name == "execute" and not operation.finished:
                self.last_result = None  # Better than an older one, should Ctrl-C lose this one.
            done: list[int | None] = []
            try:
                # No bytecode runs between the return and the store, so no signal handler does.
                done.extend(map(lib.cellkeep_executor_wait, [self.native]))
            finally:
                for event in filter(None, done):
                    self.deliver(operation, event)

    def stop_now(self) -> None:
        self.take_back()
        with self.lock:
            lib.cellkeep_executor_stop(self.native)

    def check_block(self, block: Block) -> None:
        native_block(block)

    def send_input(self, line: str | None) -> None:
        with self.unlent():
            call(lib.cellkeep_executor_send_input, self.native, c_string(line, "input"))

    def set_tools(self, toolbox: Toolbox) -> None:
        # On other options first, so that one bad tool changes nothing.
        add_tools(Owned(lib.cellkeep_options_new(), lib.cellkeep_options_free), toolbox)
        with self.unlent():
            old = self.tool_server.toolbox.tools
            for name in old.keys() - toolbox.tools.keys():
                lib.cellkeep_executor_remove_tool(self.native, name.encode())
            for name, tool in toolbox.tools.items():
                definition = native_definition(name, tool)
                if name not in old or native_definition(name, old[name]) != definition:
                    call(lib.cellkeep_executor_set_tool, self.native, *definition)
            self.tool_server.toolbox = toolbox

    def can_run(self, language: str | None) -> bool:
        tag = c_string(language, "the language")
        with self.unlent():
            return bool(lib.cellkeep_executor_can_run(self.native, tag))

    def describe(self) -> dict[str, Any]:
        with self.lock:
            if loan := self.loan:
                return dict(loan.description)
            description: dict[str, Any] = take_json(lib.cellkeep_executor_describe(self.native))
        return description
