"""System calls that the standard library lacks, and readers for /proc."""

from __future__ import annotations

import _thread
import ctypes
import fcntl
import os
import resource
import select
import signal
import sys
import termios
import time
from contextlib import contextmanager, suppress
from typing import Any, Iterable, Iterator

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
SYS_PIDFD_OPEN = 434  # On every processor.
MFD_CLOEXEC = 1
MFD_ALLOW_SEALING = 2
F_SETPIPE_SZ = 1031
F_GETPIPE_SZ = 1032
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_MMAP_MAX = -4
SQLITE_HEADER = b"SQLite format 3\0"

libc = ctypes.PyDLL(None, use_errno=True)


class Refusal(Exception):
    """No copy of the session can be made. The text is a phrase that says why."""

    def __init__(self, reason: str, remedy: str | None = None) -> None:
        super().__init__(reason)
        self.remedy = remedy  # A sentence without its full stop.


def checked(result: int) -> int:
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def open_process(pid: int) -> int:
    """A pidfd. Some builds of Python, such as conda's, lack os.pidfd_open."""
    return checked(libc.syscall(SYS_PIDFD_OPEN, pid, 0))


def prctl(option: int, value: int) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def reuse_freed_memory(size: int) -> None:
    """Else glibc gives back each large buffer, and faults the next one in page by page."""
    if hasattr(libc, "mallopt"):
        libc.mallopt(M_MMAP_THRESHOLD, size)
        libc.mallopt(M_TRIM_THRESHOLD, size)


def die_with(front: int) -> None:
    """Tie this process to the front, once the forks between the two have gone."""
    while os.getppid() != front:
        try:
            os.kill(front, 0)
        except OSError:
            os._exit(1)
        if "\nState:\tZ" in read_file(f"/proc/{front}/status"):
            os._exit(1)
        time.sleep(0.0002)
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != front:
        os._exit(1)


def end_with(parent: int) -> None:
    """PR_SET_PDEATHSIG will not do here: it fires when the thread that started us ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    _thread.start_new_thread(watch, ())


def unread_bytes(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, b"\0\0\0\0"), sys.byteorder)


def is_hung_up(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLHUP)
    return any(events & select.POLLHUP for _, events in poller.poll(0))


def read_file(path: str) -> str:
    """The text of a /proc or /sys file; empty when it is not there."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return ""
    try:
        return os.fsdecode(b"".join(iter(lambda: os.read(descriptor, 65536), b"")))
    except OSError:
        return ""
    finally:
        os.close(descriptor)


def open_descriptors() -> list[int]:
    names = os.listdir("/proc/self/fd")
    # The listing's own descriptor is closed by now.
    return [int(name) for name in names if os.path.lexists(f"/proc/self/fd/{name}")]


def close_all(descriptors: Iterable[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def point_at_null(*descriptors: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(null, descriptor)
    if null in descriptors:
        os.set_inheritable(null, True)
    else:
        os.close(null)


def memory_file(content: bytes = b"", flags: int = 0) -> int:
    descriptor = checked(libc.memfd_create(b"cellkeep", MFD_CLOEXEC | flags))
    try:
        with open(descriptor, "wb", closefd=False) as file:
            file.write(content)
            file.seek(0)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


@contextmanager
def most_descriptors() -> Iterator[None]:
    """Lifts the limit on open files for a while. Left so, later workers would inherit it."""
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (usual[1], usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)


def shown(path: str) -> str:
    """Relative, if it is in the current folder."""
    with suppress(OSError):
        folder = os.path.join(os.getcwd(), "")
        if path.startswith(folder):
            return path[len(folder) :]
    return path


def loaded(module: str, attribute: str) -> Any:
    """None unless something has imported the module. It sets off no lazy import."""
    return getattr(sys.modules.get(module), "__dict__", {}).get(attribute)


def point_at_nothing(number: int) -> None:
    """Keep a descriptor's number taken, by one that fails when used."""
    dead = os.open(os.devnull, os.O_PATH)
    os.dup2(dead, number, inheritable=False)
    os.close(dead)


def replace_default(function: Any, old: object, new: object) -> None:
    """Among the default values of a function's arguments."""
    function.__defaults__ = tuple(new if each is old else each for each in function.__defaults__)
