"""Pipes. One that the session holds both ends of is made anew, with what was in it."""

from __future__ import annotations

import ctypes
import fcntl
import os

from ...shared.system import F_GETPIPE_SZ, F_SETPIPE_SZ, close_all, is_hung_up, libc, unread_bytes
from ..paused import Row
from .revival import Description, Gone, Revival

SPLICE_F_NONBLOCK = 2


def new_pipe(capacity: int) -> tuple[int, int]:
    ends = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    try:
        if capacity != fcntl.fcntl(ends[0], F_GETPIPE_SZ):
            fcntl.fcntl(ends[0], F_SETPIPE_SZ, capacity)
    except OSError:
        close_all(ends)
        raise
    return ends


class Pipe:
    def __init__(self) -> None:
        self.has_reader = self.has_writer = self.is_finished = False
        self.capacity = 0
        self.content = b""

    def look_into(self, reader: int) -> None:
        self.has_reader = True
        self.is_finished = is_hung_up(reader)
        self.capacity = fcntl.fcntl(reader, F_GETPIPE_SZ)
        if size := unread_bytes(reader):
            ends = new_pipe(self.capacity)
            try:
                libc.tee(reader, ends[1], ctypes.c_size_t(size), SPLICE_F_NONBLOCK)
                self.content = os.read(ends[0], unread_bytes(ends[0]))
            finally:
                close_all(ends)

    def ends(self, revival: Revival) -> tuple[int, int]:
        if self not in revival.made:
            ends = revival.made[self] = tuple(map(revival.own, new_pipe(self.capacity)))
            os.write(ends[1], self.content)
        reader, writer = revival.made[self]
        return reader, writer


class PipeEnd(Description):
    def __init__(self, rows: list[Row], pipe: Pipe) -> None:
        super().__init__(rows, "pipe")
        self.pipe = pipe
        self.writes = self.flags & os.O_ACCMODE != os.O_RDONLY

    def open(self, revival: Revival) -> int:
        pipe = self.pipe
        if not (pipe.has_reader and (pipe.has_writer or pipe.is_finished)):
            raise Gone(self.name)
        return self.with_flags(os.dup(pipe.ends(revival)[self.writes]))

    def open_dead(self) -> int:
        """The wrong end of a broken pipe: using it fails, and an event loop gets to know."""
        reader, writer = os.pipe()
        os.close(writer if self.writes else reader)
        return reader if self.writes else writer


class Pipes:
    def __init__(self) -> None:
        self.by_inode: dict[int, Pipe] = {}

    def describe(self, rows: list[Row], descriptor: int) -> Description:
        end = PipeEnd(rows, self.by_inode.setdefault(rows[0].inode, Pipe()))
        if end.writes:
            end.pipe.has_writer = True
        else:
            end.pipe.look_into(descriptor)
        return end
