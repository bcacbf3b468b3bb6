"""The connection to the library, over which an image goes."""

from __future__ import annotations

import _socket

SIZE_BYTES = 8
PIECE_BYTES = 1 << 20


class Stream:
    """It blocks. To cancel, or at the deadline, the library closes its end."""

    def __init__(self, path: str) -> None:
        self.socket = _socket.socket(_socket.AF_UNIX)
        self.sent = 0
        try:
            self.socket.setsockopt(_socket.SOL_SOCKET, _socket.SO_SNDBUF, 2 * PIECE_BYTES)
            self.socket.connect(path)
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self.socket.close()

    def send(self, data: bytes | memoryview) -> None:
        self.socket.sendall(data, _socket.MSG_NOSIGNAL)
        self.sent += len(data)

    def receive(self, size: int) -> bytearray:
        """It reads no further, since the loader takes the rest."""
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := self.socket.recv_into(rest)):
                raise ConnectionError("the image ends early")
            rest = rest[count:]
        return data

    def send_part(self, data: bytes) -> None:
        self.send(len(data).to_bytes(SIZE_BYTES, "big"))
        self.send(data)

    def receive_part(self) -> bytearray:
        return self.receive(int.from_bytes(self.receive(SIZE_BYTES), "big"))
