"""The handle of an executor that has a name. Its session is served by a process of its own, so that
a person can step into it whatever this program is doing."""

from __future__ import annotations

import itertools
import json
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ._blocks import Block
from ._errors import (
    BY_STATUS,
    BusyError,
    Error,
    InvalidError,
    NotStartedError,
    OperationCancelledError,
    UnavailableError,
)
from ._handle import RECHECK_SECONDS, Bell, ThreadedHandle
from ._local import LocalHandle
from ._local_calls import CALLS
from ._native import c_string, close_at_exit
from ._operations import Operation, plain
from ._options import spelled_options
from ._results import EVENT_TYPES, Event
from ._session_socket import Header, SessionSocket
from ._tools import Toolbox

END: Header = {"type": "end"}
LONGEST_STEM = 40

fork_numbers = itertools.count(1)


def error_from(header: Header, body: bytes) -> Exception:
    return BY_STATUS.get(header["status"], Error)(body.decode(errors="replace"))


def request_body(name: str, fields: dict[str, Any]) -> bytes:
    """Takes out of `fields` what does not go into the header."""
    body = os.fsencode(fields.pop("text", None) or "")
    if name == "set-value":
        return b"\0".join([body, b"".join(fields.pop("pieces"))])
    file = fields.pop("source", None) or fields.pop("target", None)
    return b"\0".join([body, os.fsencode(file)]) if file else body


class Link:
    """Reads what the session sends, on a thread. It has no reference to its handle."""

    def __init__(self, socket: SessionSocket, bell: Bell) -> None:
        self.socket = socket
        self.frames: deque[tuple[Header, bytes]] = deque()
        self.asides: SimpleQueue[tuple[Header, bytes]] = SimpleQueue()
        self.asking = threading.Lock()
        self.asked = self.answered = 0
        self.bell = bell
        self.has_ended = False
        threading.Thread(target=self.read, name="cellkeep-session", daemon=True).start()

    def read(self) -> None:
        last = END, b""
        for frame in self.socket.frames():
            if frame[0]["type"] == "aside":
                self.asides.put(frame)
            else:
                self.frames.append(frame)
                self.bell.ring()
            last = frame
        self.has_ended = True
        # A host that could not open the session has said why.
        self.asides.put(last if last[0]["type"] == "error" else (END, b""))
        self.frames.append((END, b""))
        self.bell.ring()

    def ask(self, kind: str, body: bytes = b"", /, **fields: Any) -> Any:
        with self.asking:
            self.socket.send(kind, body, **fields)
            self.asked += 1
            # Ctrl-C may have left an earlier answer unread.
            while self.answered < self.asked:
                header, answer = frame = self.asides.get()
                self.answered += 1
                if header["type"] != "aside":
                    self.asides.put(frame)
        if header is END:
            raise UnavailableError("the session has ended")
        if header.get("status"):
            raise error_from(header, answer)
        return json.loads(answer)


class NamedAnswerer:
    """A session that is started again counts its calls anew, so a call's id has its link too."""

    def answer(self, call_id: Any, value: bytes) -> None:
        call_id[0].socket.send("answer-call", value, call=call_id[1])

    def fail(self, call_id: Any, exception: bytes, message: bytes) -> None:
        call_id[0].socket.send("fail-call", message, call=call_id[1], exception=exception.decode())

    def refuse(self, call_id: Any, reason: bytes) -> None:
        call_id[0].socket.send("refuse-call", reason, call=call_id[1])

    def pass_on(self, call_id: Any) -> None:
        call_id[0].socket.send("pass-call", call=call_id[1])


class NamedHandle(ThreadedHandle):
    def __init__(self, name: str, options: Mapping[str, Any], toolbox: Toolbox) -> None:
        if not isinstance(name, str) or "\0" in name:
            raise InvalidError(f"a session's name cannot be {name!r}")
        super().__init__(NamedAnswerer(), toolbox)
        self.name = name
        self.options = dict(options)
        # It checks what it is given, and answers until there is a session. It is never started.
        self.stand_in = LocalHandle.new(options, toolbox)
        self.link: Link | None = None
        self.files: list[Path] = []
        close_at_exit(self.stop_now)

    # ---- The session's life ----

    def adopt(self, socket: SessionSocket) -> Link:
        self.link = Link(socket, self.bell)
        weakref.finalize(self, socket.hang_up).atexit = False
        return self.link

    def open(self) -> None:
        toolbox = self.tool_server.toolbox
        link = self.adopt(SessionSocket.to_new_host(self.name))
        options = b"".join(
            (text or b"") + b"\0" for pair in spelled_options(self.options) for text in pair
        )
        try:
            link.ask("open", options, holds_server_calls=toolbox.approve is not None)
            link.ask("own")
            self.send_tools(link, toolbox, gone=[])
        except BaseException:
            self.drop_link()
            raise

    def drop_link(self) -> None:
        link, self.link = self.link, None
        if link:
            link.socket.hang_up()

    def live_link(self) -> Link | None:
        link = self.link
        return link if link and not link.has_ended else None

    def stop_now(self) -> None:
        if self.pid == os.getpid() and self.link:
            stop = plain("stop")
            self.submit(stop)
            self.abandon(stop)

    def adopt_fork(self, name: str) -> NamedHandle:
        fork = NamedHandle(name, self.options, self.tool_server.toolbox)
        fork.adopt(SessionSocket.to_session(name)).ask("own")
        return fork

    # ---- Operations ----

    def submit(self, operation: Operation[Any]) -> None:
        name, fields = operation.name, dict(operation.arguments)
        if name in ("execute", "query", "put", "get", "files", "set-value", "get-value"):
            CALLS[name](**fields)  # For what it refuses.
        if name == "execute":
            fields.update(events=operation.wants_events, input=self.options.get("allow_input"))
        elif name == "fork":
            stem = self.name.split("-fork-")[0][:LONGEST_STEM]
            fields["text"] = f"{stem}-fork-{os.getpid()}-{next(fork_numbers)}"
        with self.lock:
            if self.pending and name != "stop":
                raise BusyError("another operation is under way; wait for it, or cancel it")
            was_stopped = not self.pending and self.link and not self.live_link()
            if was_stopped and name in ("start", "stop"):
                self.drop_link()
            if name == ("start" if self.link else "stop"):
                operation.value, operation.finished = None, True
                return
            if name == "start":
                self.open()
            if not self.link:
                raise NotStartedError("the executor has not been started")
            if was_stopped and name != "start":
                raise self.stopped_error()
            body = request_body(name, fields)
            self.pending.append(operation)
            self.tool_server.note_caller()
            self.link.socket.send(name, body, **fields)

    def stopped_error(self) -> Exception:
        return UnavailableError(
            f"the session '{self.name}' was stopped from outside; start() begins a new one"
        )

    def conclude(self, answer: Callable[[Operation[Any]], Any]) -> None:
        operation = self.pending.popleft()
        try:
            operation.value = answer(operation)
        except Exception as error:  # For the operation's caller, who may not be the one pumping.
            operation.error = error
            if operation.name == "start" and not self.pending:
                self.drop_link()
        self.files = []
        self.finish(operation)

    def value_from(self, header: Header, body: bytes, operation: Operation[Any]) -> Any:
        if header["type"] == "error":
            raise error_from(header, body)
        if operation.name == "fork":
            return self.adopt_fork(json.loads(body)["name"])
        return operation.read(bytearray(body))

    def value_at_end(self, operation: Operation[Any]) -> None:
        if operation.name == "stop":
            self.drop_link()
        elif self.pending:
            raise OperationCancelledError("the executor was stopped")
        else:
            raise self.stopped_error()

    def take_event(self, header: Header, body: bytes) -> None:
        size, operation = header["text_size"], self.pending[0]
        files, self.files = self.files, []
        if operation.wants_events:
            data = json.loads(body[size + 1 :] or b"null")
            text = body[:size].decode(errors="replace")
            operation.events.append(Event(EVENT_TYPES[header["event"]], text, data, files))

    def take(self, link: Link, header: Header, body: bytes) -> None:
        kind = header["type"]
        call: Any = link, header.get("call")
        if kind == "end":
            while self.pending:
                self.conclude(self.value_at_end)
        elif kind == "event":
            self.take_event(header, body)
        elif kind == "files":
            self.files = [Path(os.fsdecode(path)) for path in body.split(b"\0")[:-1]]
        elif kind == "tool" and header["dropped"]:
            self.tool_server.drop(call)
        elif kind == "tool":
            self.tool_server.take(call, header["name"], body)
        # A stop is over when the connection is. Its reply may be all that another operation gets.
        elif self.pending[0].name != "stop" and not (
            len(self.pending) > 1 and body.startswith(b'{"stopped"')
        ):
            self.conclude(partial(self.value_from, header, body))

    def pump(self) -> None:
        with self.lock:
            self.bell.clear()
            if link := self.link:
                while self.pending and link.frames:
                    self.take(link, *link.frames.popleft())

    def wait(self, seconds: float) -> None:
        if (link := self.link) and not link.frames:
            super().wait(seconds)

    def cancel(self) -> None:
        if self.pending and (link := self.link):
            # Not from this thread, which a signal's handler may have caught in the midst of a send.
            operation = self.pending[0]
            threading.Thread(target=self.send_cancel, args=(link, operation), daemon=True).start()

    def send_cancel(self, link: Link, operation: Operation[Any]) -> None:
        with self.lock:
            if operation in self.pending:
                link.socket.send("cancel")

    def abandon(self, operation: Operation[Any]) -> None:
        """A further Ctrl-C waits too, so that the executor stays usable."""
        if operation in self.pending and operation.name != "stop":
            operation.wants_events = False
            self.cancel()
        while operation in self.pending:
            with suppress(KeyboardInterrupt):
                self.wait(RECHECK_SECONDS)
                self.pump()

    # ---- The rest ----

    def check_block(self, block: Block) -> None:
        self.stand_in.check_block(block)

    def send_input(self, line: str | None) -> None:
        if not (self.pending and self.link):
            raise InvalidError("no block is waiting for input")
        self.link.socket.send("input", c_string(line, "input") or b"", eof=line is None)

    @staticmethod
    def send_tools(link: Link, toolbox: Toolbox, gone: list[str]) -> None:
        for name in gone:
            link.ask("remove-tool", name.encode())
        for name, tool in toolbox.tools.items():
            definition = {"name": name, "signature": tool.signature, "doc": tool.doc}
            link.ask("set-tool", json.dumps(definition).encode())

    def set_tools(self, toolbox: Toolbox) -> None:
        self.stand_in.set_tools(toolbox)
        if link := self.live_link():
            self.send_tools(link, toolbox, [*self.tool_server.toolbox.tools.keys() - toolbox.tools])
        self.tool_server.toolbox = toolbox

    def can_run(self, language: str | None) -> bool:
        if link := self.live_link():
            return bool(link.ask("can-run", c_string(language, "the language") or b""))
        return self.stand_in.can_run(language)

    def describe(self) -> dict[str, Any]:
        link = self.live_link()
        return {**(link.ask("describe") if link else self.stand_in.describe()), "name": self.name}
