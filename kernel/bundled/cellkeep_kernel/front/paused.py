"""A paused process, as the front sees it. checkpoint/orders.h has the other side."""

from __future__ import annotations

import _socket
import errno
import os
import struct
from typing import Iterable, NamedTuple, Sequence

from ..shared.packet_socket import PacketSocket, packet_socket_pair
from ..shared.system import Refusal, close_all, memory_file
from .main_loop import MainLoop, Process

(
    PING,
    LEND,
    SAVE,
    COPY,
    PLACE,
    LOCK,
    WATCH,
    MAP,
    ADVISE,
    FIND_LOCKS,
    ADOPT_ORPHANS,
    EXEC,
    SEAL,
    RESUME,
    NOTE_ENTRY,
    ENTER,
    SOCKETS,
) = range(17)
ORDER = struct.Struct("=q5Q")
ANSWER = struct.Struct("=q")
REGION = struct.Struct("=QQ")
ROW = struct.Struct("=4i4IQ")
DESCRIPTORS_PER_PACKET = 200
REGIONS_PER_ORDER = 4096
ANCILLARY_BYTES = _socket.CMSG_SPACE(4 * DESCRIPTORS_PER_PACKET)
ANSWER_SECONDS = 10.0


class Row(NamedTuple):
    """One of the session's descriptors."""

    number: int
    closes_on_exec: int
    flags: int
    kind: int  # As in st_mode.
    device_major: int
    device_minor: int
    special_major: int
    special_minor: int
    inode: int


class Ended(Refusal):
    def __init__(self) -> None:
        super().__init__("the checkpoint's process had ended")


def decode_answer(data: bytes) -> int:
    value: int = ANSWER.unpack(data)[0]
    if value < 0:
        raise OSError(-value, os.strerror(-value))
    return value


class Paused(Process):
    def __init__(self, loop: MainLoop, socket: PacketSocket, pid: int = 0) -> None:
        super().__init__(pid)
        self.loop = loop
        self.socket = socket
        self.own_pid = 0  # The one that it knows, if that is another.

    def close(self) -> None:
        """The session's own process then goes on, and a copy ends."""
        self.socket.close()

    def end(self) -> None:
        self.kill()
        self.close()

    def send(self, kind: int, *values: int, payload: bytes = b"", descriptor: int = -1) -> None:
        order = ORDER.pack(kind, *values, *[0] * (5 - len(values)))
        try:
            self.socket.send_with([descriptor] if descriptor >= 0 else [], order + payload)
        except ConnectionError as error:
            raise Ended from error

    def await_answer(self, is_slow: bool = False) -> None:
        if not self.loop.await_checkpoint(self, self.socket.descriptor, ANSWER_SECONDS, is_slow):
            raise Refusal("the checkpoint's process did not answer")

    def receive(self) -> tuple[bytes, list[int]]:
        self.await_answer()
        try:
            data, rights, _, _ = self.socket.raw.recvmsg(
                ROW.size * DESCRIPTORS_PER_PACKET, ANCILLARY_BYTES, _socket.MSG_CMSG_CLOEXEC
            )
        except ConnectionError as error:
            raise Ended from error
        if not data:
            raise Ended
        return data, list(memoryview(rights[0][2]).cast("i")) if rights else []

    def answer(self) -> int:
        return decode_answer(self.receive()[0])

    def order(self, kind: int, *values: int, payload: bytes = b"", descriptor: int = -1) -> None:
        self.send(kind, *values, payload=payload, descriptor=descriptor)
        self.answer()

    def order_for_regions(
        self, kind: int, regions: Sequence[tuple[int, int]], descriptor: int = -1
    ) -> None:
        for first in range(0, len(regions), REGIONS_PER_ORDER):
            some = regions[first : first + REGIONS_PER_ORDER]
            payload = b"".join(REGION.pack(*each) for each in some)
            self.order(kind, payload=payload, descriptor=descriptor)

    def responds(self) -> bool:
        """Asks, because a process that was just killed takes a while to be seen dead."""
        try:
            self.order(PING)
        except Refusal:
            return False
        return True

    def read_descriptor_table(self) -> list[Row]:
        rows: list[Row] = []
        while not rows or rows[-1].number >= 0:
            rows += map(Row._make, ROW.iter_unpack(self.receive()[0]))
        if failure := rows.pop().flags:
            raise OSError(failure, os.strerror(failure))
        return rows

    def borrow(self, numbers: Sequence[int]) -> list[int]:
        """Duplicates of its descriptors, for the caller to close."""
        lent: list[int] = []
        try:
            for first in range(0, len(numbers), DESCRIPTORS_PER_PACKET):
                some = numbers[first : first + DESCRIPTORS_PER_PACKET]
                self.send(LEND, payload=struct.pack(f"{len(some)}i", *some))
                data, descriptors = self.receive()
                lent += descriptors
                decode_answer(data)
            if len(lent) != len(numbers):
                raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        except BaseException:
            close_all(lent)
            raise
        return lent

    def new_sockets(self, kind: tuple[int, int, int], is_pair: bool) -> list[_socket.socket]:
        """They are in its network, which may not be the front's."""
        self.send(SOCKETS, *kind, is_pair)
        data, descriptors = self.receive()
        decode_answer(data)
        if len(descriptors) != 1 + is_pair:
            close_all(descriptors)
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        return [_socket.socket(*kind, each) for each in descriptors]

    def place(self, descriptor: int, number: int, closes_on_exec: int = 0) -> None:
        self.order(PLACE, number, closes_on_exec, descriptor=descriptor)

    def begin_copy(self, as_child: bool = False, will_exec: bool = False) -> Paused:
        """The copy is the front's child, unless it is to be this process's."""
        socket, far = packet_socket_pair()
        try:
            self.send(COPY, as_child, 0, will_exec, descriptor=far)
        finally:
            os.close(far)
        return Paused(self.loop, socket)

    def finish_copy(self, copy: Paused) -> Paused:
        """Returns once the copy has let go of all descriptors."""
        try:
            self.await_answer(is_slow=True)
            self.answer()
            copy.pid = copy.answer()
        except BaseException:
            copy.close()
            raise
        self.loop.exits.pop(copy.pid, None)  # An earlier process had that pid.
        return copy

    def copy(self, as_child: bool = False, will_exec: bool = False) -> Paused:
        """One that will exec shares this one's memory until then, and is never woken."""
        return self.finish_copy(self.begin_copy(as_child, will_exec))

    def execute(self, folder: str, command: list[str], environment: Iterable[str]) -> None:
        words = (folder, *command, *environment)
        file = memory_file(b"".join(os.fsencode(word) + b"\0" for word in words))
        try:
            self.order(EXEC, len(command), descriptor=file)
        except Ended:  # The exec has closed the socket.
            return
        finally:
            os.close(file)
