"""System calls that the standard library lacks, and readers for /proc."""

from __future__ import annotations

import ctypes
import fcntl
import os
import signal
import sys
import termios
import time
from typing import Iterable

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3

# PyDLL keeps the interpreter lock during a call, which fork needs.
libc = ctypes.PyDLL(None, use_errno=True)


class Refusal(Exception):
    """No copy of the session can be made. The text is a phrase that says why."""


def checked(result: int) -> int:
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def exact_fork() -> int:
    """Fork without Python's at-fork handlers, so that neither side's objects change."""
    return checked(libc.fork())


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


def unread_bytes(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, b"\0\0\0\0"), sys.byteorder)


def read_file(path: str) -> str:
    """The text of a /proc or /sys file; empty when it is not there."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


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


def replace_process(command: list[str], environment: dict[str, str], keep: list[int]) -> None:
    """Exec with default signal handling, and no descriptors but 0 to 2 and those to keep."""
    for descriptor in open_descriptors():
        os.set_inheritable(descriptor, descriptor <= 2 or descriptor in keep)
    for number in signal.valid_signals():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.execve(command[0], command, environment)
