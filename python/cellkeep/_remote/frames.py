"""The frames of a response: each a line of JSON with "type" and "size", and that many bytes."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

from .server import Dropped

LONGEST_HEADER = 16 * 2**20

Header = dict[str, Any]


class Frames:
    """`connect` gives the bytes from an offset on. After `on_drop` returns, it is called again."""

    def __init__(
        self,
        connect: Callable[[int], Generator[bytes, None, None]],
        on_drop: Callable[[Dropped], None] | None = None,
    ) -> None:
        self.connect = connect
        self.on_drop = on_drop
        self.chunks: Generator[bytes, None, None] | None = None
        self.unread = bytearray()
        self.offset = 0

    def receive(self) -> None:
        while True:
            try:
                self.chunks = self.chunks or self.connect(self.offset + len(self.unread))
                if (chunk := next(self.chunks, None)) is None:
                    raise Dropped("the response ended early")
                self.unread += chunk
                return
            except Dropped as dropped:
                self.chunks = None
                if not self.on_drop:
                    raise
                self.on_drop(dropped)

    def take(self, size: int) -> bytearray:
        taken = self.unread[:size]
        del self.unread[:size]
        self.offset += len(taken)
        return taken

    def header(self) -> Header:
        searched = 0
        while (end := self.unread.find(b"\n", searched)) <= 0:
            if end == 0:
                del self.unread[0]  # It only shows that the server is there, and has no offset.
                continue
            if (searched := len(self.unread)) > LONGEST_HEADER:
                raise ValueError("a frame's header is too long")
            self.receive()
        match header := json.loads(self.take(end + 1)):
            case {"type": str(), "size": int(size)} if size >= 0:
                return dict(header)
        raise ValueError("a frame lacks its type or size")

    def pieces(self, header: Header) -> Iterator[bytearray]:
        left = header["size"]
        while left:
            if not self.unread:
                self.receive()
            piece = self.take(left)
            left -= len(piece)
            yield piece

    def body(self, header: Header) -> bytearray:
        body = bytearray()
        for piece in self.pieces(header):
            body += piece
        return body

    def text(self, header: Header) -> str:
        return self.body(header).decode(errors="replace")

    def finish(self) -> None:
        """After the last frame. A response that is read to its end leaves a connection to reuse."""
        with suppress(Dropped):
            next(self.chunks or iter(()), None)

    def close(self) -> None:
        if self.chunks:
            self.chunks.close()
