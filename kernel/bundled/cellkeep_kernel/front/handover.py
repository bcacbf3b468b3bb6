"""The worker that a checkpoint is about to replace: what it passes on, and what it must finish."""

from __future__ import annotations

from contextlib import suppress

from ..shared.system import Refusal, close_all
from .session import Session
from .snapshot import Snapshot


class Handover:
    """Pauses the worker, if it is alive, and changes nothing in it before retire_worker()."""

    def __init__(self, session: Session, snapshot: Snapshot) -> None:
        self.session = session
        self.sockets: dict[int, int] = {}  # Its connections that the snapshot has too, by inode.
        self.unfinished: list[int] = []  # Its files whose writing the copy will not carry on.
        self.has_children = False
        is_paused = False
        if not session.loop.worker.death:
            with suppress(Refusal, OSError):
                worker = session.pause()
                self.unfinished = snapshot.files_to_finish(worker.descriptors())
                self.has_children = worker.facts["has_children"]
                self.sockets = snapshot.borrow_connections(worker)
                is_paused = True
        # Whether it has to end before the copy can wake.
        self.is_in_the_way = (
            not is_paused
            or snapshot.needs_source_dead
            or bool(self.unfinished or self.has_children or snapshot.children)
        )

    def close(self) -> None:
        close_all(self.sockets.values())

    def retire_worker(self, await_death: bool) -> None:
        """One that is still alive gets to leave its files whole."""
        if not self.session.loop.worker.death and (self.unfinished or self.has_children):
            self.session.finish_files(self.unfinished)
        self.session.kill_worker(await_death)
