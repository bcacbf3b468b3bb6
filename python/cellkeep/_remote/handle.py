"""The handle of an executor on a server. Each operation is carried out on a thread."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from .._blocks import Block
from .._errors import (
    BusyError,
    DisconnectedError,
    Error,
    InvalidError,
    OperationCancelledError,
    UnavailableError,
)
from .._handle import RECHECK_SECONDS, ThreadedHandle
from .._operations import Operation
from .._tools import Toolbox
from .choices import Choices
from .job import Job, in_background
from .link import Gone, Unreachable
from .operations import execute, out_of_reach, perform
from .server import Server, checked_token, checked_url
from .session import Session, definitions, new_name
from .tool_answers import RemoteAnswerer

# As CELLKEEP_MAX_CODE_SIZE.
MAX_CODE_SIZE = 16 * 2**20


def check_block(code: str, timeout: float | None) -> None:
    try:
        size = len(code.encode())
    except UnicodeEncodeError as error:
        raise InvalidError(f"the code is not UTF-8 at character {error.start + 1}") from None
    if size > MAX_CODE_SIZE:
        raise InvalidError(
            f"the block has {size} bytes of code, and the limit is 16 MiB; put data in a file"
        )
    if timeout is not None and not 0 <= timeout < math.inf:
        raise InvalidError(f"timeout must be 0 or more, not {timeout}")


class RemoteHandle(ThreadedHandle):
    def __init__(self, server: Server, choices: Choices, toolbox: Toolbox) -> None:
        self.session = Session(server, choices, toolbox)
        super().__init__(RemoteAnswerer(self.session), toolbox)
        self.is_lent = False
        self.languages: dict[str | None, bool] = {}
        weakref.finalize(self, self.session.abandon).atexit = False

    @classmethod
    def new(
        cls, url: str, token: str | None, options: Mapping[str, Any], toolbox: Toolbox
    ) -> RemoteHandle:
        return cls(Server(checked_url(url), checked_token(token)), Choices.of(options), toolbox)

    def sibling(self) -> RemoteHandle:
        return RemoteHandle(self.session.server, self.session.choices, self.tool_server.toolbox)

    def check_free(self) -> None:
        if self.is_lent:
            raise BusyError("this executor is the template of a pool; close that first")
        if self.pending:
            raise BusyError("another operation is under way; wait for it, or cancel it")

    # ---- On an operation's thread ----

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Unreachable as reason:
            raise out_of_reach(self.session, reason) from None
        except Error:
            raise
        except (Gone, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise DisconnectedError(
                f"the answer from {self.session.server.url} makes no sense: {error!r}"
            ) from error

    def fork(self, job: Job) -> RemoteHandle:
        source, name = self.session, new_name()
        perform(source, job, text=name)
        fork = self.sibling()
        fork.session.output_folder.open_if_given()
        fork.session.begin_with(*fork.session.open(name, source.patience(job), None))
        if fork.session.blocks < source.blocks:
            raise UnavailableError("the server lost the fork as soon as it was made")
        return fork

    def answer_to(self, job: Job) -> Any:
        match job.operation.name:
            case "start":
                return self.session.start(job)
            case "stop":
                return self.session.stop()
            case "execute":
                return execute(self.session, job)
            case "fork":
                return self.fork(job)
        return perform(self.session, job)

    def work(self, job: Job, before: Job | None) -> None:
        if not job.claim("thread"):
            return
        if before:
            before.is_over.wait()
        operation = job.operation
        try:
            with self.explaining():
                operation.value = operation.read(self.answer_to(job))
        except Exception as error:
            operation.error = error
        job.is_over.set()
        self.bell.ring()

    # ---- For the caller ----

    def submit(self, operation: Operation[Any]) -> None:
        name, arguments = operation.name, operation.arguments
        if name == "execute":
            check_block(arguments["text"], arguments["timeout"])
        with self.lock:
            before = self.pending[-1].kept if self.pending else None
            if name != "stop":
                self.check_free()
            if not before and name == ("start" if self.session.link else "stop"):
                operation.value, operation.finished = None, True
                return
            if name not in ("start", "stop"):
                self.session.started_link()
            self.cancel()
            operation.kept = Job(operation, self.tool_server, self.bell.ring)
            self.tool_server.note_caller()
            self.pending.append(operation)
            in_background(partial(self.work, operation.kept, before))

    def pump(self) -> None:
        with self.lock:
            self.bell.clear()
            while self.pending:
                job = self.pending[0].kept
                is_over = job.is_over.is_set()
                job.hand_over_events()
                if not is_over:
                    return
                self.finish(job.operation)
                self.pending.popleft()

    def cancel(self) -> None:
        for operation in list(self.pending):
            operation.kept.cancel()

    def abandon(self, operation: Operation[Any]) -> None:
        """A further Ctrl-C waits too, so that the executor stays usable."""
        interrupt = None
        while operation in self.pending:
            try:
                operation.wants_events = False
                job = operation.kept
                job.cancel()
                if job.claim("caller"):
                    operation.error = OperationCancelledError("the operation was cancelled")
                    job.is_over.set()
                self.pump()
                self.wait(RECHECK_SECONDS if operation in self.pending else 0)
            except KeyboardInterrupt as error:
                interrupt = error
        if interrupt:
            raise interrupt

    def check_block(self, block: Block) -> None:
        check_block(block.code, block.timeout)

    def send_input(self, line: str | None) -> None:
        session = self.session
        fields = {
            "type": "input",
            "number": next(session.numbers),
            "text": line,
            "eof": line is None,
        }
        with self.explaining():
            try:
                session.started_link().ask(fields, session.patience())
            except Gone:
                raise InvalidError("no block is waiting for input") from None

    def set_tools(self, toolbox: Toolbox) -> None:
        session, tools = self.session, definitions(toolbox)
        if (link := session.link) and tools != session.tools:
            fields = {"type": "tools", "tools": tools, "removed": [*session.tools.keys() - tools]}
            # A session that is gone gets them as it is opened again.
            with self.explaining(), suppress(Gone):
                link.ask(fields, session.patience())
        session.tools = tools
        self.tool_server.toolbox = toolbox

    def can_run(self, language: str | None) -> bool:
        if language not in self.languages:
            with self.explaining():
                done = self.session.ask({"type": "can-run", "text": language})
                self.languages[language] = bool(done["is_so"])
        return self.languages[language]

    def describe(self) -> dict[str, Any]:
        return self.session.describe()
