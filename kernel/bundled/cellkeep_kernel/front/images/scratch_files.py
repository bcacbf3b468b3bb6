"""Files outside the work directory that end with the session or with its place."""

from __future__ import annotations

import os
import site
import stat
import sys
import time
from contextlib import ExitStack, suppress
from typing import Iterable, Iterator, NamedTuple

from ...shared.system import Refusal, read_file
from ..patience import TICKS_PER_SECOND
from .stream import PIECE_BYTES, Stream

CLOSED_PLACES_FOLDERS = ("/tmp", "/var/tmp")
# multiprocessing makes itself a new one.
NOT_CARRIED = "pymp-"
# Installers' caches can be had again, and packages are saved apart.
NOT_CARRIED_AT_HOME = (".cache/pip", ".cache/uv")
MOST_BYTES = 1 << 30
MOUNT_POINT_FIELD = 4
START_TICKS_FIELD = 19


class Entry(NamedTuple):
    path: str
    top: str  # The first on its path that is the session's.
    status: os.stat_result
    target: str


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def walk(path: str, top: str, others: set[str]) -> Iterator[Entry]:
    with suppress(FileNotFoundError, PermissionError):
        status = os.lstat(path)
        if path in others or os.path.basename(path).startswith(NOT_CARRIED):
            return
        if stat.S_ISLNK(status.st_mode):
            yield Entry(path, top, status, os.readlink(path))
        elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
            yield Entry(path, top, status, "")
        elif stat.S_ISDIR(status.st_mode):
            yield Entry(path, top, status, "")
            for name in os.listdir(path):
                yield from walk(os.path.join(path, name), top, others)


def mount_points() -> set[str]:
    lines = read_file("/proc/self/mountinfo").splitlines()
    escaped = (os.fsencode(line.split()[MOUNT_POINT_FIELD]) for line in lines)
    return {os.fsdecode(each.decode("unicode_escape").encode("latin-1")) for each in escaped}


def new_at_home(others: set[str]) -> Iterator[Entry]:
    """The home may be an image's, so each file that is newer than the place stands for itself."""
    home = os.environ.get("HOME", "/")
    ticks = int(read_file("/proc/1/stat").rpartition(")")[2].split()[START_TICKS_FIELD])
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / TICKS_PER_SECOND
    begun_at = time.time() - age
    others = others - {home} | {sys.prefix, sys.base_prefix, site.getusersitepackages()}
    others.update(os.path.join(home, each) for each in NOT_CARRIED_AT_HOME)
    if home != "/" and not any(is_within(home, each) for each in CLOSED_PLACES_FOLDERS):
        for entry in walk(home, home, others):
            if entry.status.st_ctime >= begun_at and not stat.S_ISDIR(entry.status.st_mode):
                yield entry._replace(top=entry.path)


def find(made_by_tempfile: Iterable[str], work_dir: str, is_bare_host: bool) -> list[Entry]:
    others = mount_points() | {work_dir}
    paths = set(made_by_tempfile)
    for folder in () if is_bare_host else filter(os.path.isdir, CLOSED_PLACES_FOLDERS):
        paths.update(os.path.join(folder, name) for name in os.listdir(folder))
    entries: list[Entry] = []
    for path in sorted(paths, key=lambda each: each.split("/")):
        is_listed = entries and is_within(path, entries[-1].top)
        if not (is_listed or is_within(path, work_dir) or is_within(work_dir, path)):
            entries += walk(path, path, others)
    if not is_bare_host and os.environ.get("HOME") != work_dir:
        listed = {each.path for each in entries}
        entries += (each for each in new_at_home(others) if each.path not in listed)
    return entries


def within_limit(entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    """Those that are carried, and the paths of the largest, which are not."""
    left, left_out = MOST_BYTES, []
    for entry in sorted(entries, key=lambda each: each.status.st_size):
        if stat.S_ISREG(entry.status.st_mode) and (left := left - entry.status.st_size) < 0:
            left_out.append(entry.path)
    dropped = set(left_out)
    return [each for each in entries if each.path not in dropped], left_out


def send(entries: list[Entry], stream: Stream) -> None:
    for entry in entries:
        if stat.S_ISREG(entry.status.st_mode):
            with open(entry.path, "rb") as file:
                left = entry.status.st_size
                while left and (piece := file.read(min(left, PIECE_BYTES))):
                    stream.send(piece)
                    left -= len(piece)
            if left:
                raise Refusal(f"{entry.path} changed while it was saved")


def content_of(entry: Entry, stream: Stream) -> Iterator[bytearray]:
    size = entry.status.st_size if stat.S_ISREG(entry.status.st_mode) else 0
    return (stream.receive(min(size - at, PIECE_BYTES)) for at in range(0, size, PIECE_BYTES))


def is_as_saved(entry: Entry, content: Iterator[bytearray]) -> bool:
    status = os.lstat(entry.path)
    if stat.S_IFMT(status.st_mode) != stat.S_IFMT(entry.status.st_mode):
        return False
    if stat.S_ISDIR(status.st_mode):  # Another user may have made it, to get what goes in it.
        return status.st_uid == entry.status.st_uid
    if entry.target:
        return os.readlink(entry.path) == entry.target
    with open(entry.path, "rb") as file:
        return all(file.read(len(piece)) == piece for piece in content) and not file.read(1)


def make(entry: Entry, content: Iterator[bytearray], undo: ExitStack) -> None:
    os.makedirs(os.path.dirname(entry.path), 0o700, exist_ok=True)
    if stat.S_ISDIR(entry.status.st_mode):
        os.mkdir(entry.path, 0o700)
        undo.callback(os.rmdir, entry.path)
    elif entry.target:
        os.symlink(entry.target, entry.path)
        undo.callback(os.unlink, entry.path)
    else:
        with open(os.open(entry.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            undo.callback(os.unlink, entry.path)
            file.writelines(content)


def receive(entries: list[Entry], stream: Stream) -> list[str]:
    """Replaces nothing: it returns the paths that have something else. A failure leaves none."""
    made: list[Entry] = []
    taken: list[str] = []
    with ExitStack() as undo:
        for entry in entries:
            content = content_of(entry, stream)
            if taken and is_within(entry.path, taken[-1]):
                pass
            elif not os.path.lexists(entry.path):
                make(entry, content, undo)
                made.append(entry)
            elif not is_as_saved(entry, content):
                taken.append(entry.path)
            for _ in content:
                pass
        undo.pop_all()
    for entry in reversed(made):
        if not entry.target:
            os.utime(entry.path, ns=(entry.status.st_atime_ns, entry.status.st_mtime_ns))
            os.chmod(entry.path, entry.status.st_mode & 0o777)
    return taken
