"""A call to a tool, over a connection of its own. executors/tools/tool_socket.h has the frames."""

from __future__ import annotations

import builtins
import os
import socket
import struct
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any, Iterator
from weakref import WeakKeyDictionary

from _cellkeep_values import decode, encode

HEAD = struct.Struct("!Q128s")
# For all threads, and again for each event loop. More calls wait here.
MOST_AT_ONCE = 32


class Line:
    """The way to the caller. It is open only during a block, so a checkpoint finds no call."""

    path = ""
    limit = 0

    def __init__(self) -> None:
        self.start_afresh()
        self.is_open = False
        os.register_at_fork(after_in_child=self.start_afresh)

    def start_afresh(self) -> None:
        """A child process does not learn when blocks end; the library then hangs up on it."""
        self.is_open = True
        self.lock = threading.RLock()  # A signal handler may call a tool.
        self.connections: set[socket.socket] = set()
        self.room = threading.Semaphore(MOST_AT_ONCE)
        self.room_by_loop: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    def open(self) -> None:
        self.is_open = True

    def close(self) -> None:
        with self.lock:
            self.is_open = False
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def connect(self) -> Iterator[socket.socket]:
        with ExitStack() as cleanup:
            with self.lock:
                if not self.is_open:
                    raise ConnectionError
                connection = cleanup.enter_context(socket.socket(socket.AF_UNIX))
                cleanup.callback(self.connections.discard, connection)
                self.connections.add(connection)
                connection.settimeout(None)  # Whatever default a block has set.
                connection.connect(self.path)
            yield connection


line = Line()


def nearest_builtin(name: str) -> type[Exception]:
    """Of those that a message is enough to make, and that `except Exception` catches."""
    named = getattr(builtins, name, None)
    for kind in named.__mro__ if isinstance(named, type) else ():
        with suppress(TypeError):
            if issubclass(kind, Exception) and kind("").args:
                return kind
    return Exception


@lru_cache(maxsize=256)
def exception_class(spelling: str) -> type[Exception]:
    """For a name, or for a name and a base, as in "NotFound(KeyError)"."""
    name, _, base = spelling.rstrip(")").partition("(")
    parent = nearest_builtin(base or name)
    if parent.__name__ == name:
        return parent
    # No pickle could name the class, and a pool's worker must be able to send it.
    members = {"__module__": "builtins", "__reduce__": lambda self: (parent, self.args)}
    return type(name, (parent,), members)


class Call:
    """What to send, and where the answer goes. The two ways to wait for it are below."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        self.name = name
        pieces = encode(arguments)
        size = sum(piece.nbytes for piece in pieces)
        if size > line.limit:
            raise ValueError(
                f"the arguments of {name}() are {size} bytes, and --max-tool-arguments allows"
                f" {line.limit}"
            )
        self.request = [memoryview(HEAD.pack(size, name.encode())), *pieces]
        self.exception: str | None = None  # Known once the head has come; empty for none.
        self.expect(HEAD.size)

    def expect(self, size: int) -> None:
        self.received = bytearray(size)
        self.missing = memoryview(self.received)

    def count(self, size: int) -> None:
        if not size:
            raise ConnectionError
        self.missing = self.missing[size:]
        if not self.missing and self.exception is None:
            size, name = HEAD.unpack(self.received)
            self.exception = name.rstrip(b"\0").decode(errors="replace")
            self.expect(size)

    def outcome(self) -> Any:
        if self.missing:
            raise RuntimeError(f"{self.name}() got no answer: a call must begin and end in a block")
        if self.exception:
            raise exception_class(self.exception)(self.received.decode(errors="replace"))
        return decode(self.received, pickles=True)


def call_blocking(call: Call) -> Any:
    with line.room, suppress(ConnectionError), line.connect() as connection:
        with suppress(ConnectionError):  # The reason may still be there to read.
            for piece in call.request:
                connection.sendall(piece)
        while call.missing:
            call.count(connection.recv_into(call.missing))
    return call.outcome()


async def call_awaiting(call: Call) -> Any:
    import asyncio

    loop = asyncio.get_running_loop()
    async with line.room_by_loop.setdefault(loop, asyncio.Semaphore(MOST_AT_ONCE)):
        with suppress(ConnectionError), line.connect() as connection:
            connection.setblocking(False)
            with suppress(ConnectionError):
                for piece in call.request:
                    await loop.sock_sendall(connection, piece)
            while call.missing:
                call.count(await loop.sock_recv_into(connection, call.missing))
    return call.outcome()
