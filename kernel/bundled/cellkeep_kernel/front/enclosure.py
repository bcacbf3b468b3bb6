"""The namespaces of an isolated fork, as its source's front sees them."""

from __future__ import annotations

import _socket
import os
import stat
import struct
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Iterable, Iterator

from ..shared.packet_socket import packet_socket_pair
from ..shared.system import Refusal
from .paused import ANSWER, COPY, ENTER, Ended, Paused, decode_answer
from .resources.files import CONTENT_LIMIT, File, Files

CLONE_NEWNET = 0x40000000
OTHER_NAMESPACES = 0x38020000  # Of pids, users, IPC and mounts.
KERNEL_PID = 3  # See stream/isolation_messages.h.
SENDER = struct.Struct("=i8x")


def pour(path: str, descriptor: int) -> None:
    with open(path, "rb") as original:
        while os.sendfile(descriptor, original.fileno(), None, 1 << 30):
            continue


def is_alike(one: os.stat_result, other: os.stat_result) -> bool:
    return (one.st_size, one.st_mtime_ns) == (other.st_size, other.st_mtime_ns)


class Enclosure:
    def __init__(self, facts: dict[str, Any]) -> None:
        self.pid = int(facts["pid"])  # Of its process 1.
        self.root = f"/proc/{self.pid}/root"
        self.has_own_network = not facts["keeps_host"]
        with open(self.root + facts["filter"], "rb") as file:
            self.filter = file.read()

    def copy_in(self, outside: Paused) -> Paused:
        """A copy that is inside, a child of process 1, and will exec."""
        namespaces = OTHER_NAMESPACES | CLONE_NEWNET * self.has_own_network
        copy = self.copy_by(outside, ENTER, self.pid, namespaces, True, payload=self.filter)
        if copy.own_pid != KERNEL_PID:
            copy.end()
            raise Refusal("another process had entered the fork's namespaces")
        return copy

    def child_of(self, inside: Paused) -> Paused:
        return self.copy_by(inside, COPY, True)

    def copy_by(self, parent: Paused, kind: int, *values: int, payload: bytes = b"") -> Paused:
        """The copy knows only the pid that it has inside. Linux tells which it has here."""
        socket, far = packet_socket_pair()
        copy = Paused(parent.loop, socket)
        with ExitStack() as on_failure:
            on_failure.callback(copy.close)
            try:
                socket.raw.setsockopt(_socket.SOL_SOCKET, _socket.SO_PASSCRED, 1)
                parent.send(kind, *values, payload=payload, descriptor=far)
            finally:
                os.close(far)
            parent.await_answer(is_slow=True)
            parent.answer()
            copy.await_answer()
            answer, senders, _, _ = socket.raw.recvmsg(ANSWER.size, _socket.CMSG_SPACE(SENDER.size))
            if not answer:
                raise Ended
            copy.own_pid, (copy.pid,) = decode_answer(answer), SENDER.unpack(senders[0][2])
            socket.raw.setsockopt(_socket.SOL_SOCKET, _socket.SO_PASSCRED, 0)
            on_failure.pop_all()
        return copy

    def carry_in(self, paths: Iterable[str]) -> None:
        """On the host, a fork's temporary folders begin without the session's own files."""
        for path in sorted(paths):
            if os.path.lexists(self.root + path):
                continue
            with suppress(OSError):
                status = os.lstat(path)
                os.makedirs(os.path.dirname(self.root + path), exist_ok=True)
                if stat.S_ISREG(status.st_mode):
                    self.copy_file(path, status)
                elif stat.S_ISLNK(status.st_mode):
                    os.symlink(os.readlink(path), self.root + path)
                elif stat.S_ISDIR(status.st_mode):
                    os.mkdir(self.root + path, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
                    self.carry_in(os.path.join(path, name) for name in os.listdir(path))

    def copy_file(self, path: str, status: os.stat_result) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
        copy = os.open(self.root + path, flags, status.st_mode & 0o777)
        try:
            pour(path, copy)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(copy)

    def bring_up_to_date(self, file: File) -> None:
        """The fork's files were copied before the checkpoint, and by their times, which a write
        through a mapping may not change."""
        copy = os.stat(self.root + file.path)
        if os.path.samestat(copy, file.status):
            return
        if file.is_mapped_for_writing and not file.is_databases_index:
            # This moves its time of change, so a later fork does not get what was frozen just now.
            with suppress(OSError):
                os.chown(file.path, -1, -1)
        if file.has_changed():
            return
        if file.is_mapped_for_writing or not is_alike(copy, file.status):
            self.copy_file(file.path, file.status)
        elif file.is_written:  # In an overlay, it gets another inode when it is first opened so.
            os.close(os.open(self.root + file.path, os.O_WRONLY))

    def follow_named(self, file: File) -> None:
        is_regular = stat.S_ISREG(file.status.st_mode)
        if is_regular:
            self.carry_in([file.path])
            with suppress(OSError):
                self.bring_up_to_date(file)
        file.way = self.root + file.path
        with suppress(OSError):
            copy = os.stat(file.way)
            is_same = is_alike(copy, file.status) if is_regular else stat.S_ISDIR(copy.st_mode)
            if is_same and not os.path.samestat(copy, file.status):
                file.status, file.is_copied = copy, True

    def follow_nameless(self, file: File, cleanup: ExitStack) -> None:
        """A small one is copied into memory, as for any fork."""
        is_regular = stat.S_ISREG(file.status.st_mode)
        if is_regular and file.status.st_size <= CONTENT_LIMIT and not file.has_changed():
            return
        is_whole, original, file.way = is_regular and not file.has_changed(), file.way, ""
        if is_whole:
            with suppress(OSError):
                copy = os.open(self.root + "/tmp", os.O_RDWR | os.O_TMPFILE, 0o600)
                cleanup.callback(os.close, copy)
                pour(original, copy)
                file.way, file.status = f"/proc/self/fd/{copy}", os.fstat(copy)
                file.is_copied = True

    @contextmanager
    def files_inside(self, files: Files) -> Iterator[None]:
        """Meanwhile, each of a snapshot's files stands for the one at its path in here."""
        with ExitStack() as cleanup:
            for file in files.by_inode.values():
                before = {"way": file.way, "status": file.status, "is_copied": False}
                cleanup.callback(vars(file).update, before)
                if file.content is not None:
                    continue
                if file.handle < 0:
                    self.follow_named(file)
                else:
                    self.follow_nameless(file, cleanup)
            yield
