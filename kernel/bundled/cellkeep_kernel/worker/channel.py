"""The worker's ways to the front: two pipes for text, and the socket for everything else."""

from __future__ import annotations

import ctypes
import io
import math
import numbers
import os
import select
import sys
from contextlib import suppress
from fcntl import ioctl
from termios import FIONREAD
from typing import Any

from ..shared.packet_socket import PacketSocket, json_encoder
from ..shared.system import close_all, libc, point_at_null

NOTHING = bytes(4)
UNBUFFERED = 2  # _IONBF


def plain(value: Any) -> Any:
    """A JSON form for what displays commonly hold besides JSON's own types."""
    if isinstance(value, (bytes, bytearray)):
        import base64

        return base64.b64encode(value).decode()
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, (set, frozenset, range)):
        return list(value)
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return repr(value)


def strict(value: Any) -> Any:
    """A copy without the keys and numbers that JSON has no form for."""
    if isinstance(value, dict):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [strict(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, (str, int)) else strict(plain(value))


encode_plain = json_encoder(plain)


def encode(content: Any) -> bytes:
    try:
        return encode_plain(content)
    except (ValueError, TypeError):
        return encode_plain(strict(content))


class Pipe(io.RawIOBase):
    """Writes at once, after the front has taken whatever the other pipe holds."""

    mode = "wb"

    def __init__(self, channel: Channel, descriptor: int, name: str) -> None:
        self.channel = channel
        self.descriptor = descriptor
        self.other = 2 - descriptor
        self.name = name

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.descriptor

    def close(self) -> None:
        """Stays open: a block that wraps or closes its stream must not silence later ones."""

    def write(self, data: Any) -> int:
        try:
            behind = ioctl(self.channel.pipes[self.other], FIONREAD, NOTHING) != NOTHING
        except OSError:  # A child process that closed what it inherited.
            behind = False
        if behind:
            self.channel.deliver("sync")
        if type(data) is not bytes:
            data = memoryview(data).tobytes()
        size = len(data)
        while True:
            try:
                written = os.write(self.descriptor, data)
            except BlockingIOError:  # A child process made the shared pipe non-blocking.
                select.select([], [self.descriptor], [])
                continue
            if written == len(data):
                return size
            data = memoryview(data)[written:]


class Channel:
    def __init__(self, socket: int, pipes: list[int]) -> None:
        self.socket = PacketSocket(socket)
        self.pipes = pipes  # Our own copies, whatever a block does to descriptors 1 and 2.
        self.pid = os.getpid()
        point_at_null(0)
        for descriptor, end in enumerate(pipes, 1):
            os.set_inheritable(end, False)
            os.dup2(end, descriptor)
        for descriptor, name in enumerate(("stdout", "stderr"), 1):
            pipe: Any = Pipe(self, descriptor, f"<{name}>")
            stream = io.TextIOWrapper(pipe, "utf-8", "backslashreplace", write_through=True)
            stream.mode = "w"  # type: ignore[misc]
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)
        libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, UNBUFFERED, ctypes.c_size_t(0))

    def deliver(self, kind: str, body: Any = None) -> None:
        """Send, and wait until the front has dealt with it, so that later text stays later.

        The receipt comes by a pipe of its own, which works from any thread or forked child.
        """
        try:
            receipt = list(os.pipe())
        except OSError:  # Out of descriptors: better out of order than lost.
            receipt = []
        try:
            self.socket.send(kind, body, receipt[1:])
            if receipt:
                os.close(receipt.pop())
                os.read(receipt[0], 1)
        except OSError as error:
            if error.errno is None:  # Raised by a block's signal handler, not by the socket.
                raise
        finally:
            close_all(receipt)

    def publish(self, kind: str, content: dict[str, Any]) -> None:
        flush_streams()
        self.deliver("publish", (kind, encode(content)))


def flush_streams() -> None:
    """For streams that a block has put in place of ours."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
