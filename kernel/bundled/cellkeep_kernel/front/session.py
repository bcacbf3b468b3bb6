"""The front's care of the worker: starting it, waiting for it, replacing it and ending it."""

from __future__ import annotations

import math
import os
import signal
from contextlib import suppress
from typing import Any

from ..launch import Launch
from ..shared.packet_socket import PacketSocket, packet_socket_pair
from ..shared.system import Refusal
from .main_loop import MainLoop, Peer
from .snapshot import PausedWorker

SHUTDOWN_SECONDS = 1.0
# A block that used up all the processes allowed delays a new worker until they are killed.
SPAWN_ATTEMPTS = 100
SPAWN_PAUSE_SECONDS = 0.1
# How long a worker may take over a step of a checkpoint before a kill gets through to it.
EXCUSED_SECONDS = 10.0


class Session:
    def __init__(self, launch: Launch, loop: MainLoop) -> None:
        self.launch = launch
        self.loop = loop
        self.execution_count = launch.execution_count
        self.ready = False
        self.adopted = loop.worker if launch.adopted else None
        self.spawn_socket = -1  # A fresh worker's end of its socket, until it has been started.
        self.paused: PausedWorker | None = None  # If the worker paused after its last reply.

    def pids(self) -> list[int]:
        processes = (self.loop.worker, *self.loop.parked)
        return [each.pid for each in processes if each.pid and not each.death]

    def await_worker(self) -> None:
        """If a new worker fails to start, the kernel ends with its output."""
        if self.ready:
            return
        loop, worker = self.loop, self.loop.worker
        for _ in range(SPAWN_ATTEMPTS):
            if worker.pid:
                break
            loop.wait(lambda: False, SPAWN_PAUSE_SECONDS)
            self.spawn()
        if not worker.pid:
            worker.kill()
        if worker is not self.adopted:
            worker.send("code", self.launch.compile_package())
        loop.wait(lambda: "ready" in worker.answers or worker.death)
        loop.capture.read()
        if "ready" not in worker.answers:
            text = loop.capture.start_up_text or f"Python ended at start-up: {worker.death}\n"
            os.write(2, text.encode())
            self.end_processes()
            loop.wire.close()
            os._exit((worker.death or {}).get("code") or 1)
        loop.kernel_info = worker.answers.pop("ready")
        loop.capture.start_up_text = None
        self.ready = True

    def has_replied_or_died(self) -> bool:
        return "reply" in self.loop.worker.answers or bool(self.loop.worker.death)

    def await_end(self, seconds: float = math.inf) -> bool:
        """Whether, in that time, the worker replied or died, or a kill was asked for."""
        requests = self.loop.requests
        return self.loop.wait(
            lambda: self.has_replied_or_died() or (requests and requests[0].killed), seconds
        )

    def take_reply(self) -> Any:
        """The worker's reply; or None if it has died, or has none and is killed for it."""
        loop, worker = self.loop, self.loop.worker
        if "reply" not in worker.answers and not worker.hung_up:
            loop.read_peer(worker)
        if "reply" not in worker.answers:
            worker.kill()
            return None
        _, (reply, facts), descriptors = worker.answers.pop("reply")
        if descriptors:
            self.paused = PausedWorker(loop, PacketSocket(descriptors[0]), worker.pid)
            self.paused.facts = facts
        return reply

    def pause(self) -> PausedWorker:
        if not self.paused and not self.loop.worker.death:
            self.loop.worker.send("pause")
            if not self.loop.wait_excused(
                self.has_replied_or_died, self.loop.worker, EXCUSED_SECONDS
            ):
                self.await_end()
            if failure := self.take_reply():
                raise Refusal(*failure)
        if not self.paused:
            raise Refusal("Python ended while a checkpoint was being taken")
        return self.paused

    def resume(self) -> None:
        if self.paused:
            self.paused.close()
            self.paused = None

    def finish_files(self, descriptors: list[int]) -> None:
        """Have a worker that is about to be discarded close what it was writing."""
        worker = self.loop.worker
        self.resume()
        worker.send("finish", descriptors)
        self.loop.wait_excused(self.has_replied_or_died, worker, EXCUSED_SECONDS)

    def kill_worker(self, await_death: bool) -> None:
        """Its locks and ports are free only when it is quite dead, which can take a while."""
        loop, worker = self.loop, self.loop.worker
        if not worker.death:
            loop.exits.pop(worker.pid, None)
        worker.kill()
        self.resume()
        if await_death:
            loop.wait_excused(lambda: worker.pid in loop.exits, worker, EXCUSED_SECONDS)

    def replace_worker(self, worker: Peer) -> None:
        old = self.loop.worker
        self.kill_worker(await_death=False)
        if not old.hung_up:
            self.loop.read_peer(old)
        old.close()
        self.loop.capture.drain(final=True)
        self.loop.worker = worker
        self.loop.comms.lose_track()

    def spawn(self) -> None:
        with suppress(OSError):
            pipes = self.loop.capture.write_ends
            self.loop.worker.pid = self.launch.spawn_worker(self.spawn_socket, pipes)
            os.close(self.spawn_socket)

    def start_afresh(self) -> None:
        """The new worker is only started here, and not waited for."""
        socket, self.spawn_socket = packet_socket_pair()
        self.replace_worker(Peer(socket))
        self.spawn()
        self.loop.capture.start_up_text = ""
        self.ready = False
        self.execution_count = 0

    def has_finished(self) -> bool:
        worker = self.loop.worker
        if "reply" in worker.answers:  # It may have paused after that.
            self.take_reply()
            self.resume()
        return "finished" in worker.answers or bool(worker.death)

    def shut_down(self) -> None:
        loop, worker = self.loop, self.loop.worker
        self.resume()
        for checkpoint in loop.parked:
            checkpoint.kill()
        if self.ready:
            if loop.interruptible:
                worker.signal(signal.SIGINT)
            worker.send("shutdown")
            loop.wait(self.has_finished, SHUTDOWN_SECONDS)
            loop.capture.drain(final=True)
        self.end_processes()

    def end_processes(self) -> None:
        if self.loop.worker.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.loop.worker.pid, signal.SIGKILL)
        for process in (self.loop.worker, *self.loop.parked):
            process.kill()
