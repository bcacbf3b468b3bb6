"""What a parked copy does with the descriptors that it shares with the live session."""

from __future__ import annotations

import fcntl
import os
import stat
from contextlib import suppress

from .system import open_descriptors, read_file

MEMORY_DEVICES = 1  # The major number of /dev/null, /dev/zero and /dev/urandom.
KEPT_FLAGS = os.O_NONBLOCK | os.O_DIRECTORY


def identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def version(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return identity(status)
    return (*identity(status), status.st_size, status.st_mtime_ns)


def shown(path: str) -> str:
    with suppress(OSError):
        folder = os.path.join(os.getcwd(), "")
        if path.startswith(folder):
            return path[len(folder) :]
    return path


def replace(number: int, source: int) -> None:
    os.dup2(source, number, inheritable=os.get_inheritable(number))


class Descriptor:
    """An open descriptor, as it was when the checkpoint was taken."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.status = os.fstat(number)
        self.flags = fcntl.fcntl(number, fcntl.F_GETFL)
        self.path = os.readlink(f"/proc/self/fd/{number}")
        self.is_file = self.path.startswith("/") and (
            stat.S_ISREG(self.status.st_mode) or stat.S_ISDIR(self.status.st_mode)
        )
        self.writable = self.flags & os.O_ACCMODE != os.O_RDONLY
        self.offset = 0
        self.locks: list[list[str]] = []
        if self.is_file:
            for line in read_file(f"/proc/self/fdinfo/{number}").splitlines():
                if line.startswith("pos:"):
                    self.offset = int(line.split()[1])
                elif line.startswith("lock:"):
                    self.locks.append(line.split()[2:5:2])  # Such as FLOCK and READ.

    def is_stateless(self) -> bool:
        is_device = stat.S_ISCHR(self.status.st_mode)
        return bool(self.flags & os.O_PATH) or (
            is_device and os.major(self.status.st_rdev) == MEMORY_DEVICES
        )

    def refers_to(self, status: os.stat_result) -> bool:
        """A library's at-fork handler may have closed the descriptor, or made a new one."""
        try:
            return identity(os.fstat(self.number)) == identity(status)
        except OSError:
            return False

    def reopen(self) -> str | None:
        """Bring back an unchanged file that was only being read, or else say what is gone."""
        if not self.is_file:
            kind = self.path.replace("anon_inode:", "").split(":")[0].strip("[]")
            return f"{'event loop' if kind == 'eventpoll' else kind} (descriptor {self.number})"
        name = f"file {shown(self.path)}"
        if self.writable:
            return f"{name} (open for writing)"
        if self.locks not in ([], [["FLOCK", "READ"]]):
            return f"{name} (locked)"
        try:
            if version(os.stat(self.path)) != version(self.status):
                return f"{name} (changed since)"
            file = os.open(self.path, os.O_RDONLY | self.flags & KEPT_FLAGS)
            try:
                os.lseek(file, self.offset, os.SEEK_SET)
                if self.locks:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                replace(self.number, file)
            finally:
                os.close(file)
        except OSError as error:
            return f"{name} ({error.strerror})"
        return None


class Descriptors:
    """All that the session has open, apart from the kernel's own links."""

    def __init__(self, links: list[int], pipes: list[int]) -> None:
        streams = [identity(os.fstat(pipe)) for pipe in pipes]
        self.outputs: list[tuple[int, int]] = []  # A descriptor, and which pipe it is a copy of.
        self.held: list[Descriptor] = []
        for number in open_descriptors():
            if number not in links:
                descriptor = Descriptor(number)
                if identity(descriptor.status) in streams:
                    self.outputs.append((number, streams.index(identity(descriptor.status))))
                elif not descriptor.is_stateless():
                    self.held.append(descriptor)

    def release(self) -> None:
        """Let go of pipes, ports and locks, but keep each number taken by one that fails when used.

        Were it closed, a stale object could write into whichever file got the number next.
        """
        self.held = [each for each in self.held if each.refers_to(each.status)]
        dead = os.open(os.devnull, os.O_PATH)
        for descriptor in self.held:
            replace(descriptor.number, dead)
        os.close(dead)

    def reopen(self, repaired: set[int]) -> list[str]:
        null = os.stat(os.devnull)
        dead = [each for each in self.held if each.number not in repaired and each.refers_to(null)]
        notes = (each.reopen() for each in dead)
        return [note for note in notes if note]

    def redirect_outputs(self, pipes: list[int]) -> None:
        for number, stream in self.outputs:
            replace(number, pipes[stream])


def has_writable_file() -> bool:
    descriptors = map(Descriptor, open_descriptors())
    return any(each.is_file and each.writable for each in descriptors)
