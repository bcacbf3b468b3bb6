"""An operation on its way, as its own thread and its caller both see it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from threading import Event as Flag
from threading import Thread
from typing import Any

from .._errors import OperationCancelledError
from .._operations import Operation
from .._results import Event
from .._tool_calls import ToolServer

# With this many events not yet handed over, the rest waits on the server.
MOST_EVENTS_AHEAD = 256


def in_background(work: Callable[[], None]) -> None:
    Thread(target=work, name="cellkeep-remote", daemon=True).start()


class Job:
    """The caller may be interrupted anywhere, so it takes no lock that the thread needs."""

    def __init__(self, operation: Operation[Any], tools: ToolServer, wake: Callable[[], None]):
        self.operation = operation
        self.tools = tools
        self.wake = wake
        self.events: deque[Event] = deque()
        self.room: SimpleQueue[None] = SimpleQueue()
        self.is_over = Flag()
        self.is_cancelled = False
        # Set while the server has the operation, and has not been told of a cancel.
        self.tell_server: Callable[[], None] | None = None
        self.claims: dict[str, str] = {}

    def claim(self, who: str) -> bool:
        """Whether it is that one's to end: the thread's, or the caller's if that comes first."""
        return self.claims.setdefault("by", who) == who

    def cancel(self) -> None:
        self.is_cancelled = True
        self.room.put(None)
        if tell := self.tell_server:
            in_background(tell)
            self.tell_server = None

    def note_begun(self, tell_server: Callable[[], None]) -> None:
        self.tell_server = tell_server
        if self.is_cancelled:
            self.cancel()

    def check(self) -> None:
        if self.is_cancelled:
            raise OperationCancelledError("the operation was cancelled")

    def add_event(self, event: Event) -> None:
        while len(self.events) >= MOST_EVENTS_AHEAD and not self.is_cancelled:
            self.room.get()
        self.events.append(event)
        self.wake()

    def hand_over_events(self) -> None:
        while self.events:
            event = self.events.popleft()
            if self.operation.wants_events:
                self.operation.events.append(event)
        if self.room.empty():
            self.room.put(None)
