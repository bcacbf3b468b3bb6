"""Waiting for the children of a worker that has been replaced, or of a fork's source.

Linux says that they are no children of ours, which subprocess takes for an exit status of 0. So
os.waitpid() and os.waitid() turn to the front's table of exits.
"""

from __future__ import annotations

import errno
import os
import signal
import sys
import time
from _thread import get_ident
from contextlib import suppress
from types import FrameType

from ..shared.exit_table import UNKNOWN, read_child, record_end
from ..shared.system import loaded, open_process, replace_default
from .own_pid import true_pid

true_waitpid, true_waitid = os.waitpid, os.waitid
POLL_SECONDS = 0.01
CLD_KILLED = 2  # Python 3.8 has no name for it.
# These would make 0, or "still running", of any OSError.
DEAF_MODULES = ("subprocess", "multiprocessing.popen_fork")


def status_is_lost(pid: int, caller: FrameType) -> Exception:
    text = f"the exit status of process {pid} is unknown, since a restore or a fork came between"
    is_tidying = caller.f_locals.get("_deadstate") is not None  # A Popen that nobody holds.
    if caller.f_globals.get("__name__") in DEAF_MODULES and not is_tidying:
        return RuntimeError(text)
    return ChildProcessError(errno.ECHILD, text)


def as_waitid_result(pid: int, status: int) -> os.waitid_result:
    if os.WIFEXITED(status):
        cause = os.WEXITSTATUS(status), os.CLD_EXITED
    else:
        cause = os.WTERMSIG(status), CLD_KILLED
    return os.waitid_result((pid, os.getuid(), signal.SIGCHLD, *cause))


class Children:
    def __init__(self) -> None:
        self.table = ""
        self.of_source: set[int] = set()  # In a fork: those that are its source's to wait for.
        # By pid, the thread that must not learn of its end yet; see pools.adopt_pool.
        self.kept_from: dict[int, int] = {}
        self.told: set[tuple[int, int]] = set()  # Each with its parent. A status is given once.

    def forget(self) -> None:
        self.table, self.of_source, self.kept_from = "", set(), {}

    def waitpid(self, pid: int, options: int, /) -> tuple[int, int]:
        try:
            ended, status = true_waitpid(pid, options)
        except ChildProcessError:
            if self.kept_from.get(pid) == get_ident():
                return 0, 0
            if pid <= 0 or not (pid in self.of_source or self.is_inherited(pid)):
                raise
        else:
            if ended and (os.WIFEXITED(status) or os.WIFSIGNALED(status)):
                self.note_end(ended, status)
            return ended, status
        if answer := self.await_inherited(pid, options):
            return answer
        raise status_is_lost(pid, sys._getframe(1))

    def waitid(self, kind: int, pid: int, options: int, /) -> os.waitid_result | None:
        try:
            return true_waitid(kind, pid, options)
        except ChildProcessError:
            if kind != os.P_PID or not self.is_inherited(pid):
                raise
        answer = self.await_inherited(pid, options)
        if not answer:
            raise status_is_lost(pid, sys._getframe(1))
        return as_waitid_result(*answer) if answer[0] else None

    def note_end(self, pid: int, status: int) -> None:
        if parent := read_child(self.table, pid).parent:
            record_end(self.table, pid, status)
            self.told.add((pid, parent))

    def is_inherited(self, pid: int) -> bool:
        parent = read_child(self.table, pid).parent
        return parent not in (0, true_pid()) and (pid, parent) not in self.told

    def await_inherited(self, pid: int, options: int) -> tuple[int, int] | None:
        while pid not in self.of_source:
            exists = os.path.exists(f"/proc/{pid}")  # The front writes a status before it reaps.
            parent, status = read_child(self.table, pid)
            if status != UNKNOWN:
                if not options & os.WNOWAIT:
                    self.told.add((pid, parent))
                return pid, status
            if not exists:
                break
            if options & os.WNOHANG:
                return 0, 0
            time.sleep(POLL_SECONDS)
        return None


children = Children()


def install() -> None:
    os.waitpid, os.waitid = children.waitpid, children.waitid
    # If a .pth file has imported subprocess, that has kept the function which it found.
    if holder := loaded("subprocess", "_del_safe"):
        holder.waitpid = children.waitpid
    elif popen := loaded("subprocess", "Popen"):
        replace_default(popen._internal_poll, true_waitpid, children.waitpid)
    os.register_at_fork(after_in_child=children.forget)


def renew_sentinel(pid: int, number: int) -> None:
    """Makes that descriptor one that can be read once the process has ended."""
    with suppress(OSError):
        handle = open_process(pid)
        os.dup2(handle, number, inheritable=False)
        os.close(handle)
