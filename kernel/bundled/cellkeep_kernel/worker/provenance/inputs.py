"""The files that a block reads, as they were then.

Python tells of those that it opens. Libraries such as polars and DuckDB open theirs unseen, so a
file that the code names, and leaves as it was, counts too.
"""

from __future__ import annotations

import ctypes
import os
import re
import stat
import sys
from contextlib import suppress
from typing import Any, Iterator

MOST_FILES = 200
MOST_REMEMBERED = 10_000
# For one block. A larger file gets its checksum at the export, if it is still the same.
MOST_HASHED = 8 << 20
MOST_CODE = 1 << 16
LIBRARY = re.compile(r"/(site|dist)-packages/")
SYSTEM = ("/dev/", "/etc/", "/lib/", "/proc/", "/run/", "/sys/", "/usr/", "/var/cache/")
# A quoted name with an ending, and before it perhaps a variable that has its folder.
NAMED = re.compile(
    r"""(?:\b(\w{1,64}) ?[/+,] ?)?["'](?:\{(\w+)\})?([^"'\n]{1,255}\.\w{1,8})(?=["'])"""
)


def version_of(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(status.st_mode)
    return (status.st_size, status.st_mtime_ns, status.st_ino) if is_file else None


def checksum(path: str) -> str:
    import hashlib

    digest = hashlib.sha256()
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
    try:
        while piece := os.read(descriptor, 1 << 16):
            digest.update(piece)
    finally:
        os.close(descriptor)
    return digest.hexdigest()


def may_be_locked(version: tuple[int, int, int]) -> bool:
    """Closing any descriptor of a file gives up the process's locks on it, such as SQLite's."""
    opened = (version_of(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd"))
    return any(each and each[2] == version[2] for each in opened)


def is_data(path: str) -> bool:
    """As against Python's own files, the system's, and settings and caches."""
    if LIBRARY.search(path) or path.startswith(os.path.dirname(os.__file__) + "/"):
        return False
    here = os.getcwd() + "/"
    if path.startswith(here):
        return "/." not in os.path.dirname(path)[len(here) - 1 :]
    is_installed = path.endswith(".py") or path.startswith((*SYSTEM, sys.prefix + "/"))
    return "/." not in path and not is_installed


def named_in(code: str, variables: dict[str, Any]) -> Iterator[str]:
    for before, inside, name in NAMED.findall(code, 0, MOST_CODE)[:MOST_FILES]:
        folder = variables.get(inside or before)
        paths = [name]
        if type(folder) is str or type(folder).__name__ == "PosixPath":
            paths.append(f"{folder}/{name}"[:4096])
        for path in paths:
            if "*" in os.path.basename(path) and "*" not in os.path.dirname(path):
                import glob

                yield from sorted(glob.glob(path))[: MOST_FILES + 1]
            else:
                yield path


class Inputs:
    def __init__(self, helper: Any) -> None:
        self.pid = 0  # Of the process whose block is running.
        self.read: dict[str, tuple[tuple[int, int, int], str | None]] = {}
        self.named: dict[str, tuple[int, int, int]] = {}
        self.written: set[str] = set()
        self.checksums: dict[tuple[int, int, int], str] = {}
        self.has_more = False
        self.budget = MOST_HASHED
        self.listen(helper)

    def listen(self, helper: Any) -> None:
        api = ctypes.pythonapi
        try:
            current = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyInterpreterState_Get", api))
            hook, functions = helper.opens_hook, (current, api.PyObject_CallObject, api.Py_DecRef)
        except AttributeError:
            sys.addaudithook(self.on_event)
            return
        handlers = (self.on_open, self.on_connect)
        addresses = [ctypes.cast(each, ctypes.c_void_p).value for each in functions]
        listener = (ctypes.c_void_p * 6)(*addresses, current(), *map(id, handlers))
        api.Py_IncRef(ctypes.py_object((handlers, listener)))  # A hook cannot be taken away.
        api.PySys_AddAuditHook(hook, listener)

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self.on_open(*arguments)
        elif event == "sqlite3.connect":
            self.on_connect(*arguments)

    def on_connect(self, path: object = None, *others: object) -> None:
        self.on_open(path, None, os.O_RDWR)

    def on_open(self, path: Any = None, mode: object = None, flags: Any = 0, *others: Any) -> None:
        if not self.pid or isinstance(path, int):
            return
        try:
            if not LIBRARY.search(path := os.fsdecode(path)) and self.pid == os.getpid():
                self.see(os.path.abspath(path), flags)
        except Exception:  # The open itself will say what is wrong.
            return

    def see(self, path: str, flags: int) -> None:
        folder, name = os.path.split(path)
        if folder.endswith("/__pycache__") and not flags & os.O_ACCMODE:
            path = f"{os.path.dirname(folder)}/{name.split('.')[0]}.py"
        if path in self.read or path in self.written or not is_data(path):
            return
        version = version_of(path)
        if version and not flags & (os.O_TRUNC | os.O_EXCL):
            self.add(path, version)
        elif flags & os.O_ACCMODE and len(self.written) < MOST_REMEMBERED:
            self.written.add(path)

    def add(self, path: str, version: tuple[int, int, int]) -> None:
        if len(self.read) >= MOST_FILES:
            self.has_more = True
            return
        self.read[path] = (version, self.checksums.get(version))  # Hashing opens it again.
        is_private = os.path.basename(path).startswith(".")  # A short secret could be guessed.
        if version in self.checksums or is_private or version[0] > self.budget:
            return
        self.budget -= version[0]
        with suppress(OSError):
            if not may_be_locked(version):
                self.read[path] = (version, digest := checksum(path))
                if len(self.checksums) < MOST_REMEMBERED:
                    self.checksums[version] = digest

    def begin(self, code: str, variables: dict[str, Any]) -> None:
        self.budget = MOST_HASHED
        if '"' in code or "'" in code:
            with suppress(OSError, ValueError):
                for path in named_in(code, variables):
                    if (version := version_of(path)) and is_data(path := os.path.abspath(path)):
                        self.named[path] = version
        self.pid = os.getpid()

    def end(self) -> None:
        self.pid = 0
        while self.named:
            path, version = self.named.popitem()
            if path not in self.read and path not in self.written and version_of(path) == version:
                self.add(path, version)

    def take(self) -> dict[str, Any]:
        """What has been read since the last time."""
        files = [
            {
                "path": path.encode(errors="replace").decode(),
                "size": version[0],
                "modified_us": version[1] // 1000,
                "sha256": digest,
            }
            for path, (version, digest) in sorted(self.read.copy().items())
        ]
        taken = {"inputs": files, "inputs_complete": not self.has_more}
        self.read, self.has_more = {}, False
        return taken
