"""Requests that outlast a dropped connection, and never have an operation begin twice."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from .._errors import BY_STATUS, BusyError, Error
from .files import Upload
from .frames import Frames, Header
from .server import Dropped, Server

FIRST_PAUSE_SECONDS = 0.02
LONGEST_PAUSE_SECONDS = 1.0
# For a cancel or a stop, which nobody wants to wait for.
HURRIED_SECONDS = 5.0


class Gone(Exception):
    """The session has ended on the server, or the server has been restarted."""


class Unbegun(Exception):
    """The operation has not begun, and under that number never will."""


class Unreachable(Exception):
    """The server has been out of reach for too long."""


class Patience:
    """Pauses between attempts, until they have failed for that many seconds."""

    def __init__(self, seconds: float, is_hurried: Callable[[], bool] = lambda: False) -> None:
        self.seconds = seconds
        self.is_hurried = is_hurried
        self.renew()

    def renew(self) -> None:
        self.failing_since: float | None = None
        self.pause = FIRST_PAUSE_SECONDS

    def wait(self, reason: object) -> None:
        self.failing_since = self.failing_since or time.monotonic()
        seconds = min(self.seconds, HURRIED_SECONDS) if self.is_hurried() else self.seconds
        if time.monotonic() - self.failing_since >= seconds:
            raise Unreachable(str(reason))
        time.sleep(self.pause)
        self.pause = min(2 * self.pause, LONGEST_PAUSE_SECONDS)


def check_end(frames: Frames, header: Header, local_path: object = None) -> None:
    """Raises what a last frame says, unless that is "done"."""
    if header["type"] == "done":
        return
    message = frames.text(header)
    frames.finish()
    if header["type"] == "gone":
        raise Gone
    if header["type"] == "unbegun":
        raise Unbegun("the server is stopping")
    if header["type"] != "error":
        raise ValueError(f"a frame has the type {header['type']!r}")
    if copy := header.get("copy"):
        message = message.replace(copy, str(local_path))
    raise BY_STATUS.get(header["status"], Error)(message)


@dataclass(frozen=True)
class Link:
    """The way to one life of a session. Without an id, it can only start or stop that."""

    server: Server
    session: str
    id: str | None = None

    def post(
        self,
        fields: Mapping[str, Any],
        upload: Upload | None = None,
        on_link: Callable[[str | None], None] | None = None,
    ) -> Generator[bytes, None, None]:
        fields = {**fields, "session": self.session, "link": self.id}
        return self.server.post(fields, upload, on_link)

    def ask(
        self,
        fields: Mapping[str, Any],
        patience: Patience,
        upload: Upload | None = None,
        on_link: Callable[[str | None], None] | None = None,
        local_path: object = None,
    ) -> Header:
        """For a request that is safe to repeat, and is answered by one frame."""
        while True:
            try:
                with closing(Frames(lambda _: self.post(fields, upload, on_link))) as frames:
                    header = frames.header()
                    check_end(frames, header, local_path)
                    frames.body(header)
                    frames.finish()
                    return header
            except Dropped as dropped:
                patience.wait(dropped)


class Attempt:
    """An operation under one number. It is sent once, and from then on only asked after."""

    def __init__(
        self,
        link: Link,
        fields: Mapping[str, Any],
        upload: Upload | None,
        patience: Patience,
        before_sending: Callable[[], None],
        on_begun: Callable[[], None],
    ) -> None:
        self.link = link
        self.fields = fields
        self.upload = upload
        self.patience = patience
        self.before_sending = before_sending
        self.on_begun = on_begun
        self.may_have_begun = False
        self.frames = Frames(self.connect, self.note_drop)

    def note_drop(self, dropped: Dropped) -> None:
        self.may_have_begun |= dropped.may_have_arrived
        self.patience.wait(dropped)

    def note_link(self, offset: int, link: str | None) -> None:
        if link:
            self.may_have_begun = True
            self.on_begun()
        elif offset:
            raise Gone  # What follows is not the rest of what has been read.

    def connect(self, offset: int) -> Generator[bytes, None, None]:
        follows = self.may_have_begun
        if follows:
            fields = {"type": "follow", "number": self.fields["number"], "offset": offset}
        else:
            self.before_sending()
        response = self.link.post(
            fields if follows else self.fields,
            None if follows else self.upload,
            lambda link: self.note_link(offset, link),
        )
        try:
            with closing(response):
                for chunk in response:
                    self.patience.renew()
                    yield chunk
        except BusyError as refusal:
            if follows:
                raise Dropped(str(refusal)) from None
            raise
        except Error as refusal:
            if follows:
                raise Unreachable(str(refusal)) from None
            raise
