"""The Jupyter wire protocol: signatures and framing."""

from __future__ import annotations

import hmac
import json
import os
import signal
import time
from collections import deque
from typing import Any, Iterator, Protocol, Sequence

from ..shared.packet_socket import json_encoder
from .direct_sockets import DELIMITER, DirectSockets

PROTOCOL_VERSION = "5.3"
REMEMBERED_SIGNATURES = 4096
MOST_DIVERTED_BYTES = 48 << 20

encode = json_encoder()


class Request:
    def __init__(self, socket: Socket, route: list[bytes], parts: list[bytes]) -> None:
        self.socket = socket
        self.route = route
        self.header = parts[0]
        header = json.loads(parts[0])
        self.kind = str(header["msg_type"])
        self.id = header["msg_id"]
        self.metadata: dict[str, Any] = dict(json.loads(parts[2]))
        self.content: dict[str, Any] = dict(json.loads(parts[3]))
        self.buffers = parts[4:]
        self.interrupted = False
        self.killed = False
        self.aborted = False
        self.has_files_back = False


class Socket(Protocol):
    """One channel."""

    descriptor: int  # When it is readable, set `unchecked`.
    unchecked: bool  # Whether to call arrivals().

    def send(self, frames: list[bytes]) -> None:
        """IOPub raises BlockingIOError when it is full."""

    def arrivals(self) -> Iterator[list[bytes]]: ...


class Sockets(Protocol):
    @property
    def channels(self) -> Sequence[Socket]:
        """Shell, IOPub, stdin, control and heartbeat."""

    def close(self) -> None:
        """Waits a little for what has not gone yet."""


def open_sockets(settings: dict[str, Any]) -> Sockets:
    if settings.get("cellkeep_direct"):
        return DirectSockets(f"{settings['ip']}-{settings['shell_port']}")
    from .zmq_sockets import ZmqSockets

    return ZmqSockets(settings)


class Diversion:
    """Takes messages in place of IOPub: comms' alone, or all output too."""

    def __init__(self, takes_output: bool) -> None:
        self.takes_output = takes_output
        self.messages: list[tuple[str, bytes]] = []
        self.size = 0

    def takes(self, kind: str, content: bytes) -> bool:
        if kind == "status" or not (self.takes_output or kind == "cellkeep_comm"):
            return False
        self.size += len(content) + 64
        if self.size <= MOST_DIVERTED_BYTES:
            self.messages.append((kind, content))
        return True


class Wire:
    def __init__(self, connection_file: str) -> None:
        with open(connection_file, "rb") as file:
            settings = json.load(file)
        self.key = settings.get("key", "").encode()
        digest = (settings.get("signature_scheme") or "hmac-sha256").partition("-")[2]
        self.signer = hmac.new(self.key, digestmod=digest)
        self.seen: dict[bytes, None] = {}
        self.session = os.urandom(16).hex()
        self.sent = 0
        self.backlog: deque[list[bytes]] = deque()  # What IOPub has had no room for.
        self.diversion: Diversion | None = None
        self.sockets = open_sockets(settings)
        self.shell, self.iopub, self.stdin, self.control, self.heartbeat = self.sockets.channels

    def close(self) -> None:
        """A signal, such as a killed worker's SIGCHLD, would end the wait for the last reply."""
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        self.sockets.close()

    def sign(self, parts: list[bytes]) -> bytes:
        if not self.key:
            return b""
        signer = self.signer.copy()
        for part in parts:
            signer.update(part)
        return signer.hexdigest().encode()

    def requests(self, socket: Socket) -> Iterator[Request]:
        """What has arrived, less anything malformed, wrongly signed or replayed."""
        for frames in socket.arrivals():
            try:
                start = frames.index(DELIMITER)
                signature, parts = frames[start + 1], frames[start + 2 : start + 6]
                if self.key:
                    if signature in self.seen or not hmac.compare_digest(
                        signature, self.sign(parts)
                    ):
                        continue
                    self.seen[signature] = None
                    if len(self.seen) > REMEMBERED_SIGNATURES:
                        del self.seen[next(iter(self.seen))]
                request = Request(socket, frames[:start], frames[start + 2 :])
            except (ValueError, LookupError, TypeError, RecursionError):
                continue
            yield request

    def frames(
        self, kind: str, parent: Request | None, content: bytes, metadata: bytes
    ) -> list[bytes]:
        self.sent += 1
        header = (
            f'{{"msg_id":"{self.session}_{self.sent}","msg_type":"{kind}","username":"kernel",'
            f'"session":"{self.session}","date":"{timestamp()}","version":"{PROTOCOL_VERSION}"}}'
        )
        parts = [header.encode(), parent.header if parent else b"{}", metadata, content]
        return [DELIMITER, self.sign(parts), *parts]

    def reply(self, request: Request, content: dict[str, Any], metadata: bytes = b"{}") -> None:
        kind = request.kind.replace("_request", "_reply")
        request.socket.send(request.route + self.frames(kind, request, encode(content), metadata))

    def ask_for_input(self, request: Request, content: bytes) -> None:
        self.stdin.send(request.route + self.frames("input_request", request, content, b"{}"))

    def publish(
        self,
        kind: str,
        parent: Request | None,
        content: bytes,
        metadata: bytes = b"{}",
        buffers: Sequence[bytes] = (),
    ) -> None:
        if self.diversion and self.diversion.takes(kind, content):
            return
        self.backlog.append(
            [kind.encode(), *self.frames(kind, parent, content, metadata), *buffers]
        )
        if len(self.backlog) == 1:
            self.send_backlog()

    def publish_status(self, parent: Request | None, state: bytes) -> None:
        self.publish("status", parent, b'{"execution_state":"%s"}' % state)

    def send_backlog(self) -> None:
        try:
            while self.backlog:
                self.iopub.send(self.backlog[0])
                self.backlog.popleft()
        except BlockingIOError:
            pass


def timestamp() -> str:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{nanoseconds // 1000:06}Z"
