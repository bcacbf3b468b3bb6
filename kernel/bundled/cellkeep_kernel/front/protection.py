"""When checkpoints are taken, given up and gone back to."""

from __future__ import annotations

import errno
import math
import os
import time
from contextlib import closing, contextmanager, suppress
from typing import Any, Iterator

from ..shared.packet_socket import packet_socket_pair
from ..shared.system import Refusal, shown
from .allowance import most_steps
from .checkpoints import Checkpoint
from .fork_source import ForkSource
from .forking import start_kernel
from .handover import Handover
from .history import Departure, History
from .main_loop import CHECKPOINTING, RESTORING, Peer, Process
from .memory import NoRoom, private_bytes, require_room, room
from .pressure import Watch
from .resources.regions import shared_regions
from .resources.revival import Revival
from .session import EXCUSED_SECONDS, Session
from .work_dir import WorkDir

NOTE_LIMIT = 20
NOTE_CHARACTERS = 200
OFF = Refusal("checkpoints are off")
NOT_YET = Refusal("no checkpoint had been taken yet")


def bounded(notes: list[str]) -> list[str]:
    notes = [note[:NOTE_CHARACTERS] for note in dict.fromkeys(notes)]
    if len(notes) > NOTE_LIMIT:
        notes[NOTE_LIMIT:] = [f"and {len(notes) - NOTE_LIMIT} more"]
    return notes


def outcome(
    state: str, notes: list[str] | None = None, reason: str | None = None
) -> dict[str, Any]:
    return {"state": state, "not_restored": notes or [], "reason": reason}


def databases_left_changed(checkpoint: Checkpoint, files: WorkDir | None) -> list[str]:
    changed = checkpoint.snapshot.changed_databases()
    return [path for path in changed if not (files and files.covers_database(path))]


@contextmanager
def failures_as_refusals() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise Refusal("too many files were open", "Close some") from error
        if error.errno == errno.EAGAIN:
            raise Refusal("no further process was allowed", "Raise --pids-limit") from error
        raise Refusal(f"the checkpoint failed with {error}") from error


class Protection:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.loop = session.loop
        self.wanted = session.launch.checkpoints == "on"
        self.named: dict[str, Checkpoint] = {}
        self.history = History(self.loop, self.drop)
        self.automatic: Checkpoint | None = None  # Never older than the previous block.
        self.under_way: Checkpoint | None = None  # The next one, while the worker forks.
        self.fork_source: ForkSource | None = None
        self.due = self.wanted  # Whether to take one when next idle.
        self.why_none = NOT_YET if self.wanted else OFF
        self.retaken_at = -1
        # Ending a copy takes as long as making one, so it waits until the front has time.
        self.stale: list[Checkpoint] = []
        self.missing: list[str] = []  # What the last restore lacked, until a block has run on it.
        self.crowded_out: str | None = None  # The last code that a checkpoint helped to kill.
        self.seconds_spent = 0.0  # On checkpoints, since the previous block.

    @contextmanager
    def timed(self) -> Iterator[None]:
        begun = time.monotonic()
        self.loop.begin_checkpoint_work()
        try:
            yield
        finally:
            self.seconds_spent += time.monotonic() - begun

    def make_room(self, budget: int) -> None:
        try:
            require_room(self.loop.worker.pid, budget)
        except NoRoom:
            self.free_stale_memory()
            lacking = private_bytes(self.loop.worker.pid) - room().free
            if 0 < lacking <= sum((self.history.weigh(self.outside_history()) or {}).values()):
                self.history.give_up_all()
                self.free_stale_memory()
            require_room(self.loop.worker.pid, budget)

    def outside_history(self) -> list[Process]:
        """The parked processes that share the present state."""
        return [self.automatic.process] if self.automatic else []

    def keep_history_to_budget(self, may_pause: bool) -> None:
        with self.timed():
            self.free_stale_memory()
            while self.history.keep_to_budget(self.outside_history(), may_pause):
                self.free_stale_memory()

    def prepare_a_step(self) -> None:
        """Does the slowest part of a rollback beforehand, for the latest step that lacks it."""
        waiting = [each for each in self.history.checkpoints() if not each.snapshot.is_searched]
        if not waiting:
            self.history.prepare_at = math.inf
            return
        try:
            with self.timed(), failures_as_refusals():
                waiting[-1].prepare_for_copies()
        except Refusal:
            self.history.prepare_at = math.inf

    def begin(self, budget: int = 0, needs_room: bool = True) -> Checkpoint:
        """One that is dropped before any block runs needs no room."""
        session = self.session
        try:
            with failures_as_refusals():
                if needs_room:
                    self.make_room(budget)
                return Checkpoint(session.pause(), session.execution_count, self.missing)
        except Refusal:
            session.resume()
            raise

    def finish(self, checkpoint: Checkpoint) -> Checkpoint:
        try:
            with failures_as_refusals():
                checkpoint.finish()
        finally:
            self.session.resume()
        self.loop.parked.append(checkpoint.process)
        return checkpoint

    def take(self, needs_room: bool = True) -> Checkpoint:
        with self.timed():
            return self.finish(self.begin(needs_room=needs_room))

    def drop(self, checkpoint: Checkpoint) -> None:
        self.stale.append(checkpoint)

    def end_stale(self) -> None:
        while self.stale:
            checkpoint = self.stale.pop()
            self.loop.parked.remove(checkpoint.process)
            checkpoint.end()

    def free_stale_memory(self) -> None:
        loop = self.loop
        pids = {each.process.pid for each in self.stale if not each.process.death} - {0}
        self.end_stale()
        loop.wait_excused(lambda: pids <= loop.exits.keys(), loop.worker, EXCUSED_SECONDS)

    def drop_automatic(self, why: Refusal | None = None) -> None:
        if self.automatic:
            self.drop(self.automatic)
        self.automatic = None
        self.due = self.wanted
        self.why_none = why or (NOT_YET if self.wanted else OFF)

    def begin_automatic(self) -> None:
        self.due = False
        try:
            with self.timed():
                self.under_way = self.begin(int(self.session.launch.checkpoint_memory))
        except Refusal as refusal:
            self.why_none = refusal

    def finish_automatic(self) -> None:
        checkpoint, self.under_way = self.under_way, None
        if checkpoint:
            try:
                with self.timed():
                    self.automatic = self.finish(checkpoint)
            except Refusal as refusal:
                self.why_none = refusal

    def ensure_automatic(self, is_sure: bool = False) -> None:
        """With `is_sure`, one that exists was taken just now, and nothing can have killed it.

        Else a thread, a shell block or another program may also have used its files or connections,
        and that must not be held against the coming block.
        """
        with self.timed():
            old = None if is_sure else self.automatic
            if old and not old.process.responds():
                self.drop_automatic()
            elif old and old.snapshot.is_outdated():
                with suppress(Refusal):  # The old one is better than none.
                    new = self.finish(self.begin(int(self.session.launch.checkpoint_memory)))
                    self.drop(old)
                    self.automatic = new
        if not self.automatic:
            self.begin_automatic()
            self.finish_automatic()

    def retire_automatic(self, departure: Departure | None, is_spared: bool = False) -> None:
        """It becomes the checkpoint of the step that the session leaves."""
        if departure and self.automatic:
            self.history.add(departure, self.automatic, is_spared)
            self.automatic = None
        self.drop_automatic()

    def after_block(self, departure: Departure | None) -> None:
        """Begins the next checkpoint, and so learns whether there can be one."""
        self.missing = []
        self.retire_automatic(departure)
        if self.wanted:
            self.begin_automatic()
        if self.under_way and not self.under_way.snapshot.facts["keeps_threads"]:
            self.finish_automatic()  # Only the fork shows which threads stay.
        if not self.under_way:
            self.session.resume()
        self.history.after_block(self.under_way or self.automatic)

    def gap(self) -> Refusal | None:
        """Why the next block will have no checkpoint."""
        return None if self.automatic or self.under_way or self.due else self.why_none

    def retake_killed(self) -> None:
        """Once only between blocks, or a shortage of memory would have us fork for ever."""
        self.drop_automatic()
        self.due = self.due and self.retaken_at != self.session.execution_count
        self.retaken_at = self.session.execution_count

    def labels(self) -> list[str]:
        """Those of the named checkpoints that are still alive."""
        for label, checkpoint in list(self.named.items()):
            if checkpoint.process.death:
                self.drop(self.named.pop(label))
        return list(self.named)

    def watch_block(self, code: str, strict: bool) -> dict[str, int]:
        """Waits for a block's end. Returns what checkpoints held, if memory was short."""
        self.end_stale()
        if not self.loop.parked:
            self.session.await_end()
            return {}
        automatic = self.automatic.process if self.automatic else None
        named: list[Process] = [each.process for each in self.named.values()]
        yields = False if strict else True if code == self.crowded_out else None
        watch = Watch(self.loop.worker, automatic, named, yields)
        while not self.session.await_end(watch.pause):
            if watch.look() and self.automatic:
                self.give_up_automatic(watch)
            if self.history.held and (watch.crowds_out_history() or not most_steps()):
                self.history.give_up_all()
                self.free_stale_memory()
                watch.weigh()
        if self.automatic and watch.is_offered and not self.automatic.process.responds():
            self.give_up_automatic(watch)
        watch.end()
        return watch.parts_in_kill()

    def give_up_automatic(self, watch: Watch) -> None:
        watch.automatic = None
        self.drop_automatic(Refusal("memory ran short, and the checkpoint was given up for it"))
        self.end_stale()

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """The client is more patient with this than with the taking of a checkpoint."""
        self.loop.excuse = RESTORING
        try:
            with failures_as_refusals():
                yield
        finally:
            self.loop.excuse = CHECKPOINTING

    def wake(
        self, checkpoint: Checkpoint, files: WorkDir | None, spares_transactions: bool = False
    ) -> list[str]:
        """Make the checkpoint the worker. Returns what did not come back.

        A named one is forked again. The automatic one is used up, which takes no time whatever
        its size, and the next is taken after the reply as usual.

        A live worker is given up only once the copy has woken. Where it has to end first, another
        copy rehearses the waking.
        """
        used_up, snapshot = checkpoint is self.automatic, checkpoint.snapshot
        if not checkpoint.process.responds():
            raise Refusal("the checkpoint's process had ended")
        with self.restoring(), closing(Handover(self.session, snapshot)) as handover:
            ends_first = bool(files) or handover.is_in_the_way
            if ends_first and not self.loop.worker.death:
                stale = databases_left_changed(checkpoint, files)
                checkpoint.rehearse(stale, handover.sockets, spares_transactions)
            copy = checkpoint.process if used_up else checkpoint.process.copy()
            socket, far = packet_socket_pair()
            try:
                if ends_first:
                    handover.retire_worker(await_death=snapshot.needs_source_dead or bool(files))
                if files:
                    files.have_put_back(self.loop, [self.loop.worker.pid, *self.session.pids()])
                    snapshot.files.accept_replacements(files.contains)
                revival = Revival(copy, self.loop.capture.write_ends, is_fork=False)
                revival.sockets = handover.sockets
                revival.spares_transactions = spares_transactions and not self.loop.worker.death
                notes = snapshot.wake(revival, far, front=os.getpid())
            except BaseException:
                copy.kill()
                socket.close()
                raise
            finally:
                os.close(far)
                copy.close()
        worker = Peer(socket, copy.pid)
        worker.death = self.loop.exits.get(copy.pid)
        if used_up:
            copy.pid = 0  # It is the worker's now.
        self.session.replace_worker(worker)
        self.drop_automatic()
        self.missing = notes + checkpoint.missing
        return bounded(self.missing)

    def reopen(self, files: WorkDir) -> list[str] | None:
        """After the undo of a shell block. None if the worker's files are still the right ones."""
        known = self.automatic.snapshot.files.by_inode.values() if self.automatic else ()
        has_lost_folder = not os.stat(f"/proc/{self.loop.worker.pid}/cwd").st_nlink
        if not has_lost_folder and not any(
            files.contains(each.path) and each.is_replaced() for each in known
        ):
            return None
        files.request.has_files_back = True
        with self.timed():
            return self.wake(self.automatic, files) if self.automatic else None

    def mapped_files(self, files: WorkDir) -> list[str]:
        """Call after after_block. Any checkpoint may become the worker again."""
        latest = self.under_way or self.automatic
        held = (*self.named.values(), *self.history.checkpoints())
        regions = [region for each in held for region in each.snapshot.shared]
        with suppress(OSError):
            regions += latest.snapshot.shared if latest else shared_regions(self.loop.worker.pid)
        return files.mapped(regions)

    def leave_step(self, departure: Departure | None, is_by_block: bool = False) -> None:
        """For a block that ran elsewhere; or before a rollback, so that it can itself be undone."""
        if departure and departure.step in self.history.steps():
            self.history.spared = None if is_by_block else departure.step
        elif departure and not self.gap():
            self.ensure_automatic(is_sure=is_by_block)
            if self.automatic:
                self.retire_automatic(departure, is_spared=not is_by_block)

    def roll_back(self, checkpoint: Checkpoint, files: WorkDir | None) -> list[str]:
        with self.timed(), self.history.lent(checkpoint):
            checkpoint.prepare_for_copies()
            return self.wake(checkpoint, files)

    def refuse_undo_beside_changed_database(
        self, checkpoint: Checkpoint, files: WorkDir | None
    ) -> None:
        """A live connection is worth more: it may hold earlier blocks' uncommitted work."""
        with suppress(Refusal, OSError):
            self.session.pause().descriptors()
        for path in databases_left_changed(checkpoint, files):
            raise Refusal(f"it changed {shown(path)}, a database that was open before it")

    def undo(self, files: WorkDir | None = None) -> dict[str, Any]:
        """Go back to the automatic checkpoint; failing that, go on, or else start afresh."""
        if self.automatic:
            try:
                with self.timed():
                    if not self.loop.worker.death:
                        self.refuse_undo_beside_changed_database(self.automatic, files)
                    notes = self.wake(self.automatic, files, spares_transactions=True)
                    return outcome("restored", notes)
            except Refusal as refusal:
                self.drop_automatic(refusal)
        reason = str(self.why_none)
        if not self.loop.worker.death:
            return outcome("kept", reason=reason)
        self.session.start_afresh()
        self.missing = []
        self.drop_automatic()
        return {**outcome("lost", reason=reason), "checkpoints": self.labels()}

    def drop_fork_source(self) -> None:
        if self.fork_source:
            self.drop(self.fork_source.checkpoint)
        self.fork_source = None

    def fork(self, order: dict[str, Any], step: Checkpoint | None) -> list[str]:
        if step or (self.fork_source and not self.fork_source.is_current()):
            self.drop_fork_source()
        if self.fork_source:
            source = self.fork_source.checkpoint
        else:
            self.loop.worker.send("claim")
            # Files and threads may have moved on since the automatic one.
            source = step or self.take()
        count = 0 if order["fresh"] else self.session.execution_count
        try:
            with self.timed(), self.history.lent(source):
                source.prepare_for_copies()
                return bounded(
                    start_kernel(source, self.session.launch, order, count) + source.missing
                )
        finally:
            if not (step or self.fork_source):
                self.fork_source = ForkSource(source, self.loop.worker)
