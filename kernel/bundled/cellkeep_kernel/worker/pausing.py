"""The worker's part in a checkpoint: handing itself over to the library in checkpoint/."""

from __future__ import annotations

import _socket
import ctypes
import fcntl
import os
import signal
import sys
import threading
from contextlib import closing, contextmanager
from typing import Any, Callable, Iterator

from ..shared.packet_socket import PacketSocket
from ..shared.system import Refusal, memory_file
from .channel import Channel
from .waking import wake

TIMERS = (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def other_python_thread() -> str | None:
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    others = sys._current_frames().keys() - {threading.get_ident()}
    return next((names.get(ident, str(ident)) for ident in others), None)


class Native:
    def __init__(self, image: bytes) -> None:
        descriptor = memory_file(image)
        try:
            # PyDLL keeps the interpreter lock during a call, so a copy's main thread has it.
            self.library = ctypes.PyDLL(f"/proc/{os.getpid()}/fd/{descriptor}")
        finally:
            os.close(descriptor)
        for name in ("prepare", "pause", "call_sealed", "unseal_threads"):
            getattr(self.library, f"checkpoint_{name}").restype = ctypes.c_bool
        self.keeps_threads: bool = self.library.checkpoint_prepare()

    def release_threads(self) -> None:
        self.library.checkpoint_release_threads()

    def call_sealed(self, function: Callable[[], None]) -> bool:
        return bool(self.library.checkpoint_call_sealed(ctypes.PYFUNCTYPE(None)(function)))

    @contextmanager
    def native_threads_sealed(self) -> Iterator[None]:
        """Of a woken copy's held threads, those that run no Python code run meanwhile."""
        if not self.keeps_threads:
            yield
            return
        idents = list(sys._current_frames())
        kept_back = (ctypes.c_size_t * len(idents))(*idents)
        self.library.checkpoint_release_threads_sealed(kept_back, ctypes.c_size_t(len(idents)))
        yield
        if not self.library.checkpoint_unseal_threads():
            raise RuntimeError("the threads could not be stopped")


class Pauser:
    def __init__(self, channel: Channel, image: object) -> None:
        self.channel = channel
        self.native: Native | None = None
        self.failure = "it is missing"
        try:
            if isinstance(image, bytes):
                self.native = Native(image)
        except OSError as error:
            self.failure = str(error)

    def open_order_socket(self) -> tuple[int, int]:
        """Ours is numbered above the standard streams, which a fork's new programs need."""
        try:
            near, far = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
            near.setblocking(True)  # Whatever default timeout a block has set.
            if near.fileno() > 2:
                return near.detach(), far.detach()
            with closing(near):
                return fcntl.fcntl(near.fileno(), fcntl.F_DUPFD_CLOEXEC, 3), far.detach()
        except OSError as error:
            raise Refusal("too many files were open", "Close some") from error

    def reply_and_pause(self, reply: bytes | None) -> dict[str, Any] | None:
        """Returns None in the session's own process, and the front's order in a woken copy."""
        native = self.native
        if not native:
            raise Refusal(f"the library for checkpoints did not load: {self.failure}")
        orders, far = self.open_order_socket()
        facts = {
            "socket": self.channel.socket.descriptor,
            "orders": orders,
            "keeps_threads": native.keeps_threads,
            "thread": None if native.keeps_threads else other_python_thread(),
            "has_zmq": "zmq" in sys.modules,
            "has_children": has_children(),
            "has_timers": max(map(signal.getitimer, TIMERS))[0] > 0,
        }
        self.channel.socket.send("reply", (reply, facts), [far])
        os.close(far)
        if not native.library.checkpoint_pause(orders, native.keeps_threads):
            os.close(orders)
            return None
        return wake(self.channel, native, PacketSocket(orders))
