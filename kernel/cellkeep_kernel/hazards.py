"""What a fork leaves behind: threads, child processes and timers."""

from __future__ import annotations

import os
import signal
import sys
import threading
from typing import Iterator

from . import libraries
from .system import Refusal, read_file

PF_EXITING = 4
# Native threads whose libraries look after forks themselves.
FORK_SAFE_THREADS = ("jemalloc_bg_thd", "arrow-")
TIMERS = (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)


def tasks(folder: str) -> Iterator[tuple[int, str, list[str]]]:
    """The id, name and later stat fields of each process or thread in a /proc folder."""
    for entry in filter(str.isdecimal, os.listdir(folder)):
        head, _, fields = read_file(f"{folder}/{entry}/stat").rpartition(")")
        if fields:
            yield int(entry), head.partition("(")[2], fields.split()


def other_threads() -> list[str]:
    return [
        name
        for number, name, fields in tasks("/proc/self/task")
        if number != os.getpid()
        and not int(fields[6]) & PF_EXITING
        and not name.startswith(FORK_SAFE_THREADS)
    ]


def refuse_python_threads() -> None:
    if len(sys._current_frames()) == 1:
        return
    libraries.stop_helper_threads()
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    for ident in sys._current_frames().keys() - {threading.get_ident()}:
        raise Refusal(f"thread {names.get(ident, ident)} was alive")


def refuse_native_threads(threads: list[str], maps: str) -> None:
    """Threads with names of their own belong to runtimes, such as polars', that hang in a fork."""
    for name in sorted(set(threads) - {read_file("/proc/self/comm").rstrip("\n")}):
        raise Refusal(f"native thread {name} was alive")
    if "/dev/nvidia" in maps:
        raise Refusal("CUDA was in use")


def unexplained_threads() -> list[str]:
    """Call just after a fork, for which BLAS stops its threads. Arrow's restart in the copy."""
    count = 0 if "pyarrow" in sys.modules else len(other_threads())
    return [f"{count} native thread{'s' * (count > 1)} of an unknown library"] if count else []


def children_and_timers() -> list[str]:
    notes = ["signal timer"] if any(signal.getitimer(timer)[0] for timer in TIMERS) else []
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return notes
    helpers = libraries.helper_processes()
    return notes + [
        f"child process {pid} ({name})"
        for pid, name, fields in tasks("/proc")
        if int(fields[1]) == os.getpid() and pid not in helpers
    ]
