"""What tempfile made before a fork is in both sessions. The last one to tidy it up removes it."""

from __future__ import annotations

import functools
import os
import sys
import weakref
from types import FrameType
from typing import Any, Callable

from ..shared.claims import is_claimed
from ..shared.system import replace_default
from .channel import Channel

REMOVALS = frozenset(("os.remove", "os.rmdir", "shutil.rmtree"))
LEAST_PRUNED = 1000


def is_in_finalizer() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_name == "__del__" or frame.f_code is weakref.finalize.__call__.__code__:
            return True
        frame = frame.f_back
    return False


class TemporaryFiles:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.paths: set[str] = set()
        self.pruned_at = LEAST_PRUNED
        self.is_guarding = self.is_exiting = False

    def watch(self, tempfile: Any) -> None:
        tempfile.mkdtemp = self.noting(tempfile.mkdtemp)
        tempfile._mkstemp_inner = self.noting(tempfile._mkstemp_inner)
        folder, closer = tempfile.TemporaryDirectory, tempfile._TemporaryFileCloser
        folder._rmtree = staticmethod(self.unless_needed(folder._rmtree))
        # It has os.unlink as a default argument, of close() or, from Python 3.12, of cleanup().
        method = getattr(closer, "cleanup", closer.close)
        replace_default(method, os.unlink, self.unless_needed(os.unlink))

    def noting(self, make: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(make)
        def make_and_note(*arguments: Any, **options: Any) -> Any:
            made = make(*arguments, **options)
            if len(self.paths) >= self.pruned_at:
                self.prune()
            self.paths.add(os.path.abspath(os.fsdecode(made[1] if type(made) is tuple else made)))
            return made

        return make_and_note

    def unless_needed(self, remove: Callable[..., None]) -> Callable[..., None]:
        def remove_if_last(path: Any, *arguments: Any, **options: Any) -> None:
            if not self.is_left_to_another(os.path.abspath(os.fsdecode(path))):
                remove(path, *arguments, **options)

        return remove_if_last

    def prune(self) -> None:
        self.paths -= {path for path in list(self.paths) if not os.path.lexists(path)}
        self.pruned_at = max(LEAST_PRUNED, 2 * len(self.paths))

    def is_left_to_another(self, path: str) -> bool:
        """Gives up this session's claim first, so that two cannot leave it to each other."""
        if path not in self.paths or not is_claimed(path):
            return False
        self.channel.deliver("claim", ([path], False))
        return is_claimed(path)

    def claim(self) -> None:
        """Call in both sessions at a fork."""
        self.prune()
        self.channel.socket.send("claim", (list(self.paths), True))
        self.guard()

    def begin_exit(self) -> None:
        self.is_exiting = True
        self.guard()

    def guard(self) -> None:
        """Other code's finalizers and exit handlers can be stopped only by an exception."""
        if not self.is_guarding and any(map(is_claimed, list(self.paths))):
            self.is_guarding = True
            sys.addaudithook(self.refuse_removal)

    def refuse_removal(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in REMOVALS and (self.is_exiting or is_in_finalizer()):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if self.is_left_to_another(path):
                raise PermissionError(f"{path} is left for another session, which still has it")
