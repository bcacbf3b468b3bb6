"""Messages between the kernel's own processes, over a Unix packet socket.

Every packet names its sender. Threads and forked children can therefore share one socket with no
lock, and a message cut short by an interrupt spoils no other.
"""

from __future__ import annotations

import _socket
import _thread
import json
import marshal
import os
import struct
from typing import Any, Callable, Iterator, NamedTuple, Sequence

HEADER = struct.Struct("=IQ??")  # process, thread, first packet, last packet
PAYLOAD_BYTES = 60_000
ANCILLARY_BYTES = _socket.CMSG_SPACE(4 * 4)


class Message(NamedTuple):
    kind: str
    body: Any
    descriptors: list[int]


def json_encoder(default: Callable[[Any], Any] | None = None) -> Callable[[Any], bytes]:
    """An encoder of strict JSON in valid UTF-8: lone surrogates become question marks."""
    encode = json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=default
    ).encode
    return lambda value: encode(value).encode("utf-8", "replace")


def packet_socket_pair() -> tuple[PacketSocket, int]:
    """A socket, and the descriptor of its other end."""
    near, far = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    return PacketSocket(near.detach()), far.detach()


def packets(kind: str, body: Any) -> Iterator[bytes]:
    data = marshal.dumps((kind, body))
    for start in range(0, len(data), PAYLOAD_BYTES):
        end = start + PAYLOAD_BYTES
        header = HEADER.pack(os.getpid(), _thread.get_ident(), start == 0, end >= len(data))
        yield header + data[start:end]


class PacketSocket:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.raw = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET, 0, descriptor)
        self.raw.setblocking(True)  # Whatever default timeout a block has set.
        self.partial: dict[tuple[int, int], list[bytes]] = {}
        os.set_inheritable(descriptor, False)

    def close(self) -> None:
        self.raw.close()

    def send_packet(self, packet: bytes, descriptors: Sequence[int], flags: int = 0) -> None:
        """Descriptors travel with the last packet of a message."""
        self.send_with(descriptors if HEADER.unpack_from(packet)[3] else (), packet, flags)

    def send_with(self, descriptors: Sequence[int], packet: bytes, flags: int = 0) -> None:
        rights = []
        if descriptors:
            numbers = struct.pack(f"{len(descriptors)}i", *descriptors)
            rights.append((_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers))
        self.raw.sendmsg([packet], rights, flags | _socket.MSG_NOSIGNAL)

    def send(self, kind: str, body: Any = None, descriptors: Sequence[int] = ()) -> None:
        for packet in packets(kind, body):
            self.send_packet(packet, descriptors)

    def receive(self, wait: bool = True) -> Message | None:
        """The next message, or None if there is no whole one yet. Raises EOFError at the end."""
        flags = _socket.MSG_CMSG_CLOEXEC | (0 if wait else _socket.MSG_DONTWAIT)
        while True:
            try:
                packet, rights, _, _ = self.raw.recvmsg(
                    HEADER.size + PAYLOAD_BYTES, ANCILLARY_BYTES, flags
                )
            except BlockingIOError:
                return None
            except ConnectionResetError:  # Said once; what the peer sent can still be read.
                continue
            if not packet:
                raise EOFError
            process, thread, first, last = HEADER.unpack_from(packet)
            parts = self.partial.pop((process, thread), [])
            if first:
                parts = []
            elif not parts:  # A restored thread's, whose start went to the socket before this one.
                continue
            parts.append(packet[HEADER.size :])
            if last:
                kind, body = marshal.loads(b"".join(parts))
                return Message(
                    kind, body, list(memoryview(rights[0][2]).cast("i")) if rights else []
                )
            self.partial[process, thread] = parts
