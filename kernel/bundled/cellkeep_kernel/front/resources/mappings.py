"""Shared memory mappings, which a fork does not copy."""

from __future__ import annotations

import mmap
import os
import re
from contextlib import suppress

from ...shared.system import Refusal, memory_file, read_file, shown
from ..memory import room
from ..paused import MAP, SAVE, Paused
from .files import CONTENT_LIMIT, DELETED, File, Files
from .regions import Region, regions_with
from .revival import Revival

# Memory that processes share by these names is the session's, and not part of the disk.
SHARED_MEMORY = re.compile(r"/dev/shm/(sem\.|psm_|torch_)|/SYSV")
TENSORS = "/dev/shm/torch_"  # These can be read by name, so they may be larger than other memory.
DEVICE = re.compile(r"/dev/(?!shm/|zero\b)|[^/]")
# The most that one checkpoint copies of files that are memory, as PyTorch's shared tensors are.
COPIED_LIMIT = 1 << 30
POOL_SEMAPHORES = ("sem.mp-", "sem.loky-")  # The worker gives these new names.
PROTECTIONS = {"r": mmap.PROT_READ, "w": mmap.PROT_WRITE, "x": mmap.PROT_EXEC}


def map_anew(process: Paused, region: Region, flags: int, descriptor: int = -1) -> None:
    protection = sum(PROTECTIONS.get(letter, 0) for letter in region.modes)
    offset = region.offset if descriptor >= 0 else 0
    flags |= mmap.MAP_ANONYMOUS if descriptor < 0 else 0
    process.order(MAP, region.start, region.size, protection, flags, offset, descriptor=descriptor)


def map_file(process: Paused, region: Region, flags: int, path: str) -> None:
    writes = "w" in region.modes and flags == mmap.MAP_SHARED
    descriptor = os.open(path, os.O_RDWR if writes else os.O_RDONLY)
    try:
        map_anew(process, region, flags, descriptor)
    finally:
        os.close(descriptor)


def copy_region(process: Paused, region: Region) -> None:
    """Gives it the same content, in memory of its own."""
    with open(memory_file(), "wb") as copy:
        with suppress(OSError):  # The rest cannot be read.
            process.order_for_regions(SAVE, [(region.start, region.size)], copy.fileno())
        copy.truncate(region.size)
        map_anew(process, region._replace(offset=0), mmap.MAP_SHARED, copy.fileno())


def map_inside(revival: Revival, region: Region) -> None:
    """A mapping that is read-only can be made writable, if its file was opened so."""
    with suppress(OSError):
        if region.path.startswith("/") and os.path.isfile(revival.root + region.path):
            map_file(revival.copy, region, mmap.MAP_SHARED, revival.root + region.path)
            return
    copy_region(revival.copy, region)


class SharedMemory:
    """Its content is saved at the checkpoint, and each copy that wakes gets its own."""

    def __init__(self, regions: list[Region]) -> None:
        self.regions = regions
        self.contents: list[bytes] = []

    def public_name(self) -> str | None:
        """The name by which other programs know it. A semaphore is mapped under another."""
        path, inode = self.regions[0].path, self.regions[0].inode
        if path.startswith("/dev/shm/sem."):
            with os.scandir("/dev/shm") as entries:
                names = [each.name for each in entries if each.inode() == inode]
            return next((name for name in names if not name.startswith(POOL_SEMAPHORES)), None)
        return path if path.startswith("/SYSV") or not path.endswith(DELETED) else None

    def revive(self, revival: Revival) -> None:
        descriptor = memory_file()
        try:
            for region, content in zip(self.regions, self.contents):
                os.pwrite(descriptor, content, region.offset)
                map_anew(revival.copy, region, mmap.MAP_SHARED, descriptor)
        finally:
            os.close(descriptor)
        if name := self.public_name():
            revival.notes["memory", name] = f"shared memory {name} (now a private copy)"


class MappedFile:
    def __init__(self, region: Region, file: File) -> None:
        self.region = region
        self.file = file
        # A mapping keeps its descriptor's lock alive, so a parked copy must let go of it.
        self.is_released = file.has_description_lock

    def revive(self, revival: Revival) -> None:
        region, file = self.region, self.file
        key = "mapping", file.path
        if revival.is_rehearsal:
            if "w" in region.modes:
                map_anew(revival.copy, region, mmap.MAP_PRIVATE)
        elif copy := file.private_copy(revival):
            map_file(revival.copy, region, mmap.MAP_SHARED, copy)
            if SHARED_MEMORY.match(file.path) and not file.path.endswith(DELETED):
                revival.notes[key] = f"shared memory {file.path} (now a private copy)"
        elif file.database and file.database.main.path in revival.stale:
            map_anew(revival.copy, region, mmap.MAP_PRIVATE)
        elif revival.root and not os.path.isfile(file.way):
            copy_region(revival.copy, region)
            self.rename(revival, "mapped; now a private copy")
        elif revival.is_fork and "w" in region.modes and not file.is_copied:
            map_file(revival.copy, region, mmap.MAP_PRIVATE, file.way)
            self.rename(revival, "mapped; writes stay in this session")
        else:
            if self.is_released or file.was_made_anew or revival.root:
                map_file(revival.copy, region, mmap.MAP_SHARED, file.way)
            if file.has_changed():
                self.rename(revival, "mapped, and changed since")
            elif file.is_uncertain and not file.is_copied:
                revival.notes[key] = f"{file.name} (mapped, and too large to check for changes)"

    def rename(self, revival: Revival, remark: str) -> None:
        """One note is enough for the mapping and the descriptors."""
        for each in self.file.opened:
            revival.notes.pop(("descriptor", each.number), None)
        revival.notes["mapping", self.file.path] = f"{self.file.name} ({remark})"


class Mappings:
    def __init__(self, worker: Paused, shared: list[Region], files: Files) -> None:
        self.files: list[MappedFile] = []
        self.copied_bytes = 0
        self.memory: dict[tuple[int, str], SharedMemory] = {}
        open_files = {(each.status.st_ino, each.path): each for each in files.by_inode.values()}
        by_path = {each.path: each for each in files.by_inode.values() if each.handle < 0}
        for region in shared:
            file = open_files.get((region.inode, region.path)) or by_path.get(region.path)
            if "w" in region.modes and DEVICE.match(region.path):
                raise Refusal(f"{region.path} was mapped into memory", "Close what uses it")
            if file or "w" in region.modes:
                self.add(region, file, files)
        self.save(worker)

    def add(self, region: Region, file: File | None, files: Files) -> None:
        is_memory = region.path.endswith(DELETED) or SHARED_MEMORY.match(region.path)
        is_tensor = region.path.startswith(TENSORS) and os.path.exists(region.path)
        if not file and is_memory and not is_tensor:
            key = region.inode, region.path
            self.memory.setdefault(key, SharedMemory([])).regions.append(region)
            return
        file = file or files.add(region.path, os.stat(region.path))
        file.is_mapped_for_writing |= "w" in region.modes
        if is_memory and file.content is None and self.has_room_for(file):
            with open(file.way, "rb") as source:
                file.content = source.read()
            self.copied_bytes += len(file.content)
        self.files.append(MappedFile(region, file))

    def has_room_for(self, file: File) -> bool:
        """A restore needs as much again, and so does the checkpoint after it."""
        size = file.status.st_size
        return size <= CONTENT_LIMIT or (
            file.is_mapped_for_writing
            and self.copied_bytes + size <= COPIED_LIMIT
            and size <= room().free // 4
        )

    def save(self, worker: Paused) -> None:
        regions = [(r.start, r.size) for each in self.memory.values() for r in each.regions]
        if sum(size for _, size in regions) > CONTENT_LIMIT:
            raise Refusal(
                f"more than {CONTENT_LIMIT >> 20} MiB of shared memory was mapped",
                "Close it, or map a file",
            )
        if regions:
            with open(memory_file(), "rb") as saved:
                worker.order_for_regions(SAVE, regions, saved.fileno())
                saved.seek(0)
                for each in self.memory.values():
                    each.contents = [saved.read(region.size) for region in each.regions]

    def starts(self) -> set[int]:
        """Of the regions that it can map anew."""
        memory = {region.start for each in self.memory.values() for region in each.regions}
        return memory | {each.region.start for each in self.files}

    def release(self, copy: Paused) -> None:
        for each in self.files:
            if each.is_released:
                map_anew(copy, each.region, mmap.MAP_PRIVATE)

    def cut_ties(self, revival: Revival, shared: list[Region]) -> None:
        """For an isolated fork: the regions that any other copy keeps as they are."""
        revived = self.starts()
        for region in shared:
            if region.start not in revived:
                map_inside(revival, region)

    def revive(self, revival: Revival) -> None:
        for memory in self.memory.values():
            memory.revive(revival)
        for file in self.files:
            file.revive(revival)


def refuse_private_mappings_of_locked_files(pid: int, files: Files) -> None:
    """Such a mapping keeps the lock alive, and a copy cannot let go of it and get it back."""
    paths = [file.path for file in files.by_inode.values() if file.has_description_lock]
    maps = read_file(f"/proc/{pid}/maps") if paths else ""
    for path in paths:
        if any(region.modes.endswith("p") for region in regions_with(f" {path}\n", maps)):
            raise Refusal(f"locked file {shown(path)} was mapped into memory", "Close it")
