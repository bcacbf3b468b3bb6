"""All that the front knows of a checkpoint, in a form that holds in another process and place."""

from __future__ import annotations

import os
import resource
import stat
from contextlib import suppress

from ...shared.system import Refusal, memory_file, shown
from ..checkpoints import Checkpoint
from ..origin import Origin
from ..paused import Paused
from ..resources.events import ProcessHandle
from ..resources.files import COMPANIONS, CONTENT_LIMIT, File, read_whole, version
from .file_proofs import Proof

LIMITS = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]


class Settings:
    """What code has changed of the things that its process had from the front."""

    def __init__(self, pid: int) -> None:
        limits = {each: resource.prlimit(pid, each) for each in LIMITS}
        self.limits = {each: own for each, own in limits.items() if own != resource.getrlimit(each)}
        processors = os.sched_getaffinity(pid)
        self.processors = processors if processors != os.sched_getaffinity(0) else None
        self.niceness = os.getpriority(os.PRIO_PROCESS, pid) - os.getpriority(os.PRIO_PROCESS, 0)

    def apply(self, pid: int) -> None:
        for each, limit in self.limits.items():
            resource.prlimit(pid, each, limit)
        if self.processors:
            os.sched_setaffinity(pid, self.processors)
        if self.niceness:
            own = os.getpriority(os.PRIO_PROCESS, 0)
            os.setpriority(os.PRIO_PROCESS, pid, own + self.niceness)


class Description:
    def __init__(self, label: str | None, checkpoint: Checkpoint, mapped: set[str]) -> None:
        """The label is None for the session as it is. The loader maps the `mapped` files."""
        self.label = label
        self.checkpoint = checkpoint
        self.settings = Settings(checkpoint.process.pid)
        self.mapped = {path: Proof.of(path) for path in mapped}
        self.proofs: dict[str, Proof] = {}  # Of the files that are as the checkpoint has them.
        self.contents: dict[File, bytes] = {}  # The same, for those that have no name.
        files = checkpoint.snapshot.files
        self.databases = [
            file.path for file in files.by_inode.values() if file.database or file.is_sqlite()
        ]
        for file in files.by_inode.values():
            if not stat.S_ISREG(file.status.st_mode) or file.has_changed():
                continue
            with suppress(OSError):
                if file.handle < 0:
                    self.proofs[file.path] = Proof.of(file.path)
                elif file.content is None and file.status.st_size <= CONTENT_LIMIT:
                    self.contents[file] = read_whole(file.way)
        for database in files.databases:
            for path, old in database.closed_companions.items():
                if old and version(path) == old:
                    self.proofs[path] = Proof.of(path)

    def require_files(self, here: Origin) -> None:
        snapshot = self.checkpoint.snapshot
        for path, proof in self.mapped.items():
            if not proof.holds_for(path):
                raise Refusal(f"{shown(path)}, which it has mapped, has changed or is missing")
        # A database's library would go on naming its journals after the old path.
        for path in (*self.mapped, *self.databases):
            if snapshot.origin.moved(path, here) != path:
                raise Refusal(f"it has {path} open, and the work directory is now another")

    def find_again(self, file: File, here: Origin) -> None:
        if file.handle >= 0:
            file.handle, file.way = -1, ""
            if file in self.contents:
                with open(memory_file(self.contents[file]), "rb") as content:
                    file.handle = os.open(f"/proc/self/fd/{content.fileno()}", os.O_PATH)
                file.way = f"/proc/self/fd/{file.handle}"
                file.status = file.first_status = os.stat(file.way)
            return
        proof = self.proofs.get(file.path)
        file.path = file.way = self.checkpoint.snapshot.origin.moved(file.path, here)
        is_folder = stat.S_ISDIR(file.status.st_mode) and os.path.isdir(file.path)
        # Even reading a database writes to its index.
        is_index = bool(file.database) and file.path.endswith(COMPANIONS[-1])
        with suppress(OSError):
            if is_folder or (proof and (is_index or proof.holds_for(file.path))):
                status = os.stat(file.path)
                if is_folder or status.st_size == file.status.st_size:
                    file.status = status

    def arrive(self, process: Paused, here: Origin) -> Checkpoint:
        """Makes it a checkpoint of this session's, whose process the loader has made."""
        checkpoint, snapshot = self.checkpoint, self.checkpoint.snapshot
        checkpoint.process = process
        for file in snapshot.files.by_inode.values():
            self.find_again(file, here)
        for database in snapshot.files.databases:
            for path in database.closed_companions.keys() & self.proofs.keys():
                if self.proofs[path].holds_for(path):
                    database.closed_companions[path] = version(path)
        for mapping in snapshot.mappings.files:
            mapping.is_released = True
        for each in snapshot.descriptors.all:
            if isinstance(each, ProcessHandle):
                each.has_ended = True
        return checkpoint
