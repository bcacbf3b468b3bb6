"""Runs work in a copy of this process, where nothing that it does can reach the session."""

from __future__ import annotations

import ctypes
import fcntl
import functools
import gc
import json
import mmap
import os
import select
import signal
import stat
import sys
import time
import warnings
from contextlib import suppress
from typing import Any, Callable, NoReturn

NO_STEP = -1
LOOK_EVERY = 0.25
# A copy has none of the session's threads, so what waits for one waits for ever.
LONGEST_SLEEP = 3.0
PR_SET_PDEATHSIG = 1


class Stopped(Exception):
    """The copy did not get through `step`."""

    def __init__(self, step: int, reason: str) -> None:
        super().__init__(reason)
        self.step = step


@functools.lru_cache(maxsize=None)
def fork_handlers() -> list[list[Any]]:
    """The interpreter's own lists of what os.register_at_fork was given."""
    marker = functools.partial(int)
    os.register_at_fork(before=marker, after_in_parent=marker, after_in_child=marker)
    gc.unfreeze()
    return [each for each in gc.get_referrers(marker) if type(each) is list]


def fork_without_handlers() -> int:
    """They are for children that go their own way: they reseed generators and empty caches."""
    lists = fork_handlers()
    handlers = [each[:] for each in lists]
    try:
        for each in lists:
            each.clear()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That there are threads.
            return os.fork()
    finally:
        for each, held in zip(lists, handlers):
            each[:0] = held


def open_descriptors() -> list[int]:
    return [int(name) for name in os.listdir("/proc/self/fd")]


def disconnect(kept: list[int]) -> None:
    """Files can still be read, from an offset of the copy's own. The rest leads nowhere."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in set(open_descriptors()) - {nothing, *kept}:
        with suppress(OSError):
            own = nothing
            is_readable = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY
            with suppress(OSError):
                if is_readable and stat.S_ISREG(os.fstat(number).st_mode):
                    own = os.open(f"/proc/self/fd/{number}", os.O_RDONLY)
                    os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(own, number)
            if own != nothing:
                os.close(own)
    streams: tuple[Any, ...] = sys.stdout, sys.stderr
    for stream in streams:  # A stock kernel's would connect anew.
        with suppress(AttributeError):
            stream.write, stream.flush = len, lambda: None


def be_the_copy(work: Callable[[Any], Any], step: Any, kept: list[int], answers: int) -> NoReturn:
    try:
        gc.disable()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
        disconnect([*kept, answers])
        try:
            answer = {"value": work(step)}
        except BaseException as error:
            answer = {"failure": repr(error)}
        with open(answers, "w") as pipe:
            json.dump(answer, pipe)
    finally:
        os._exit(0)


def activity(pid: int) -> list[str] | None:
    """The processor time of a process that sleeps, or None."""
    with open(f"/proc/{pid}/stat") as file:
        fields = file.read().rpartition(")")[2].split()
    return fields[11:13] if fields[0] == "S" else None


def watch(pid: int, answers: int, step: Any, deadline: float) -> None:
    """Returns once the copy answers or is gone. A step may take half of the time that is left."""
    poller = select.poll()
    poller.register(answers, select.POLLIN)
    current, seen = NO_STEP, None
    began = awake_at = time.monotonic()
    while not poller.poll(LOOK_EVERY * 1000):
        now, before, seen = time.monotonic(), seen, activity(pid)
        if step[0] != current:
            current, began, awake_at = step[0], now, now
        if seen is None or seen != before:
            awake_at = now
        if current != NO_STEP and now - awake_at > LONGEST_SLEEP:
            raise Stopped(current, "saving it got stuck")
        if current != NO_STEP and now - began > deadline - now:
            raise Stopped(current, "saving it took too long; --timeout allows more")


def run_in_copy(work: Callable[[Any], Any], kept: list[int], deadline: float) -> Any:
    """`work` returns JSON, and keeps the number of its step in the array that it is given."""
    step = memoryview(mmap.mmap(-1, 8)).cast("q")
    step[0] = NO_STEP
    reading, writing = os.pipe()
    with open(reading, "rb") as answers:
        try:
            pid = fork_without_handlers()
            if pid == 0:
                be_the_copy(work, step, kept, writing)
        finally:
            os.close(writing)
        try:
            watch(pid, reading, step, deadline)
            text = answers.read()
        finally:
            with suppress(ProcessLookupError, ChildProcessError):  # A block may reap all children.
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
    if not text:
        raise Stopped(step[0], "saving it crashed, or ran out of memory")
    answer = json.loads(text)
    if "failure" in answer:
        raise RuntimeError(answer["failure"])
    return answer["value"]
