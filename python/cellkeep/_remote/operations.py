"""Carrying out one operation on the server, on a thread that may block."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from .._errors import DisconnectedError, Error, OperationCancelledError, UnavailableError
from .._results import EVENT_TYPES, Event
from .._tool_calls import TOOL_CALL, TOOL_DROPPED
from . import results
from .displays import Displays
from .files import Upload, check_target, download, file_upload, value_upload
from .frames import Frames, Header
from .job import Job
from .link import Attempt, Gone, Link, Unbegun, Unreachable, check_end
from .session import Session

# These change nothing in the session, so a restart of the server only delays them.
SAFE_TO_REPEAT = frozenset({"files", "get", "save", "recall"})
# The server keeps an answer until the next operation. If it is large, it is told not to.
LARGE_ANSWER = 2**20


@contextmanager
def leaving_unknown() -> Iterator[None]:
    """Around finding out an operation's fate. A failure there must not pass for its own."""
    try:
        yield
    except Error as error:
        raise Unreachable(str(error)) from None


class Request:
    """An operation's arguments as the server takes them, less this machine's files."""

    def __init__(self, job: Job, name: str, arguments: dict[str, Any]) -> None:
        self.name = name
        self.fields = {**arguments, "type": name, "events": job.operation.wants_events}
        self.upload: Upload | None = None
        self.source: Path | None = self.fields.pop("source", None)
        self.target = os.fspath(self.fields.pop("target", "")) or None
        text = self.fields.get("text")
        if isinstance(text, os.PathLike):
            self.fields["text"] = PurePath(text).as_posix()
        if pieces := self.fields.pop("pieces", None):
            self.upload = value_upload(pieces, job.check)
        if self.source:
            self.upload, facts = file_upload(self.source, job.check)
            self.fields |= facts | ({"text": self.source.name} if text is None else {})
        if self.target:
            self.fields.setdefault("text", os.path.basename(self.target))
            check_target(self.target, name == "save")


class Performance:
    def __init__(self, session: Session, job: Job) -> None:
        self.session = session
        self.job = job
        self.displays = Displays(session.output_folder)
        self.may_have_begun = False
        # Why the server has stopped the block, if it has.
        self.problem: str | None = None

    def run(self, request: Request) -> bytes | bytearray:
        """Raises Gone if it may have been carried out in a life of the session that has ended."""
        session = self.session
        patience = session.patience(self.job)
        while True:
            link = session.started_link()
            if session.loss and request.name not in ("execute", "recall"):
                loss, session.loss = session.loss, None
                raise UnavailableError(f"{loss}. The executor can be used again")
            try:
                return self.attempt(link, request)
            except Unbegun as reason:
                self.may_have_begun = False
                patience.wait(reason)
            except Gone:
                if not self.may_have_begun or request.name in SAFE_TO_REPEAT:
                    session.reopen(link, self.job)
                    continue
                with leaving_unknown():
                    session.reopen(link, self.job)
                raise

    def attempt(self, link: Link, request: Request) -> bytes | bytearray:
        session, job = self.session, self.job
        number = next(session.numbers)
        tell = partial(session.tell, link, number=number)
        attempt = Attempt(
            link,
            request.fields | {"number": number},
            request.upload,
            session.patience(job),
            before_sending=job.check,
            on_begun=lambda: job.note_begun(partial(tell, type="cancel")),
        )
        size = 0
        try:
            with closing(attempt.frames) as frames:
                while (header := frames.header())["type"] in ("file", "event"):
                    self.take(link, frames, header)
                size = frames.offset + header["size"]
                check_end(frames, header, request.source or request.target)
                session.note(header)
                answer = self.read_answer(request, frames, header)
                frames.finish()
                return answer
        finally:
            self.may_have_begun = attempt.may_have_begun
            if size > LARGE_ANSWER:
                tell(type="forget")

    def take(self, link: Link, frames: Frames, header: Header) -> None:
        if header["type"] == "file":
            self.displays.add(header["path"], frames.pieces(header))
            return
        detail = frames.body(header)
        text = detail[: header["text_size"]].decode(errors="replace")
        del detail[: header["text_size"]]
        if header["event"] == TOOL_CALL:
            self.job.tools.take((link, header["call"]), text, detail)
        elif header["event"] == TOOL_DROPPED:
            self.job.tools.drop((link, header["call"]))
        elif (kind := EVENT_TYPES.get(header["event"], "done")) != "done":
            is_printed = kind in ("stdout", "stderr")
            text = text if is_printed else self.displays.rename_in(text)
            data = json.loads(detail) if detail else None
            self.job.add_event(Event(kind, text, data, self.displays.paths(header["files"])))

    def read_answer(self, request: Request, frames: Frames, header: Header) -> bytes | bytearray:
        self.problem = header.get("problem")
        if not request.target:
            return frames.body(header)
        download(
            request.target, request.name == "save", header, self.unless_cancelled(frames, header)
        )
        answer = json.dumps(header["answer"])
        if copy := header.get("copy"):
            answer = answer.replace(copy, json.dumps(request.target)[1:-1])
        return answer.encode()

    def unless_cancelled(self, frames: Frames, header: Header) -> Iterator[bytearray]:
        for piece in frames.pieces(header):
            self.job.check()
            yield piece


def perform(session: Session, job: Job, **more: Any) -> bytes | bytearray:
    """For any operation but a start, a stop or a block."""
    name = job.operation.name
    performance = Performance(session, job)
    try:
        return performance.run(Request(job, name, job.operation.arguments | more))
    except Gone:
        loss, session.loss = session.loss, None
        raise DisconnectedError(
            "the server was restarted, and the operation may or may not have been carried out"
            + (f"; {loss}" if loss else "")
        ) from None
    except Unreachable as reason:
        may_have_changed = performance.may_have_begun and name not in SAFE_TO_REPEAT
        raise out_of_reach(session, reason, may_have_changed) from None


def out_of_reach(session: Session, reason: object, may_have_begun: bool = False) -> Exception:
    message = f"cannot reach {session.server.url}: {reason}"
    if may_have_begun:
        return DisconnectedError(f"{message}. The operation may have been carried out")
    return UnavailableError(message)


def recall(session: Session, job: Job, blocks: int) -> results.Fields | None:
    """A block's result from the record that a restarted server has resumed."""
    request = Request(job, "recall", {"text": job.operation.arguments["text"], "blocks": blocks})
    uncancelled = Job(job.operation, job.tools, job.wake)
    with leaving_unknown():
        answer = Performance(session, uncancelled).run(request)
    return json.loads(answer) if answer else None


def execute(session: Session, job: Job) -> bytes:
    arguments, blocks, facts = job.operation.arguments, session.blocks, session.description
    language = arguments["language"] or facts["language"]
    state = "none" if facts["executor"] == "command" else "kept"
    fields = results.empty_result(blocks + 1, language, state)
    performance = Performance(session, job)
    try:
        try:
            fields = json.loads(performance.run(Request(job, "execute", arguments)))
        except OperationCancelledError:
            results.mark_unbegun(fields)
        except Gone:
            if recalled := recall(session, job, blocks):
                fields |= recalled
            else:
                results.mark_unknown(fields)
                fields["effect"] = "lost" if session.loss else fields["effect"]
    except Unreachable as reason:
        session.blocks += performance.may_have_begun
        raise out_of_reach(session, reason, performance.may_have_begun) from None
    results.localise(fields, performance.displays)
    if performance.problem:
        results.add_to_note(fields, f"The server stopped it for its output: {performance.problem}.")
    if loss := session.loss:
        session.loss = None
        results.mark_lost(fields, loss)
    return json.dumps(fields).encode()
