"""Comm messages on their way to a Jupyter client, and which comms that client knows of.

A client of the kernel itself gets each at once. One that has joined a session gets those of its own
requests, and has to ask for the rest.
"""

from __future__ import annotations

import json
from binascii import b2a_base64
from typing import Any, NamedTuple

from .capture import Capture
from .wire import encode

MOST_WAITING_BYTES = 16 << 20


class CommMessage(NamedTuple):
    kind: str
    comm_id: str
    target: str
    content: bytes
    metadata: bytes
    buffers: list[bytes]

    def size(self) -> int:
        return 1024 + len(self.content) + sum(map(len, self.buffers))

    def as_json(self) -> dict[str, Any]:
        return {
            "type": self.kind,
            "content": json.loads(self.content),
            "metadata": json.loads(self.metadata),
            "buffers": [b2a_base64(each, newline=False).decode() for each in self.buffers],
        }


class Comms:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.is_direct = False  # The client is the kernel's own.
        self.has_client = False
        self.is_listening = False  # The current request is the joined client's.
        self.known: dict[str, str] = {}  # The targets, by comm.
        self.waiting: list[CommMessage] = []
        self.waiting_bytes = 0
        self.is_stale = False  # The worker has to send its widgets' whole state.

    def take(self, message: CommMessage) -> None:
        if self.is_direct or self.is_listening:
            self.pass_on(message)
        elif not self.is_stale:
            self.waiting.append(message)
            self.waiting_bytes += message.size()
            if self.waiting_bytes > MOST_WAITING_BYTES:
                self.lose_track()

    def note(self, kind: str, comm_id: str, target: str) -> None:
        if kind == "comm_open":
            self.known[comm_id] = target
        elif kind == "comm_close":
            self.known.pop(comm_id, None)

    def pass_on(self, message: CommMessage) -> None:
        wire, parent = self.capture.wire, self.capture.parent
        self.note(message.kind, message.comm_id, message.target)
        self.capture.drain()
        if self.is_direct:
            wire.publish(message.kind, parent, message.content, message.metadata, message.buffers)
        else:
            wire.publish("cellkeep_comm", parent, encode(message.as_json()))

    def listen(self) -> None:
        self.has_client = self.is_listening = True
        for message in self.waiting:
            self.pass_on(message)
        self.waiting, self.waiting_bytes = [], 0

    def lose_track(self) -> None:
        """As when another worker has taken over."""
        self.waiting, self.waiting_bytes = [], 0
        self.is_stale = self.has_client

    def info(self, target: object = None) -> dict[str, Any]:
        chosen = {key: each for key, each in self.known.items() if target in (None, each)}
        return {"comms": {key: {"target_name": each} for key, each in chosen.items()}}
