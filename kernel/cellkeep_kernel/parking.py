"""Checkpoints: parking a fork of the worker, and waking copies of it."""

from __future__ import annotations

import gc
import os
import select
import signal
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from . import hazards, libraries, mappings, semaphores
from .channel import Channel
from .descriptors import Descriptors
from .link import Link, Message
from .offspring import start_kernel
from .system import Refusal, close_all, exact_fork, read_file

FORK_MILLISECONDS = 5000
ALL_SIGNALS = signal.valid_signals()


class Waking(NamedTuple):
    front: int
    notes: list[str]
    fork: dict[str, Any] | None  # The order, if this is a new kernel's worker.


class Snapshot:
    """What the copy has to know of the live session. Refuses where a copy would be wrong."""

    def __init__(self, channel: Channel, links: list[int], resume: ExitStack) -> None:
        self.channel = channel
        hazards.refuse_python_threads()
        maps = read_file("/proc/self/maps")
        threads = hazards.other_threads()
        hazards.refuse_native_threads(threads, maps)
        self.descriptors = Descriptors([channel.link.descriptor, *links], channel.pipes)
        self.regions = mappings.shared_regions(maps, self.descriptors.held)
        self.notes = hazards.children_and_timers()
        if threads:
            libraries.pause_openmp(maps)
            libraries.pause_duckdb(resume)

    def separate(self) -> None:
        self.channel.link.close()
        self.descriptors.release()
        mappings.unshare(self.regions)

    def revive(self) -> list[str]:
        """Returns what did not come back."""
        mappings.unshare(self.regions)
        semaphores.disown_names()
        repaired = libraries.repair_event_loops() | libraries.helper_descriptors()
        notes = self.descriptors.reopen(repaired) + self.notes
        if any(each.number <= 2 for each in self.descriptors.held):
            self.channel.attach_standard_descriptors()
        libraries.announce_fork()
        return notes


def reap(child: int) -> None:
    with suppress(ChildProcessError):  # A block has set SIGCHLD to be ignored.
        os.waitpid(child, 0)


def await_separation(child: int, pipe: int) -> None:
    """The session goes on only when the copy has let go of all that they shared."""
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    in_time = poller.poll(FORK_MILLISECONDS)
    if not in_time:
        os.kill(child, signal.SIGKILL)
    reap(child)
    # A block's SIGCHLD handler should hear only of the block's own children.
    with suppress(ChildProcessError):
        if os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            child = 0
    if (sent := signal.sigtimedwait([signal.SIGCHLD], 0)) and sent.si_pid != child:
        signal.raise_signal(signal.SIGCHLD)
    if not in_time:
        raise Refusal("the fork for a checkpoint did not finish in time")


def wait_for_order(link: Link) -> Message:
    """Where a parked process lives. Returns in a fork for each order, and itself for "become"."""
    os.setsid()
    link.send("parked", os.getpid())
    while True:
        order = link.receive()
        if order is None or order.kind == "ping":
            link.send("pong", True)
            continue
        if order.kind == "become":
            link.close()
            return order
        with suppress(OSError):  # The front sees the order's link close.
            child = exact_fork()
            if child == 0:
                link.close()
                return order
            close_all(order.descriptors)
            order.descriptors.clear()
            reap(child)
        close_all(order.descriptors)


def live_as_copy(snapshot: Snapshot, descriptor: int, pipe: list[int]) -> Waking:
    """Each fork is doubled, so that its process becomes the front's child and not the worker's."""
    snapshot.separate()
    if exact_fork():
        os._exit(0)
    close_all(pipe)
    order = wait_for_order(Link(descriptor))
    if order.kind == "fork":
        return Waking(start_kernel(snapshot, order.body, *order.descriptors), [], order.body)
    if order.kind == "wake":
        if exact_fork():
            os._exit(0)
        os.setsid()
    snapshot.channel.adopt(order.descriptors[0])
    return Waking(order.body, snapshot.revive(), None)


def park(channel: Channel, descriptors: list[int]) -> Waking | None:
    """Leave a copy listening on the descriptor, answer the front, and return None.

    In a worker that is later woken from the copy, this returns a second time.
    """
    refusal, notes, worker = None, [], os.getpid()
    try:
        with ExitStack() as resume:
            if not descriptors:
                raise Refusal("too many files were open")
            if gc.isenabled():  # A finalizer must not run in the copy.
                gc.disable()
                resume.callback(gc.enable)
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, ALL_SIGNALS)
            # Threads that resume later must inherit the session's own mask.
            paused = resume.enter_context(ExitStack())
            resume.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            snapshot = Snapshot(channel, descriptors, paused)
            pipe = list(os.pipe())
            try:
                child = exact_fork()
                if child == 0:
                    try:
                        waking = live_as_copy(snapshot, descriptors.pop(), pipe)
                    except BaseException:
                        os._exit(1)
                    pipe.clear()
                    return waking
                os.close(pipe.pop())
                notes = hazards.unexplained_threads()
                await_separation(child, pipe[0])
            finally:
                close_all(pipe)
    except Refusal as error:
        refusal = str(error)
    except Exception as error:
        refusal = f"the checkpoint failed with {error!r}"
    if os.getpid() != worker:  # A woken copy could not resume its libraries.
        os._exit(1)
    close_all(descriptors)
    channel.link.send("reply", (refusal, notes))
    return None
