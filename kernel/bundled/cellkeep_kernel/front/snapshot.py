"""All that a fork does not carry over, noted while the session is paused and given back later."""

from __future__ import annotations

import os
import stat
import time
from contextlib import suppress
from typing import Any, NamedTuple

from ..shared.exit_table import UNKNOWN, Child, write_child
from ..shared.system import Refusal, most_descriptors
from . import hazards
from .paused import ADVISE, FIND_LOCKS, RESUME, SEAL, Paused, Row
from .resources.descriptors import Descriptors
from .resources.files import Files
from .resources.mappings import Mappings, refuse_private_mappings_of_locked_files
from .resources.regions import Region, described_regions, shared_regions
from .resources.revival import Revival
from .resources.sockets import Connection
from .resources.traffic import Traffic

MADV_DONTFORK = 10
MADV_DOFORK = 11
# Locks live among small objects: in static data, on stacks, and in malloc's heaps.
SMALL_REGION = 16 << 20
MALLOC_HEAP = 64 << 20
SEARCHED_FOR_LOCKS = 512 << 20
# A held thread may have a lock that the worker needs for its repairs.
HOLD_MILLISECONDS = 250
SMALL_FILE = 1 << 20
WAKE_SECONDS = 5.0  # Asleep, that is: see patience.py.


class KeptFile(NamedTuple):
    path: str
    inode: int

    def is_deleted(self) -> bool:
        try:
            return os.stat(self.path).st_ino != self.inode
        except OSError:
            return True


class PausedWorker(Paused):
    """The session's own process, with what it said before it paused."""

    facts: dict[str, Any]
    table: list[Row] | None = None

    def descriptors(self) -> list[Row]:
        """Waits until its threads have stopped."""
        if self.table is None:
            try:
                self.answer()
            except TimeoutError:
                raise hazards.threads_did_not_stop(self.pid) from None
            self.table = [
                r for r in self.read_descriptor_table() if r.number != self.facts["socket"]
            ]
        return self.table


class Snapshot:
    """Refuses where a copy would be wrong."""

    def __init__(self, worker: PausedWorker) -> None:
        self.facts = worker.facts
        self.taken_at = time.clock_gettime(time.CLOCK_BOOTTIME)
        self.monotonic_time = time.monotonic()
        self.origin = worker.loop.origin
        self.unforked: list[Region] = []
        self.is_searched = self.has_wiped_memory = False
        self.files = Files()
        self.traffic = Traffic()
        try:
            self.look_over(worker)
        except BaseException:
            self.close()
            raise

    def look_over(self, worker: PausedWorker) -> None:
        table = worker.descriptors()
        if thread := self.facts["thread"]:
            raise hazards.thread_is_alive(f"thread {thread}")
        shared = self.shared = shared_regions(worker.pid)
        hazards.refuse_devices(shared)
        if self.facts["has_zmq"]:
            hazards.refuse_zmq(worker.pid)
        self.folder = os.readlink(f"/proc/{worker.pid}/cwd")
        self.descriptors = Descriptors(
            worker, table, worker.loop.capture.inodes, self.files, self.traffic
        )
        refuse_private_mappings_of_locked_files(worker.pid, self.files)
        self.mappings = Mappings(worker, shared, self.files)
        self.files.finish()
        self.children = hazards.children(worker.pid) if self.facts["has_children"] else {}
        for child in self.children:
            write_child(worker.loop.exit_table, child, Child(worker.pid, UNKNOWN))
        worker.loop.known_children.update(self.children)

    def close(self) -> None:
        self.files.close()
        self.traffic.close()

    def count_descriptors(self) -> int:
        """Those that the front has open for it."""
        return bool(self.traffic.poller) + sum(f.handle >= 0 for f in self.files.by_inode.values())

    def copied_bytes(self) -> int:
        """The front's copies of its shared memory."""
        memory = self.mappings.memory.values()
        return self.mappings.copied_bytes + sum(sum(map(len, each.contents)) for each in memory)

    def files_kept_alive(self) -> dict[int, KeptFile]:
        """By inode, those whose space is not freed while it lasts, even if they are deleted."""
        kept = {
            region.inode: KeptFile(region.path, region.inode)
            for region in self.shared
            if region.size > SMALL_FILE and region.path.startswith("/")
        }
        for file in self.files.by_inode.values():
            if file.handle >= 0 and file.status.st_size > SMALL_FILE:
                kept[file.status.st_ino] = KeptFile(file.path, file.status.st_ino)
        return kept

    def is_outdated(self) -> bool:
        return self.files.have_changed() or self.traffic.has_any()

    def borrow_connections(self, worker: PausedWorker) -> dict[int, int]:
        """Those that a later worker still has, by inode, for the caller to close."""
        watched = set(self.traffic.inodes.values())
        numbers = {
            row.inode: row.number
            for row in worker.descriptors()
            if row.kind == stat.S_IFSOCK and row.inode in watched
        }
        with most_descriptors():
            return dict(zip(numbers, worker.borrow(list(numbers.values()))))

    @property
    def needs_source_dead(self) -> bool:
        return any(each.is_exclusive for each in self.descriptors.all)

    def ties_to_other_programs(self) -> list[str]:
        connections = [
            each.name
            for each in self.descriptors.all
            if isinstance(each, Connection) and not (each.was_over or getattr(each, "peer", None))
        ]
        return connections + [
            f"child process {pid} ({name})" for pid, name in self.children.items()
        ]

    def changed_databases(self) -> list[str]:
        return [each.main.path for each in self.files.databases if each.has_changed()]

    def files_to_finish(self, table: list[Row]) -> list[int]:
        """Those of a later worker's descriptors whose writing a copy will not carry on."""
        same = {
            each.status.st_ino for each in self.files.by_inode.values() if not each.has_changed()
        }
        return [
            row.number
            for row in table
            if row.kind == stat.S_IFREG and row.flags & os.O_ACCMODE and row.inode not in same
        ]

    def copy_unforked_memory_too(self, worker: Paused) -> Paused:
        """Makes a copy that has even the regions marked MADV_DONTFORK."""
        regions = described_regions(worker.pid)
        self.unforked = [region for region, _, flags in regions if "dc" in flags]
        try:
            self.advise(worker, MADV_DOFORK)
            return worker.copy()
        finally:
            self.advise(worker, MADV_DONTFORK)

    def advise(self, process: Paused, advice: int) -> None:
        for region in self.unforked:
            process.order(ADVISE, region.start, region.size, advice)

    def search_memory(self, process: Paused) -> None:
        """Finds the locks that its threads hold, which is slow. The process that searches notes
        them, so a search in the checkpoint's own serves all later copies."""
        if self.is_searched:
            return
        searched, budget = [], SEARCHED_FOR_LOCKS
        regions = described_regions(process.pid)
        for region, resident, flags in sorted(regions, key=lambda each: each[1]):
            if "wf" in flags and "dp" not in flags:  # Droppable memory may be wiped at any time.
                self.has_wiped_memory = True
            is_heap = region.path == "[heap]" or region.start % MALLOC_HEAP == 0
            if region.modes == "rw-p" and 0 < resident <= (budget if is_heap else SMALL_REGION):
                budget -= resident if is_heap else 0
                searched.append((region.start, region.size))
        process.order_for_regions(FIND_LOCKS, searched)

    def revive_memory(self, revival: Revival) -> None:
        self.search_memory(revival.copy)
        if self.has_wiped_memory:
            revival.notes["wiped", 0] = "memory marked MADV_WIPEONFORK (it is zero now)"
        self.advise(revival.copy, MADV_DONTFORK)

    def wake(self, revival: Revival, socket: int, **order: Any) -> list[str]:
        """Makes a worker of a copy, with `socket` to its front. Returns what did not come back."""
        copy, notes = revival.copy, revival.notes
        if self.facts["has_timers"]:
            notes["timer", 0] = "signal timer"
        if (step_back := self.monotonic_time - time.monotonic()) > 0:
            notes["clock", 0] = f"monotonic clock ({step_back:.0f} s back; open waits end late)"
        with revival:
            copy.place(socket, self.facts["socket"], True)
            self.descriptors.revive(revival)
            self.files.give_up_stale_databases(revival)
            self.files.list_moved_databases(revival)
            self.mappings.revive(revival)
            if revival.root:
                self.mappings.cut_ties(revival, self.shared)
        for pid, name in self.children.items():
            notes["process", pid] = f"child process {pid} ({name})"
        self.revive_memory(revival)
        hold = 0 if revival.stale or revival.is_rehearsal else HOLD_MILLISECONDS
        if revival.is_rehearsal:
            with suppress(OSError):  # Unless they are sealed, its threads must never run.
                copy.order(SEAL)
                hold = 0 if revival.stale else HOLD_MILLISECONDS
        copy.send(RESUME, hold)
        order.update(harmful=revival.harmful, reset=revival.reset)
        order.update(precious=revival.used if revival.spares_transactions else [])
        order.update(sources_children=list(copy.loop.known_children) if revival.is_fork else [])
        order.update(notes=notes, grown=revival.grown, stale=revival.stale, moved=revival.moved)
        order.update(is_fork=revival.is_fork, taken_at=self.taken_at, folder=self.folder)
        if (folder := revival.in_copy(self.folder)) and os.path.isdir(folder):
            order.update(work_dir=folder)
        order.update(has_new_pids=bool(revival.root))
        if self.origin is not (here := copy.loop.origin):
            order.update(arrival=self.origin.changes_on_way_to(here), taken_at=None)
            order.update(folder=self.origin.moved(self.folder, here))
        return await_waking(copy, order)


def await_waking(copy: Paused, order: dict[str, Any]) -> list[str]:
    """See worker/waking.py for the other side."""
    message = None
    try:
        copy.socket.send("wake", order)
        while not message and copy.loop.await_checkpoint(
            copy, copy.socket.descriptor, WAKE_SECONDS
        ):
            message = copy.socket.receive(wait=False)
    except (EOFError, ConnectionError):
        pass
    if message and message.kind == "woken":
        return list(message.body)
    if message and message.kind == "refused":
        raise Refusal(message.body)
    raise Refusal(f"the checkpoint did not wake{f': {message.body}' if message else ''}")
