"""The front's care of the worker: starting it, waiting for it, replacing it and ending it."""

from __future__ import annotations

import math
import os
import signal
from contextlib import suppress
from typing import Any

from ..launch import Launch
from ..shared.link import Link, link_pair
from ..shared.system import Refusal
from .hub import Hub, Peer
from .snapshot import PausedWorker

SHUTDOWN_SECONDS = 1.0
# A block that used up all the processes allowed delays a new worker until they are killed.
SPAWN_ATTEMPTS = 100
SPAWN_PAUSE_SECONDS = 0.1
# How long a worker may take over a step of a checkpoint before a kill gets through to it.
EXCUSED_SECONDS = 10.0


class Session:
    def __init__(self, launch: Launch, hub: Hub) -> None:
        self.launch = launch
        self.hub = hub
        self.execution_count = launch.execution_count
        self.ready = False
        self.adopted = hub.worker if launch.adopted else None
        self.spawn_link = -1  # A fresh worker's end of its link, until it has been started.
        self.paused: PausedWorker | None = None  # If the worker paused after its last reply.

    def pids(self) -> list[int]:
        processes = (self.hub.worker, *self.hub.parked)
        return [each.pid for each in processes if each.pid and not each.death]

    def await_worker(self) -> None:
        """If a new worker fails to start, the kernel ends with its output."""
        if self.ready:
            return
        hub, worker = self.hub, self.hub.worker
        for _ in range(SPAWN_ATTEMPTS):
            if worker.pid:
                break
            hub.wait(lambda: False, SPAWN_PAUSE_SECONDS)
            self.spawn()
        if not worker.pid:
            worker.kill()
        if worker is not self.adopted:
            worker.send("code", self.launch.compile_package())
        hub.wait(lambda: "ready" in worker.answers or worker.death)
        hub.capture.read()
        if "ready" not in worker.answers:
            text = hub.capture.start_up_text or f"Python ended at start-up: {worker.death}\n"
            os.write(2, text.encode())
            self.end_processes()
            hub.wire.close()
            os._exit((worker.death or {}).get("code") or 1)
        hub.kernel_info = worker.answers.pop("ready")
        hub.capture.start_up_text = None
        self.ready = True

    def has_replied_or_died(self) -> bool:
        return "reply" in self.hub.worker.answers or bool(self.hub.worker.death)

    def await_end(self, seconds: float = math.inf) -> bool:
        """Whether, in that time, the worker replied or died, or a kill was asked for."""
        requests = self.hub.requests
        return self.hub.wait(
            lambda: self.has_replied_or_died() or (requests and requests[0].killed), seconds
        )

    def take_reply(self) -> Any:
        """The worker's reply; or None if it has died, or has none and is killed for it."""
        hub, worker = self.hub, self.hub.worker
        if "reply" not in worker.answers and not worker.hung_up:
            hub.read_peer(worker)
        if "reply" not in worker.answers:
            worker.kill()
            return None
        _, (reply, facts), descriptors = worker.answers.pop("reply")
        if descriptors:
            self.paused = PausedWorker(hub, Link(descriptors[0]), worker.pid)
            self.paused.facts = facts
        return reply

    def pause(self) -> PausedWorker:
        if not self.paused and not self.hub.worker.death:
            self.hub.worker.send("pause")
            if not self.hub.wait_excused(
                self.has_replied_or_died, self.hub.worker, EXCUSED_SECONDS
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
        worker = self.hub.worker
        self.resume()
        worker.send("finish", descriptors)
        self.hub.wait_excused(self.has_replied_or_died, worker, EXCUSED_SECONDS)

    def kill_worker(self, await_death: bool) -> None:
        """Its locks and ports are free only when it is quite dead, which can take a while."""
        hub, worker = self.hub, self.hub.worker
        if not worker.death:
            hub.exits.pop(worker.pid, None)
        worker.kill()
        self.resume()
        if await_death:
            hub.wait_excused(lambda: worker.pid in hub.exits, worker, EXCUSED_SECONDS)

    def replace_worker(self, worker: Peer) -> None:
        old = self.hub.worker
        self.kill_worker(await_death=False)
        if not old.hung_up:
            self.hub.read_peer(old)
        old.close()
        self.hub.capture.drain(final=True)
        self.hub.worker = worker

    def spawn(self) -> None:
        with suppress(OSError):
            pipes = self.hub.capture.write_ends
            self.hub.worker.pid = self.launch.spawn_worker(self.spawn_link, pipes)
            os.close(self.spawn_link)

    def start_afresh(self) -> None:
        """The new worker is only started here, and not waited for."""
        link, self.spawn_link = link_pair()
        self.replace_worker(Peer(link))
        self.spawn()
        self.hub.capture.start_up_text = ""
        self.ready = False
        self.execution_count = 0

    def has_finished(self) -> bool:
        worker = self.hub.worker
        if "reply" in worker.answers:  # It may have paused after that.
            self.take_reply()
            self.resume()
        return "finished" in worker.answers or bool(worker.death)

    def shut_down(self) -> None:
        hub, worker = self.hub, self.hub.worker
        self.resume()
        for checkpoint in hub.parked:
            checkpoint.kill()
        if self.ready:
            if hub.interruptible:
                worker.signal(signal.SIGINT)
            worker.send("shutdown")
            hub.wait(self.has_finished, SHUTDOWN_SECONDS)
            hub.capture.drain(final=True)
        self.end_processes()

    def end_processes(self) -> None:
        if self.hub.worker.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.hub.worker.pid, signal.SIGKILL)
        for process in (self.hub.worker, *self.hub.parked):
            process.kill()
