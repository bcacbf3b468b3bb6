"""The front's care of the worker and its checkpoints: taking, waking, replacing and ending."""

from __future__ import annotations

import os
import signal
from contextlib import suppress
from typing import Any

from .hub import Hub, Peer
from .launch import Launch
from .link import link_pair
from .memory import require_room
from .system import Refusal
from .wire import timestamp

ANSWER_SECONDS = 10.0
SHUTDOWN_SECONDS = 1.0
# A block that used up all the processes allowed delays a new worker until they are killed.
SPAWN_ATTEMPTS = 100
SPAWN_PAUSE_SECONDS = 0.1
# How long a checkpoint under way may hold up a kill, since the state is lost without it.
CHECKPOINT_GRACE_SECONDS = 0.2
NOTE_LIMIT = 20
NOTE_CHARACTERS = 200


class Checkpoint(Peer):
    execution_count = 0
    created = ""
    notes: list[str]  # What only the worker could see that the copy lacks.


def bounded(notes: list[str]) -> list[str]:
    notes = [note[:NOTE_CHARACTERS] for note in dict.fromkeys(notes)]
    if len(notes) > NOTE_LIMIT:
        notes[NOTE_LIMIT:] = [f"and {len(notes) - NOTE_LIMIT} more"]
    return notes


def outcome(
    state: str, notes: list[str] | None = None, reason: str | None = None
) -> dict[str, Any]:
    return {"state": state, "not_restored": notes or [], "reason": reason}


class Session:
    def __init__(self, launch: Launch, hub: Hub) -> None:
        self.launch = launch
        self.hub = hub
        self.execution_count = launch.execution_count
        self.automatic: Checkpoint | None = None  # Never older than the previous block.
        self.wanted = launch.checkpoints == "on"
        self.due = self.wanted  # Whether to take one when next idle.
        self.why_none = "checkpoints are off"
        self.ready = False
        self.adopted = hub.worker if launch.adopted else None
        self.retaken_at = -1
        self.spawn_link = -1  # A fresh worker's end of its link, until it has been started.
        self.stale: list[Checkpoint] = []  # Ended after the reply, which they would slow.
        self.missing: list[str] = []  # What the last restore lacked, until a block has run on it.

    def pids(self) -> list[int]:
        peers = (self.hub.worker, *self.hub.parked)
        return [peer.pid for peer in peers if peer.pid and not peer.death]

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

    def await_answer(self, grace: float = 0.0) -> bool:
        """Wait for the worker's reply. False if it died, or was killed on request."""
        hub, worker = self.hub, self.hub.worker
        hub.wait(
            lambda: (
                "reply" in worker.answers
                or worker.death
                or (hub.requests and hub.requests[0].killed)
            )
        )
        if not hub.wait(lambda: "reply" in worker.answers or worker.death, grace) or worker.death:
            hub.read_peer(worker)
        if "reply" not in worker.answers:
            worker.kill()
        return "reply" in worker.answers

    def await_peer(self, peer: Peer, kind: str) -> bool:
        self.hub.wait(lambda: kind in peer.answers or peer.hung_up, ANSWER_SECONDS, peer)
        return kind in peer.answers

    def take(self, budget: int = 0) -> Checkpoint:
        worker = self.hub.worker
        require_room(worker.pid, budget)
        link, far = link_pair()
        checkpoint = Checkpoint(link)
        worker.send("park", None, [far])
        try:
            if not self.await_answer(CHECKPOINT_GRACE_SECONDS):
                raise Refusal("Python ended while a checkpoint was being taken")
            refusal, checkpoint.notes = worker.answers.pop("reply")
            if refusal or not self.await_peer(checkpoint, "parked"):
                raise Refusal(refusal or "the checkpoint's process ended")
        except Refusal:
            checkpoint.close()
            raise
        checkpoint.pid = checkpoint.answers.pop("parked")
        checkpoint.notes += self.missing
        checkpoint.execution_count = self.execution_count
        checkpoint.created = timestamp()
        self.hub.parked.append(checkpoint)
        return checkpoint

    def responds(self, checkpoint: Checkpoint) -> bool:
        """Asks, because a process that was just killed takes a while to be seen dead."""
        checkpoint.send("ping")
        return self.await_peer(checkpoint, "pong") and bool(checkpoint.answers.pop("pong"))

    def drop(self, checkpoint: Checkpoint) -> None:
        self.hub.parked.remove(checkpoint)
        self.stale.append(checkpoint)

    def end_stale(self) -> None:
        while self.stale:
            checkpoint = self.stale.pop()
            if not checkpoint.death and not checkpoint.hung_up:
                with suppress(ProcessLookupError):
                    os.killpg(checkpoint.pid, signal.SIGKILL)  # With any fork of it that is stuck.
            checkpoint.close()

    def state_changed(self) -> None:
        self.missing = []
        self.drop_automatic()

    def drop_automatic(self) -> None:
        if self.automatic:
            self.drop(self.automatic)
        self.automatic = None
        self.due = self.wanted
        self.why_none = "no checkpoint had been taken yet" if self.wanted else "checkpoints are off"

    def ensure_automatic(self) -> None:
        if self.automatic and not self.responds(self.automatic):
            self.drop_automatic()
        self.due = False
        if not self.automatic:
            try:
                self.automatic = self.take(int(self.launch.checkpoint_memory))
            except (Refusal, OSError) as refusal:
                self.why_none = str(refusal)

    def retake_killed(self) -> None:
        """Once only between blocks, or a shortage of memory would have us fork for ever."""
        self.drop_automatic()
        self.due = self.due and self.retaken_at != self.execution_count
        self.retaken_at = self.execution_count

    def replace_worker(self, worker: Peer) -> None:
        old = self.hub.worker
        old.kill()
        if not old.hung_up:
            self.hub.read_peer(old)
        old.close()
        self.hub.capture.drain(final=True)
        self.hub.worker = worker

    def wake(self, checkpoint: Checkpoint) -> list[str]:
        """Make the checkpoint the worker. Returns what did not come back.

        A named one is forked again. The automatic one is used up, which takes no time whatever
        its size, and the next is taken after the reply as usual.
        """
        used_up = checkpoint is self.automatic
        link, far = link_pair()
        worker = Peer(link)
        self.hub.exits.clear()
        checkpoint.send("become" if used_up else "wake", os.getpid(), [far])
        if not self.await_peer(worker, "woken"):
            worker.close()
            raise Refusal("the checkpoint's process had ended or did not wake")
        worker.pid, notes = worker.answers.pop("woken")
        worker.death = self.hub.exits.get(worker.pid)
        if used_up:
            checkpoint.close()
        self.replace_worker(worker)
        self.drop_automatic()
        self.missing = notes + checkpoint.notes
        return bounded(self.missing)

    def undo(self) -> dict[str, Any]:
        """Go back to the automatic checkpoint. The state is "kept" if that cannot be done."""
        if self.automatic:
            try:
                return outcome("restored", self.wake(self.automatic))
            except Refusal as refusal:
                self.drop_automatic()
                self.why_none = str(refusal)
        return outcome("kept", reason=self.why_none)

    def spawn(self) -> None:
        with suppress(OSError):
            pipes = self.hub.capture.write_ends
            self.hub.worker.pid = self.launch.spawn_worker(self.spawn_link, pipes)
            os.close(self.spawn_link)

    def recover(self) -> dict[str, Any]:
        """Replace a dead worker. A fresh one is only started here, and not waited for."""
        result = self.undo()
        if result["state"] == "restored":
            return result
        link, self.spawn_link = link_pair()
        self.replace_worker(Peer(link))
        self.spawn()
        self.hub.capture.start_up_text = ""
        self.ready = False
        self.execution_count = 0
        self.state_changed()
        return outcome("lost", reason=result["reason"])

    def fork(self, order: dict[str, Any]) -> list[str]:
        """Have a checkpoint start an independent kernel (see offspring.py)."""
        current = self.automatic if self.automatic and self.responds(self.automatic) else None
        source = current or self.take()
        link, far = link_pair()
        report = Peer(link)
        command, package = self.launch.relaunch()
        options = {
            "-f": order["connection_file"],
            "--checkpoints": self.launch.checkpoints,
            "--checkpoint-memory": self.launch.checkpoint_memory,
            "--count": "0" if order["fresh"] else str(self.execution_count),
        }
        order.update(
            command=command,
            options=[word for option in options.items() for word in option],
            environment=dict(os.environ),
            front_dir=order["work_dir"] or os.readlink("/proc/self/cwd"),
        )
        source.send("fork", order, [far, package])
        # The link ends when the last of the new processes has exec'd or let go of it.
        finished = self.hub.wait(lambda: report.hung_up, ANSWER_SECONDS, report)
        report.close()
        if not current:
            self.drop(source)
        if "failed" in report.answers or "woken" not in report.answers or not finished:
            raise Refusal(report.answers.get("failed", "the copy did not start"))
        return bounded(report.answers["woken"] + source.notes)

    def shut_down(self) -> None:
        hub, worker = self.hub, self.hub.worker
        self.end_stale()
        for checkpoint in hub.parked:
            checkpoint.kill()
        if self.ready:
            if hub.interruptible:
                worker.signal(signal.SIGINT)
            worker.send("shutdown")
            hub.wait(lambda: "finished" in worker.answers or worker.death, SHUTDOWN_SECONDS)
            hub.capture.drain(final=True)
        self.end_processes()

    def end_processes(self) -> None:
        if self.hub.worker.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.hub.worker.pid, signal.SIGKILL)
        for peer in (self.hub.worker, *self.hub.parked):
            peer.kill()
