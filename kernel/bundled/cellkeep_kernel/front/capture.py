"""The front's end of the worker's descriptors 1 and 2: reading, batching and publishing."""

from __future__ import annotations

import codecs
import fcntl
import json
import os
import select
import time
from contextlib import suppress

from ..shared.system import F_SETPIPE_SZ, reuse_freed_memory, unread_bytes
from .wire import Request, Wire, encode

BATCH_SECONDS = 0.02
BATCH_CHARACTERS = 128 * 1024
MESSAGE_BYTES = 256 * 1024
PIPE_BYTES = 64 * 1024
# Only for a pipe that has been found full: the system limits the total of a user's pipes.
WIDE_PIPE_BYTES = 256 * 1024
# After a small read the pipes are left alone this long, so that each print need not wake us.
REST_SECONDS = 0.001


class Capture:
    def __init__(self, wire: Wire, ends: list[int]) -> None:
        reuse_freed_memory(8 * MESSAGE_BYTES)
        self.wire = wire
        self.write_ends = ends[1::2]  # For later workers.
        self.inodes = [os.fstat(end).st_ino for end in self.write_ends]
        self.names = dict(zip(ends[::2], ("stdout", "stderr")))
        self.narrow = set(self.names)
        decoder = codecs.getincrementaldecoder("utf-8")
        self.decoders = {pipe: decoder("replace") for pipe in self.names}
        # Edge-triggered epoll lists the pipes in the order in which they were written to.
        self.pipes = select.epoll()
        for pipe in self.names:
            os.set_blocking(pipe, False)
            self.pipes.register(pipe, select.EPOLLIN | select.EPOLLET)
        for end in ends:
            os.set_inheritable(end, False)
        self.parent: Request | None = None
        self.name = "stdout"
        self.text = ""
        self.due = 0.0
        self.rest_until = 0.0
        self.start_up_text: str | None = ""  # Held back while a worker starts.

    def begin(self, request: Request) -> None:
        self.drain()
        self.parent = request
        self.due = self.rest_until = 0.0

    def read(self) -> None:
        total = 0
        for pipe, _ in self.pipes.poll(0, 2):
            try:
                data = os.read(pipe, max(PIPE_BYTES, unread_bytes(pipe)))
            except BlockingIOError:
                continue
            total += len(data)
            if pipe in self.narrow and len(data) > PIPE_BYTES * 3 // 4:
                self.narrow.remove(pipe)
                with suppress(OSError):
                    fcntl.fcntl(pipe, F_SETPIPE_SZ, WIDE_PIPE_BYTES)
            self.add(self.names[pipe], self.decoders[pipe].decode(data))
        if 0 < total < PIPE_BYTES // 16:
            self.rest_until = time.monotonic() + REST_SECONDS

    def add(self, name: str, text: str) -> None:
        if self.start_up_text is not None:
            self.start_up_text = (self.start_up_text + text)[-PIPE_BYTES:]
        elif text:
            if name != self.name:
                self.flush()
                self.name = name
            self.text += text
            if len(self.text) >= BATCH_CHARACTERS:
                self.flush()

    def flush(self) -> None:
        if self.text:
            self.publish(self.text)
            self.text = ""
            self.due = time.monotonic() + BATCH_SECONDS

    def publish(self, text: str) -> None:
        # The default encoder is the quicker by far, but would triple the size of other scripts.
        quoted = json.dumps(text).encode() if text.isascii() else encode(text)
        content = b'{"name":"%s","text":%s}' % (self.name.encode(), quoted)
        if len(content) <= MESSAGE_BYTES:
            self.wire.publish("stream", self.parent, content)
        else:
            self.publish(text[: len(text) // 2])
            self.publish(text[len(text) // 2 :])

    def drain(self, final: bool = False) -> None:
        """Publish all that has been written; if final, an unfinished character too."""
        self.read()
        if final:
            for pipe, decoder in self.decoders.items():
                self.add(self.names[pipe], decoder.decode(b"", True))
        self.flush()
