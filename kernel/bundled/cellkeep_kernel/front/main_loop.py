"""The front's event loop. Whatever the front waits for, this keeps serving everything else."""

from __future__ import annotations

import _socket
import math
import os
import select
import signal
import time
from collections import deque
from contextlib import suppress
from typing import Any, Callable, Sequence

from ..shared.claims import Claims
from ..shared.exit_table import record_end
from ..shared.packet_socket import Message, PacketSocket, packets
from ..shared.system import close_all, memory_file
from .capture import Capture
from .comms import CommMessage, Comms
from .origin import Origin
from .patience import Patience
from .wire import Request, Wire

MESSAGES_PER_ROUND = 64
REMEMBERED_EXITS = 256
GRACE_SECONDS = 2.0
EXCUSE_SECONDS = 0.05
# A paused process mostly answers sooner than it would pay to serve anything else.
BRIEF_MILLISECONDS = 20
DOZE_AFTER_MILLISECONDS = 1000
BUSY = b'{"execution_state":"busy"}'
CHECKPOINTING = b'{"cellkeep":{"checkpointing":true}}'
RESTORING = b'{"cellkeep":{"checkpointing":true,"restoring":true}}'


class Shutdown(BaseException):
    def __init__(self, request: Request) -> None:
        self.request = request


class Process:
    def __init__(self, pid: int = 0) -> None:
        self.pid = pid
        self.death: dict[str, int] | None = None

    def signal(self, number: int) -> None:
        if self.pid and not self.death:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        """It counts as dead at once: freeing a large process takes a while."""
        self.signal(signal.SIGKILL)
        self.death = self.death or {"signal": int(signal.SIGKILL)}


class Peer(Process):
    """A worker, as the front sees it."""

    def __init__(self, socket: PacketSocket, pid: int = 0) -> None:
        super().__init__(pid)
        self.socket = socket
        self.answers: dict[str, Any] = {}
        self.unsent: deque[tuple[bytes, Sequence[int]]] = deque()
        self.hung_up = False

    def send(self, kind: str, body: Any = None, descriptors: Sequence[int] = ()) -> None:
        """Never blocks. The descriptors are closed once they have gone."""
        *leading, last = packets(kind, body)
        self.unsent.extend((packet, ()) for packet in leading)
        self.unsent.append((last, descriptors))
        self.send_rest()

    def send_rest(self) -> None:
        while self.unsent:
            try:
                self.socket.send_packet(*self.unsent[0], _socket.MSG_DONTWAIT)
            except BlockingIOError:
                return
            except OSError:
                pass  # It has gone, which the reading side or the reaper will tell.
            close_all(self.unsent.popleft()[1])

    def close(self) -> None:
        self.socket.close()
        self.hung_up = True
        self.send_rest()


class MainLoop:
    def __init__(self, wire: Wire, capture: Capture, worker: Peer) -> None:
        self.wire = wire
        self.capture = capture
        self.worker = worker
        self.requests: deque[Request] = deque()  # The first is the current one.
        self.interruptible = False  # Whether the worker has begun the current request.
        self.parked: list[Process] = []
        self.next_excuse = 0.0
        self.excuse = CHECKPOINTING
        self.kills_when_insisted = False  # For clients that have no other way to ask for a kill.
        self.doze: Callable[[dict[int, int]], None] | None = None
        self.interrupted_at = 0.0
        self.exits: dict[int, dict[str, int]] = {}  # A process can end before it is known.
        self.exit_table = f"/proc/{os.getpid()}/fd/{memory_file()}"  # See shared/exit_table.py.
        self.known_children: set[int] = set()  # Those that have a row in it.
        self.origin = Origin(self.known_children)
        self.claims = Claims()
        self.comms = Comms(capture)
        self.kernel_info: dict[str, Any] = {}
        self.signals, wake_up = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        self.sockets = (wire.shell, wire.control, wire.stdin, wire.heartbeat, wire.iopub)
        self.poller = select.poll()
        self.always_watched = (self.signals, *(socket.descriptor for socket in self.sockets))
        for descriptor in self.always_watched:
            self.poller.register(descriptor, select.POLLIN)
        self.reap()

    def wait(self, done: Callable[[], object], seconds: float = math.inf) -> bool:
        """Serve until done() or the time is up."""
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() >= deadline:
                return False
            self.run_round(deadline)
        return True

    def begin_checkpoint_work(self) -> None:
        self.next_excuse = time.monotonic() + EXCUSE_SECONDS

    def excuse_wait(self) -> None:
        """Now and then, tell the client that its time goes in a checkpoint and not in its block."""
        if time.monotonic() < self.next_excuse:
            return
        self.run_round(0)
        if self.requests:
            self.wire.publish("status", self.requests[0], BUSY, self.excuse)
        self.begin_checkpoint_work()

    def wait_excused(self, done: Callable[[], object], process: Process, seconds: float) -> bool:
        """The same as wait(), for a part of a checkpoint that `process` is doing.

        Only the time for which that sleeps counts towards `seconds`.
        """
        patience = Patience(process.pid, seconds)
        while not self.wait(done, self.next_excuse - time.monotonic()):
            if patience.has_ended():
                return False
            self.excuse_wait()
            process.signal(signal.SIGCONT)  # Stopped, it would hold everything up.
        return True

    def await_checkpoint(
        self, process: Process, descriptor: int, seconds: float, is_slow: bool = False
    ) -> bool:
        """Wait until a paused process's socket can be read."""
        self.excuse_wait()
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        if not is_slow and poller.poll(BRIEF_MILLISECONDS):
            return True
        self.poller.register(descriptor, select.POLLIN)
        try:
            return self.wait_excused(lambda: poller.poll(0), process, seconds)
        finally:
            self.poller.unregister(descriptor)

    def run_round(self, deadline: float) -> None:
        capture, worker, now = self.capture, self.worker, time.monotonic()
        watched: dict[int, int] = {}
        # With IOPub full, the worker is left to block on its pipes and its socket.
        if not worker.hung_up and not self.wire.backlog:
            watched[worker.socket.descriptor] = select.POLLIN | select.POLLOUT * bool(worker.unsent)
        if not self.wire.backlog:
            if capture.text:
                deadline = min(deadline, capture.due)
            if now < capture.rest_until:
                deadline = min(deadline, capture.rest_until)
            else:
                watched[capture.pipes.fileno()] = select.POLLIN
        if any(socket.unchecked for socket in self.sockets):
            deadline = now
        for descriptor, events in watched.items():
            self.poller.register(descriptor, events)
        timeout = None if deadline == math.inf else max(0.0, deadline - now) * 1000
        is_idle = timeout is None and not self.requests
        if self.doze and is_idle and not self.poller.poll(DOZE_AFTER_MILLISECONDS):
            self.doze({**dict.fromkeys(self.always_watched, select.POLLIN), **watched})
        ready = dict(self.poller.poll(timeout))
        for descriptor in watched:
            self.poller.unregister(descriptor)

        if not worker.hung_up and worker.socket.descriptor in ready:
            worker.send_rest()
            self.read_peer(worker)
        if capture.pipes.fileno() in ready:
            capture.read()
        if capture.text and not self.wire.backlog and time.monotonic() >= capture.due:
            capture.flush()
        for socket in self.sockets:
            socket.unchecked |= socket.descriptor in ready
        self.read_sockets()
        if self.signals in ready:
            self.read_signals()

    def read_signals(self) -> None:
        try:
            numbers = os.read(self.signals, 4096)
        except BlockingIOError:
            return
        if signal.SIGINT in numbers:
            self.interrupt()
        if signal.SIGCHLD in numbers:
            self.reap()

    def read_requests(self) -> None:
        """A signal that is still unread may be older than these requests, so it is not for them."""
        if arrived := list(self.wire.requests(self.wire.shell)):
            self.read_signals()
            self.requests.extend(arrived)

    def read_sockets(self) -> None:
        wire = self.wire
        if wire.shell.unchecked:
            self.read_requests()
        if wire.control.unchecked:
            for request in wire.requests(wire.control):
                self.control(request)
        if wire.stdin.unchecked:
            for answer in wire.requests(wire.stdin):
                self.worker.send("input", str(answer.content.get("value", "")))
        if wire.heartbeat.unchecked:
            for frames in wire.heartbeat.arrivals():
                wire.heartbeat.send(frames)
        if wire.iopub.unchecked:
            list(wire.iopub.arrivals())  # Nothing arrives, but looking takes in news of room.
            wire.send_backlog()
            if wire.backlog:
                wire.iopub.unchecked = False

    def read_peer(self, peer: Peer) -> None:
        for _ in range(MESSAGES_PER_ROUND):
            try:
                message = peer.socket.receive(wait=False)
            except EOFError:
                peer.hung_up = True
                return
            if message is None:
                return
            self.take(peer, message)

    def take(self, peer: Peer, message: Message) -> None:
        if message.kind == "publish":
            self.capture.drain()
            self.wire.publish(message.body[0], self.capture.parent, message.body[1])
        elif message.kind == "comm":
            self.comms.take(CommMessage(*message.body))
        elif message.kind == "sync":
            self.capture.read()
        elif message.kind == "claim":
            self.claims.change(*message.body)
        elif message.kind == "input":
            self.capture.drain()
            if self.requests:
                self.wire.ask_for_input(self.requests[0], message.body)
        elif message.kind == "reply":
            peer.answers["reply"] = message
            return
        else:
            peer.answers[message.kind] = message.body
        for receipt in message.descriptors:
            with suppress(OSError):
                os.write(receipt, b".")
            os.close(receipt)

    def control(self, request: Request) -> None:
        content: dict[str, Any] = {"status": "ok"}
        if request.kind == "shutdown_request":
            raise Shutdown(request)
        if request.kind == "interrupt_request":
            self.read_requests()
            self.interrupt()
        elif request.kind == "cellkeep_kill_request":
            self.read_requests()
            for target in self.requests:
                if target.id == request.content.get("msg_id"):
                    target.killed = target.interrupted = True
        elif request.kind == "cellkeep_files_back_request":
            for target in self.requests:
                target.has_files_back |= target.id == request.content.get("msg_id")
        elif request.kind == "kernel_info_request":
            content = self.kernel_info
        else:
            return
        self.wire.reply(request, content)

    def interrupt(self) -> None:
        if self.requests:
            request = self.requests[0]
            if not request.interrupted:
                request.interrupted, self.interrupted_at = True, time.monotonic()
            elif (
                self.kills_when_insisted and time.monotonic() > self.interrupted_at + GRACE_SECONDS
            ):
                request.killed = True
            if self.interruptible:
                self.worker.signal(signal.SIGINT)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                how = "code" if child.si_code == os.CLD_EXITED else "signal"
                if child.si_pid in self.known_children:
                    status = child.si_status << 8 if how == "code" else child.si_status
                    record_end(self.exit_table, child.si_pid, status)
                os.waitpid(child.si_pid, 0)
                death = self.exits[child.si_pid] = {how: child.si_status}
                for peer in (self.worker, *self.parked):
                    if peer.pid == child.si_pid:
                        peer.death = peer.death or death
                if len(self.exits) > REMEMBERED_EXITS:
                    del self.exits[next(iter(self.exits))]
