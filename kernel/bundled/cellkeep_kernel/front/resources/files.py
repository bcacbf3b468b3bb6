"""Open files: whether each is as it was at the checkpoint, and opening it again if so."""

from __future__ import annotations

import fcntl
import os
import re
import stat
import struct
import time
from binascii import crc32
from contextlib import suppress
from typing import Callable

from ...shared.system import SQLITE_HEADER, memory_file, read_file, shown
from ..paused import LOCK, Row
from .revival import STATUS_FLAGS, Description, Gone, Revival

# The most that is copied or compared byte by byte for one checkpoint's file.
CONTENT_LIMIT = 16 << 20
DELETED = " (deleted)"
# What SQLite and DuckDB keep beside a database. The last is only an index of the others.
COMPANIONS = ("-journal", "-wal", ".wal", "-shm")
CLOCK_REALTIME_COARSE = 5
COARSEST_TIMESTAMP = 2 * 10**9
LONGEST_TICK = 20 * 10**6
F_OFD_SETLK = 37
OPEN_FLAGS = STATUS_FLAGS | os.O_ACCMODE | os.O_SYNC | os.O_PATH
LOCK_LINE = re.compile(r"^lock:\s+\d+: (POSIX|FLOCK|OFDLCK) +\w+ +(\w+) .* (\d+) (\w+)$", re.M)


def version(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def read_whole(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(CONTENT_LIMIT)


class File:
    """An inode that is open or mapped."""

    is_copied = False  # Whether it stands for an isolated fork's own copy.

    def __init__(self, path: str, status: os.stat_result, handle: int = -1) -> None:
        self.path = path
        self.status = status
        self.first_status = status  # The other follows an undo that makes the file anew.
        self.handle = handle  # Keeps a file that has no name.
        self.way = path if handle < 0 else f"/proc/self/fd/{handle}"
        self.name = f"file {shown(path)}"
        self.opened: list[OpenFile] = []
        self.is_mapped_for_writing = False
        self.is_uncertain = False  # Whether a change could pass unseen.
        self.checksum: int | None = None
        self.content: bytes | None = None  # For a file that is really the session's memory.
        self.database: Database | None = None

    @property
    def is_locked(self) -> bool:
        return any(each.locks for each in self.opened)

    @property
    def has_description_lock(self) -> bool:
        """One that lasts as long as anything refers to the description that took it."""
        return any(lock[0] != "POSIX" for each in self.opened for lock in each.locks)

    @property
    def is_written(self) -> bool:
        return self.is_mapped_for_writing or any(each.writes for each in self.opened)

    @property
    def is_databases_index(self) -> bool:
        return bool(self.database) and self.path.endswith(COMPANIONS[-1])

    @property
    def was_made_anew(self) -> bool:
        return self.status is not self.first_status

    def is_sqlite(self) -> bool:
        """An idle connection has no lock and no journal to be known by."""
        if self.handle < 0 and self.is_written and stat.S_ISREG(self.status.st_mode):
            with suppress(OSError), open(self.way, "rb") as file:
                return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER
        return False

    def is_replaced(self) -> bool:
        return self.handle < 0 and self.size_now() < 0 and os.path.lexists(self.path)

    def accept_replacement(self) -> None:
        """An undo gives a file that it makes anew the old content and time, but not the inode."""
        with suppress(OSError):
            old, new = self.status, os.lstat(self.path)
            is_alike = (new.st_size, new.st_mtime_ns) == (old.st_size, old.st_mtime_ns)
            if self.path.endswith(COMPANIONS[-1]):
                is_alike = new.st_size == old.st_size
            same_kind = stat.S_IFMT(new.st_mode) == stat.S_IFMT(old.st_mode)
            if self.is_replaced() and same_kind and (is_alike or stat.S_ISDIR(old.st_mode)):
                self.status = new

    def make_changes_visible(self) -> None:
        """A timestamp misses writes through a mapping, and those in the tick of the last one."""
        stamp = self.status.st_mtime_ns
        age = time.clock_gettime_ns(CLOCK_REALTIME_COARSE) - stamp
        whole_seconds = stamp % 10**9 == 0
        if self.is_mapped_for_writing or (whole_seconds and age < COARSEST_TIMESTAMP):
            self.is_uncertain = self.status.st_size > CONTENT_LIMIT
            if not self.is_uncertain:
                self.checksum = crc32(read_whole(self.way))
        elif not all(each.appends for each in self.opened):
            while -LONGEST_TICK < time.clock_gettime_ns(CLOCK_REALTIME_COARSE) - stamp <= 0:
                time.sleep(0.0005)

    def size_now(self) -> int:
        """-1 if the path no longer leads to it."""
        with suppress(OSError):
            if os.path.samestat(status := os.stat(self.way), self.status):
                return status.st_size
        return -1

    def has_changed(self) -> bool:
        old = self.status
        if not stat.S_ISREG(old.st_mode):
            return self.size_now() < 0
        if self.size_now() != old.st_size:
            return True
        if self.is_databases_index:  # Even reading writes to it.
            return False
        with suppress(OSError):
            if self.checksum is not None:
                return crc32(read_whole(self.way)) != self.checksum
            # Not st_ctime: as root, SQLite sets the owner of each journal that it opens.
            return os.stat(self.way).st_mtime_ns != old.st_mtime_ns
        return True

    def is_stale(self, revival: Revival) -> bool:
        """Whether the copy's idea of it is wrong, or it is the living source's to write."""
        whole = self.database or self
        if whole not in revival.made:
            is_sources = revival.is_fork and whole.is_written and not self.is_copied
            revival.made[whole] = is_sources or whole.has_changed()
        return bool(revival.made[whole])

    def private_copy(self, revival: Revival) -> str | None:
        """The path of the copy's own version of the file, if it is to have one."""
        # A database's library goes on naming its journals after the source's path.
        in_copy = None if self.database or self.handle >= 0 else revival.in_copy(self.path)
        if in_copy and os.path.exists(in_copy):
            return in_copy
        key = self, "copy"
        if key not in revival.made:
            content = self.content
            is_small = self.handle >= 0 and self.status.st_size <= CONTENT_LIMIT
            if content is None and revival.is_fork and is_small and not self.has_changed():
                content = read_whole(self.way)
            revival.made[key] = None if content is None else revival.own(memory_file(content))
        return revival.made[key] and f"/proc/self/fd/{revival.made[key]}"


class Database:
    """A locked file and its journals. Its library keeps state that is wrong if any has changed."""

    def __init__(self, main: File, companions: list[File]) -> None:
        self.main = main
        self.files = [main, *companions]
        paths = {main.path + ending for ending in COMPANIONS} - {each.path for each in companions}
        self.closed_companions = {path: version(path) for path in paths}
        for each in self.files:
            each.database = self

    @property
    def is_written(self) -> bool:
        return any(each.is_written for each in self.files)

    def has_changed(self) -> bool:
        return any(each.has_changed() for each in self.files) or any(
            version(path) != old for path, old in self.closed_companions.items()
        )

    def accept_replaced_companions(self) -> None:
        for path, old in self.closed_companions.items():
            if old and (new := version(path)) and new[2:] == old[2:]:
                self.closed_companions[path] = new

    def has_journal(self) -> bool:
        """A stale connection might remove it. Without one, dead descriptors make it harmless."""
        return len(self.files) > 1 or any(map(os.path.exists, self.closed_companions))

    def give_up(self, revival: Revival) -> None:
        revival.made[self] = True
        if self.has_journal():
            revival.harmful.append(self.main.path)
        revival.stale[self.main.path] = [
            row.number for file in self.files for each in file.opened for row in each.rows
        ]


class OpenFile(Description):
    def __init__(self, rows: list[Row], file: File, info: str) -> None:
        super().__init__(rows)
        self.file = file
        self.name = file.name
        self.writes = self.flags & os.O_ACCMODE != os.O_RDONLY
        self.appends = self.writes and bool(self.flags & os.O_APPEND)
        self.offset = int(info.split(None, 2)[1])
        self.locks = LOCK_LINE.findall(info) if "lock:" in info else []
        self.is_exclusive = bool(self.locks)

    def has_only_grown(self) -> bool:
        file = self.file
        return self.appends and not file.is_locked and file.size_now() > file.status.st_size

    def open(self, revival: Revival) -> int:
        file = self.file
        if revival.is_rehearsal:
            if self.has_only_grown():
                revival.grown[self.number] = self.name, file.status.st_size
            return memory_file()
        path = file.private_copy(revival)
        if not path and revival.is_fork and self.writes and not file.is_copied:
            raise Gone(f"{self.name} (open for writing)")
        if not path and (file.is_stale(revival) if file.database else file.has_changed()):
            if not self.has_only_grown():
                raise Gone(f"{self.name} (changed since)")
            revival.grown[self.number] = self.name, file.status.st_size
        descriptor = os.open(path or file.way, self.flags & OPEN_FLAGS)
        if not self.flags & os.O_PATH:
            os.lseek(descriptor, self.offset, os.SEEK_SET)
        try:
            self.lock_description(descriptor)
        except OSError:
            os.close(descriptor)
            raise Gone(f"{self.name} (locked by another process)") from None
        return descriptor

    def ranges(self, family: str) -> list[tuple[int, int, int]]:
        """The type, start and length of each lock of a family."""
        return [
            (
                fcntl.F_WRLCK if mode == "WRITE" else fcntl.F_RDLCK,
                int(start),
                0 if end == "EOF" else int(end) + 1 - int(start),
            )
            for kind, mode, start, end in self.locks
            if kind == family
        ]

    def lock_description(self, descriptor: int) -> None:
        for mode, _, _ in self.ranges("FLOCK"):
            how = fcntl.LOCK_EX if mode == fcntl.F_WRLCK else fcntl.LOCK_SH
            fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        for mode, start, length in self.ranges("OFDLCK"):
            fcntl.fcntl(descriptor, F_OFD_SETLK, struct.pack("hhqqi4x", mode, 0, start, length, 0))

    def complete(self, revival: Revival) -> None:
        """These locks are the process's, and would go if it closed any descriptor of the file."""
        key = "descriptor", self.number
        try:
            for lock in (
                () if key in revival.notes or revival.is_rehearsal else self.ranges("POSIX")
            ):
                revival.copy.order(LOCK, self.number, *lock)
        except OSError:
            revival.notes[key] = f"{self.name} (locked by another process)"
            self.kill(revival)

    def kill(self, revival: Revival) -> None:
        dead = revival.own(self.open_dead())
        for row in self.rows:
            revival.copy.place(dead, row.number, row.closes_on_exec)


class Files:
    def __init__(self) -> None:
        self.by_inode: dict[tuple[int, int], File] = {}
        self.databases: list[Database] = []

    def close(self) -> None:
        for file in self.by_inode.values():
            if file.handle >= 0:
                os.close(file.handle)
        self.by_inode = {}

    def add(self, path: str, status: os.stat_result, descriptor: int = -1) -> File:
        key = status.st_dev, status.st_ino
        if key not in self.by_inode:
            nameless = descriptor >= 0 and path.endswith(DELETED)
            handle = os.open(f"/proc/self/fd/{descriptor}", os.O_PATH) if nameless else -1
            self.by_inode[key] = File(path, status, handle)
        return self.by_inode[key]

    def describe(self, rows: list[Row], descriptor: int, path: str, info: str) -> Description:
        file = self.add(path, os.fstat(descriptor), descriptor)
        file.opened.append(OpenFile(rows, file, read_file(info) or "pos: 0"))
        return file.opened[-1]

    def finish(self) -> None:
        """Call when all files have been added, and the session is still paused."""
        regular = [each for each in self.by_inode.values() if stat.S_ISREG(each.status.st_mode)]
        by_path = {each.path: each for each in regular}
        for file in sorted(regular, key=lambda each: len(each.path)):
            if file.content is not None:
                continue
            companions = [
                by_path[file.path + end] for end in COMPANIONS if file.path + end in by_path
            ]
            # An empty locked file is only a lock.
            if not file.database and (companions or (file.is_locked and file.status.st_size)):
                self.databases.append(Database(file, companions))
            file.make_changes_visible()

    def have_changed(self) -> bool:
        """Whether any would not come back, or would be found grown."""
        others = [
            each for each in self.by_inode.values() if not each.database and each.content is None
        ]
        return any(each.has_changed() for each in others) or any(
            each.has_changed() for each in self.databases
        )

    def accept_replacements(self, is_put_back: Callable[[str], bool]) -> None:
        for file in self.by_inode.values():
            if is_put_back(file.path):
                file.accept_replacement()
        for database in self.databases:
            if is_put_back(database.main.path):
                database.accept_replaced_companions()

    def give_up_stale_databases(self, revival: Revival) -> None:
        """Call once the locks are taken: until then another process could have got in."""
        for database in () if revival.is_rehearsal else self.databases:
            opened = [each for file in database.files for each in file.opened]
            keys = [("descriptor", each.number) for each in opened]
            notes = [revival.notes.pop(key) for key in keys if key in revival.notes]
            if notes or database.main.is_stale(revival) or database.has_changed():
                database.give_up(revival)
                note = notes[0] if notes else f"{database.main.name} (changed since)"
                revival.notes["database", database.main.path] = note
                for each in opened:
                    each.kill(revival)

    def list_moved_databases(self, revival: Revival) -> None:
        for file in () if revival.is_rehearsal else self.by_inode.values():
            if not (file.was_made_anew and file.opened):
                continue
            number, former = file.opened[0].number, file.first_status
            if {("descriptor", number), ("database", file.path)} & revival.notes.keys():
                continue
            is_main = file.database and file.database.main is file
            # SQLite leaves a new database empty until it is written to.
            if is_main or file.is_sqlite() or (file.is_written and not former.st_size):
                revival.moved[file.path] = number, former.st_dev, former.st_ino
