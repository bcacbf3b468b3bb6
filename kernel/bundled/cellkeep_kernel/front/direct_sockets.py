"""All five channels on one Unix socket, for one client at a time; see kernel_client/direct.h."""

from __future__ import annotations

import _socket
import select
import struct
from collections import deque
from contextlib import suppress
from typing import Iterator

from ..shared.system import unread_bytes

DELIMITER = b"<IDS|MSG>"
CHANNEL_COUNT = FRAME_COUNT = 5
IOPUB = 1
HEAD = struct.Struct(f">B{FRAME_COUNT}I")
LINGER_SECONDS = 1.0
# So much can be printed between blocks, when the client may not be reading.
IOPUB_QUEUE_BYTES = 8 << 20


class DirectSocket:
    def __init__(self, sockets: DirectSockets, number: int) -> None:
        self.sockets = sockets
        self.number = number
        self.descriptor = sockets.poller.fileno()
        self.unchecked = False
        self.arrived: deque[list[bytes]] = deque()

    def send(self, frames: list[bytes]) -> None:
        if self.number == IOPUB and len(self.sockets.unsent) > IOPUB_QUEUE_BYTES:
            raise BlockingIOError
        frames = frames[-FRAME_COUNT:]
        self.sockets.send(b"".join([HEAD.pack(self.number, *map(len, frames)), *frames]))

    def arrivals(self) -> Iterator[list[bytes]]:
        self.sockets.advance()
        while self.arrived:
            yield self.arrived.popleft()
        self.unchecked = False


class DirectSockets:
    def __init__(self, path: str) -> None:
        self.listener = _socket.socket(_socket.AF_UNIX)
        self.listener.setblocking(False)
        self.listener.bind(path)
        self.listener.listen()
        self.poller = select.epoll(1)
        self.poller.register(self.listener, select.EPOLLIN)
        self.client: _socket.socket | None = None
        self.received = bytearray()
        self.unsent = bytearray()
        self.channels = [DirectSocket(self, number) for number in range(CHANNEL_COUNT)]

    def close(self) -> None:
        if self.client and self.unsent:
            self.client.settimeout(LINGER_SECONDS)
            with suppress(OSError):
                self.client.sendall(self.unsent, _socket.MSG_NOSIGNAL)

    def advance(self) -> None:
        for _, events in self.poller.poll(0, 1):
            if not self.client:
                self.accept()
                continue
            if events & select.EPOLLOUT:
                self.send_rest(self.client)
            if events & ~select.EPOLLOUT:
                self.receive(self.client)

    def accept(self) -> None:
        with suppress(OSError):
            descriptor, _ = self.listener._accept()  # type: ignore[attr-defined]
            self.client = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, descriptor)
            self.client.setblocking(False)
            self.poller.unregister(self.listener)
            self.poller.register(self.client, select.EPOLLIN)

    def hang_up(self, client: _socket.socket) -> None:
        self.poller.unregister(client)
        self.poller.register(self.listener, select.EPOLLIN)
        client.close()
        self.client = None
        self.received.clear()
        self.unsent.clear()
        self.channels[IOPUB].unchecked = True

    def receive(self, client: _socket.socket) -> None:
        try:
            data = client.recv(unread_bytes(client.fileno()) + 1)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self.hang_up(client)
        received = self.received
        received += data
        while len(received) >= HEAD.size:
            number, *sizes = HEAD.unpack_from(received)
            if len(received) < HEAD.size + sum(sizes):
                break
            frames, end = [DELIMITER], HEAD.size
            for size in sizes:
                frames.append(bytes(received[end : end + size]))
                end += size
            del received[:end]
            if number < CHANNEL_COUNT:
                self.channels[number].arrived.append(frames)
                self.channels[number].unchecked = True

    def send(self, message: bytes) -> None:
        """With no client it is dropped, as ZeroMQ would."""
        if self.unsent:
            self.unsent += message
        elif self.client and (sent := send_some(self.client, message)) < len(message):
            self.unsent += memoryview(message)[sent:]
            self.poller.modify(self.client, select.EPOLLIN | select.EPOLLOUT)

    def send_rest(self, client: _socket.socket) -> None:
        del self.unsent[: send_some(client, self.unsent)]
        if not self.unsent:
            self.poller.modify(client, select.EPOLLIN)
        self.channels[IOPUB].unchecked = True


def send_some(client: _socket.socket, data: bytes | bytearray) -> int:
    """Returns how many bytes are done with."""
    try:
        return client.send(data, _socket.MSG_NOSIGNAL)
    except BlockingIOError:
        return 0
    except OSError:  # The client has gone, which reading will tell.
        return len(data)
