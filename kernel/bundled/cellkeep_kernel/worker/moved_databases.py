"""SQLite connections whose database has been put back as a new file, with the same content.

SQLite remembers the inode, and refuses to write once the path leads to another.
"""

from __future__ import annotations

import ctypes
import os
import sys
from contextlib import suppress
from typing import Any

from ..shared.system import SQLITE_HEADER, loaded, shown
from .databases import is_among
from .finding import instances

SQLITE_FCNTL_FILE_POINTER = 7
MOST_ATTACHED = 127


class FileIdentity(ctypes.Structure):
    """How SQLite's unixInodeInfo begins."""

    _fields_ = (("device", ctypes.c_uint64), ("inode", ctypes.c_uint64))


class UnixFile(ctypes.Structure):
    _fields_ = (
        ("methods", ctypes.c_void_p),
        ("file_system", ctypes.c_void_p),
        ("identity", ctypes.POINTER(FileIdentity)),
    )


def identities_of(connection: Any, library: ctypes.CDLL, path: str) -> list[FileIdentity]:
    """One for each time that it has that file open as a database."""
    # A connection has an object's head, and then SQLite's handle.
    handle = ctypes.c_void_p.from_address(id(connection) + object.__basicsize__)
    found = []
    for number in range(MOST_ATTACHED if handle else 0):
        # Before SQLite 3.39 there is no way to list names, and None is the main database.
        name = library.sqlite3_db_name(handle, number) if number else None
        if number and not name:
            break
        file = ctypes.POINTER(UnixFile)()
        library.sqlite3_file_control(handle, name, SQLITE_FCNTL_FILE_POINTER, ctypes.byref(file))
        opened = os.fsdecode(library.sqlite3_db_filename(handle, name or b"main") or b"")
        if is_among(opened, [path]) and file and file[0].methods:
            found.append(file[0].identity[0])
        if not hasattr(library, "sqlite3_db_name"):
            break
    return found


def sqlite_identities(path: str) -> list[FileIdentity]:
    kind = loaded("_sqlite3", "Connection")
    with suppress(OSError, AttributeError, KeyError, ValueError):
        library = ctypes.CDLL(getattr(sys.modules["_sqlite3"], "__file__", None))
        library.sqlite3_db_filename.restype = ctypes.c_char_p
        if hasattr(library, "sqlite3_db_name"):
            library.sqlite3_db_name.restype = ctypes.c_char_p
        return [each for found in instances(kind) for each in identities_of(found, library, path)]
    return []


def follow(moved: dict[str, tuple[int, int, int]], notes: dict[Any, str]) -> None:
    """`moved` has each database's path, with its descriptor and its former device and inode."""
    for path, (descriptor, *former) in moved.items():
        ours = [each for each in sqlite_identities(path) if [each.device, each.inode] == former]
        status = os.fstat(descriptor)
        for each in ours:
            each.device, each.inode = status.st_dev, status.st_ino
        with suppress(OSError):
            if not ours and os.pread(descriptor, len(SQLITE_HEADER), 0) == SQLITE_HEADER:
                notes["database", path] = f"file {shown(path)} (made anew; connect again to write)"
