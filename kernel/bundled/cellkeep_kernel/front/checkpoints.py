"""Taking a checkpoint, in two halves: a block's reply can go while the worker is still forking."""

from __future__ import annotations

import os
from contextlib import ExitStack
from typing import Any

from ..shared.packet_socket import packet_socket_pair
from . import hazards
from .memory import mapped_pages
from .paused import Paused
from .resources.revival import Revival
from .snapshot import PausedWorker, Snapshot
from .wire import timestamp


class Checkpoint:
    def __init__(self, worker: PausedWorker, execution_count: int, missing: list[str]) -> None:
        """Looks the worker over, and has it begin the copy."""
        self.worker = worker
        self.execution_count = execution_count
        self.missing = missing  # What the worker itself lacked.
        self.created = timestamp()
        self.step = 0  # For a named one, the client's step at which it was taken.
        self.snapshot = Snapshot(worker)
        try:
            self.pages = mapped_pages(worker.pid)
            self.process = worker.begin_copy()
        except BaseException:
            self.snapshot.close()
            raise

    def __getstate__(self) -> dict[str, Any]:
        """For an image, which has the process in another form."""
        return {name: each for name, each in vars(self).items() if not isinstance(each, Paused)}

    def finish(self) -> None:
        """Waits for the copy, and lets the worker go on."""
        worker = self.worker
        try:
            worker.finish_copy(self.process)
            if not worker.facts["keeps_threads"]:
                hazards.refuse_threads(worker.pid)
            if mapped_pages(self.process.pid) < self.pages:
                self.process.close()
                self.process = self.snapshot.copy_unforked_memory_too(worker)
            self.snapshot.mappings.release(self.process)
        except BaseException:
            self.end()
            raise
        finally:
            worker.close()

    def prepare_for_copies(self) -> None:
        self.snapshot.search_memory(self.process)
        self.snapshot.is_searched = True

    def end(self) -> None:
        self.process.end()
        self.snapshot.close()

    def rehearse(
        self, stale: list[str], sockets: dict[int, int], spares_transactions: bool
    ) -> None:
        """Refuses unless a copy can wake, and close the `stale` databases. It touches nothing."""
        with ExitStack() as cleanup:
            copy = self.process.copy()
            cleanup.callback(copy.end)
            socket, far = packet_socket_pair()
            cleanup.callback(socket.close)
            cleanup.callback(os.close, far)
            null = os.open(os.devnull, os.O_WRONLY)
            cleanup.callback(os.close, null)
            revival = Revival(copy, [null, null], is_fork=True)
            revival.is_rehearsal = True
            revival.sockets, revival.spares_transactions = sockets, spares_transactions
            for database in self.snapshot.files.databases:
                if database.main.path in stale:
                    database.give_up(revival)
            self.snapshot.wake(revival, far, front=0)
