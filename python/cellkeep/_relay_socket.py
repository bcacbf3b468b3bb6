"""Sharing a pool with other processes of this machine, over a Unix socket.

The socket has no file, so nothing is left of it after a crash, and anyone can connect. Messages are
pickles, so neither end reads one before it knows the other: by a key, and by its user.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import secrets
import socket
import struct
import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ._errors import NotStartedError, UnavailableError
from ._handle import Handle
from ._pool_source import Source
from ._relay import Line, LostError, RelayHandle, RelaySource, in_background
from ._relay_server import Client, Reply

KEY_SIZE = 32
KEY_SECONDS = 60
ACCEPT_AGAIN_SECONDS = 0.2
HEADER = struct.Struct("!Q")
PEER = struct.Struct("iII")  # Its process, user and group.
GONE = "the pool's process has ended"

# A forked child closes these, or their other ends would not see this process go.
sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
listeners: weakref.WeakSet[Listener] = weakref.WeakSet()
lines: dict[tuple[int, SocketSource], SocketLine] = {}
# An event loop holds its tasks only weakly.
tasks: set[asyncio.Task[None]] = set()


def keep_running(work: Any) -> asyncio.Task[None]:
    task: asyncio.Task[None] = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


def send(writer: asyncio.StreamWriter, message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    if not writer.is_closing():
        writer.write(HEADER.pack(len(data)) + data)


async def receive(reader: asyncio.StreamReader) -> Any:
    (size,) = HEADER.unpack(await reader.readexactly(HEADER.size))
    return pickle.loads(await reader.readexactly(size))


class SocketLine(Line):
    """One for each process and pool."""

    def __init__(self, source: SocketSource) -> None:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(source.address)
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, PEER.size)
            if PEER.unpack(peer)[1] != source.user:
                raise ConnectionRefusedError
            connection.sendall(source.key)
        except OSError:
            connection.close()
            raise NotStartedError("the pool is closed, or is on another machine") from None
        sockets.add(connection)
        self.numbers = count()
        self.replies: dict[int, asyncio.Future[Reply]] = {}
        self.streams = asyncio.ensure_future(asyncio.open_unix_connection(sock=connection))
        self.reading = keep_running(self.read())

    async def read(self) -> None:
        reader, writer = await self.streams
        try:
            with suppress(EOFError, OSError):
                while True:
                    self.settle(*await receive(reader))
        finally:
            writer.close()
            for number in list(self.replies):
                self.settle(number, Reply(error=LostError(GONE)))

    def settle(self, number: int, reply: Reply) -> None:
        self.replies.pop(number).set_result(reply)

    async def call(self, method: str, *arguments: Any) -> Any:
        _, writer = await self.streams
        if self.reading.done():
            raise LostError(GONE)
        number = next(self.numbers)
        send(writer, (number, method, arguments))
        self.replies[number] = asyncio.get_running_loop().create_future()
        return (await self.replies[number]).outcome()


@dataclass(frozen=True)
class SocketSource(RelaySource):
    address: str
    user: int
    key: bytes = field(repr=False)

    def line(self) -> SocketLine:
        name = os.getpid(), self
        if name not in lines:
            lines[name] = SocketLine(self)
        return lines[name]

    async def take_there(self, timeout: float | None) -> RelayHandle:
        line = self.line()
        return RelayHandle(line, await line.call("take", timeout))

    async def ready_there(self) -> int:
        try:
            return int(await self.line().call("ready"))
        except (NotStartedError, LostError):
            return 0

    def close(self) -> None:
        """That is for the pool's own process to do."""


class PoolsClient(Client):
    def __init__(self, pool: weakref.ref[Source]) -> None:
        super().__init__(self.take_from_pool)
        self.pool = pool

    async def take_from_pool(self, timeout: float | None) -> Handle:
        if not (pool := self.pool()):
            raise NotStartedError("the pool is closed")
        return await pool.take_async(timeout)

    async def ready(self) -> int:
        return pool.ready() if (pool := self.pool()) else 0


async def serve_client(connection: socket.socket, key: bytes, client: Client) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=connection)

    async def reply(number: int, method: str, arguments: tuple[Any, ...]) -> None:
        send(writer, (number, await client.answer(method, *arguments)))

    try:
        with suppress(EOFError, OSError, asyncio.TimeoutError):
            given = await asyncio.wait_for(reader.readexactly(KEY_SIZE), KEY_SECONDS)
            while secrets.compare_digest(given, key):
                keep_running(reply(*await receive(reader)))
    finally:
        writer.close()
    await client.release_all()


class Listener:
    """It costs nothing until its pool is pickled, or the process forks."""

    def __init__(self, pool: Source) -> None:
        self.pool = weakref.ref(pool)
        self.pid = os.getpid()
        address = f"\0cellkeep-pool-{secrets.token_hex(16)}"
        self.contact = SocketSource(address, os.geteuid(), secrets.token_bytes(KEY_SIZE))
        self.lock = threading.RLock()
        self.server: socket.socket | None = None
        self.is_serving = self.is_closed = False
        listeners.add(self)
        weakref.finalize(pool, self.close).atexit = False

    def bind(self) -> None:
        with self.lock:
            if self.server or self.is_closed:
                return
            try:
                server = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
                server.bind(self.contact.address)
                server.listen(socket.SOMAXCONN)
            except OSError as error:
                raise UnavailableError(f"cannot share the pool: {error.strerror}") from None
            sockets.add(server)
            self.server = server

    def serve(self) -> None:
        with self.lock:
            if self.server and not self.is_serving:
                self.is_serving = True
                in_background(self.accept_clients(self.server))

    def source(self) -> Source:
        if self.pid == os.getpid():
            self.bind()
            self.serve()
        return self.contact

    def close(self) -> None:
        """Those that have connected keep their sessions."""
        if self.pid != os.getpid():
            return
        with self.lock, suppress(OSError):
            self.is_closed = True
            if self.server:
                self.server.shutdown(socket.SHUT_RDWR)  # Which makes it readable.

    async def accept_clients(self, server: socket.socket) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        while not self.is_closed:
            try:
                connection, _ = server.accept()
            except BlockingIOError:
                woken.clear()
                loop.add_reader(server, woken.set)
                await woken.wait()
                loop.remove_reader(server)
            except OSError:  # Such as for lack of descriptors.
                await asyncio.sleep(ACCEPT_AGAIN_SECONDS)
            else:
                sockets.add(connection)
                keep_running(serve_client(connection, self.contact.key, PoolsClient(self.pool)))
        server.close()


def bind_all() -> None:
    """Before the fork, since the child may connect at once. A thread is started only after it."""
    for listener in list(listeners):
        listener.bind()


def serve_all() -> None:
    for listener in list(listeners):
        listener.serve()


def forget_all() -> None:
    listeners.clear()
    for each in list(sockets):
        each.close()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(before=bind_all, after_in_parent=serve_all, after_in_child=forget_all)
