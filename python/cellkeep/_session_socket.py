"""A connection to a named session, in the frames of servers/socket/frames.h."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ._errors import UnavailableError

PROTOCOL = 1

Header = dict[str, Any]


class SessionSocket:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.lock = threading.Lock()
        self.pid = os.getpid()

    @classmethod
    def to_new_host(cls, name: str) -> SessionSocket:
        """The process ends with its last session, and a session with its owner's connection."""
        from _cellkeep import COMMAND

        ours, theirs = socket.socketpair()
        with theirs:
            command = [COMMAND, "session", "host", "--", name]
            try:
                host = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError as error:
                ours.close()
                raise UnavailableError(f"cannot start the session's process: {error}") from None
        threading.Thread(target=host.wait, name="cellkeep-host", daemon=True).start()
        return cls(ours)

    @classmethod
    def to_session(cls, name: str) -> SessionSocket:
        path = os.environ.get("CELLKEEP_SESSION_DIR") or f"/tmp/cellkeep-sessions-{os.geteuid()}"
        connection = socket.socket(socket.AF_UNIX)
        try:
            folder = os.open(path, os.O_PATH)
            try:
                connection.connect(f"/proc/self/fd/{folder}/{name}")
            finally:
                os.close(folder)
        except OSError as error:
            connection.close()
            raise UnavailableError(f"cannot reach the session '{name}': {error}") from None
        return cls(connection)

    def send(self, kind: str, body: bytes = b"", /, **fields: Any) -> None:
        """A session that has gone is noticed by whoever reads."""
        given = {key: value for key, value in fields.items() if value is not None}
        header = json.dumps({**given, "type": kind, "size": len(body), "protocol": PROTOCOL})
        with self.lock, suppress(OSError):
            try:
                self.connection.sendall(b"%s\n%s" % (header.encode(), body), socket.MSG_NOSIGNAL)
            except KeyboardInterrupt:
                if len(body) > 2**16:  # Half a frame may have gone, and nothing could follow it.
                    self.hang_up()
                raise

    def frames(self) -> Iterator[tuple[Header, bytes]]:
        with self.connection, self.connection.makefile("rb") as stream, suppress(OSError):
            while (line := stream.readline()).endswith(b"\n"):
                header = json.loads(line)
                body = stream.read(header["size"])
                if len(body) == header["size"]:
                    yield header, body

    def hang_up(self) -> None:
        if self.pid == os.getpid():
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)
