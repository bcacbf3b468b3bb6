"""Closing connections whose database has changed under them, or is another session's.

Left open, such a connection deletes the journal by its path when it is collected, or is handed to
the next connect(). So it is closed at once, by threads that cannot touch the disk. One that cannot
be closed is left with dead descriptors; or, if there is a journal for it to harm, the copy is not
used.
"""

from __future__ import annotations

import ctypes
import functools
import io
import os
import re
import threading
import weakref
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any, Callable, Collection, Iterator

from ..shared.system import Refusal, loaded, memory_file, point_at_nothing
from .finding import find, instances
from .streams import layers_above

if TYPE_CHECKING:
    from .pausing import Native

# Where libraries' objects tell their file: PyTables and APSW; netCDF4; LMDB.
PATH_ATTRIBUTES = ("filename", "filepath", "path")
# From the path that is told to the file that is locked. The last two are LMDB's.
LOCKED_ENDINGS = ("", "/lock.mdb", "-lock")

duckdb_connections: weakref.WeakSet[Any] = weakref.WeakSet()


def track_duckdb(duckdb: Any) -> None:
    """Its connections are invisible to the garbage collector."""
    connect = duckdb.connect

    @functools.wraps(connect)
    def tracked(*arguments: Any, **options: Any) -> Any:
        connection = connect(*arguments, **options)
        duckdb_connections.add(connection)
        return connection

    duckdb.connect = tracked


def is_among(path: str | None, paths: Collection[str]) -> bool:
    return bool(path) and os.path.realpath(path or "") in paths


@contextmanager
def as_owner(connection: Any) -> Iterator[None]:
    """sqlite3 lets only the thread that made a connection close it, and that one is held back."""
    try:
        connection.cursor().close()
        owner = None
    except Exception as error:
        owner = re.search(r"created in thread id (\d+)", str(error))
    count = type(connection).__basicsize__ // ctypes.sizeof(ctypes.c_size_t)
    words = (ctypes.c_size_t * count).from_address(id(connection))
    if not owner:
        yield
        return
    field = list(words).index(int(owner[1]))
    words[field] = threading.get_ident()
    try:
        yield
    finally:
        words[field] = int(owner[1])


def close_sqlite(paths: Collection[str], is_done: Callable[[], bool]) -> None:
    kind, cursor_kind = loaded("_sqlite3", "Connection"), loaded("_sqlite3", "Cursor")
    found = instances(kind, cursor_kind) if kind else []
    # Newest first, and no more than needed: a held thread may be inside one of the others.
    for connection in reversed([each for each in found if isinstance(each, kind)]):
        with suppress(Exception), as_owner(connection):
            listing = cursor_kind(connection).execute("pragma database_list")
            if any(is_among(os.fsdecode(row[2]), paths) for row in listing.fetchall()):
                # A statement that a cursor still holds would put the closing off.
                for each in found:
                    if isinstance(each, cursor_kind) and each.connection is connection:
                        cursor_kind.close(each)
                listing.close()
                kind.close(connection)
        if is_done():
            return


def close_duckdb(paths: Collection[str]) -> None:
    default = loaded("duckdb", "default_connection")
    for connection in (default() if callable(default) else default, *duckdb_connections):
        with suppress(Exception), connection.cursor() as cursor:
            query = "select path, database_name, current_database() from duckdb_databases()"
            for path, name, current in cursor.execute(query).fetchall():
                if is_among(path, paths) and name == current:
                    connection.close()
                elif is_among(path, paths):
                    cursor.execute('detach "{}"'.format(name.replace('"', '""')))


def close_hdf5(descriptors: Collection[int]) -> None:
    if not (list_open := loaded("h5py.h5f", "get_obj_ids")):
        return
    for identifier in list_open(types=loaded("h5py.h5f", "OBJ_FILE")):
        with suppress(Exception):
            if identifier.get_vfd_handle() in descriptors:
                loaded("h5py", "File")(identifier).close()


def may_name_a_file(kind: type) -> bool:
    names = [vars(base) for base in kind.__mro__]
    return any("close" in each for each in names) and not issubclass(kind, (io.IOBase, ModuleType))


def is_open_on(each: Any, paths: Collection[str]) -> bool:
    for attribute in PATH_ATTRIBUTES:
        with suppress(Exception):
            told = getattr(each, attribute)
            path = os.fsdecode(told() if callable(told) else told)
            if any(is_among(path + ending, paths) for ending in LOCKED_ENDINGS):
                return True
    return False


def close_by_path(paths: Collection[str], is_done: Callable[[], bool]) -> None:
    """For any other library: whatever has a close(), and says that it has one of those files."""

    def close_among(objects: list[Any]) -> bool:
        for each in objects:
            if not is_done() and is_open_on(each, paths):
                with suppress(Exception):
                    each.close()
        return is_done()

    close_among(find(may_name_a_file, is_enough=close_among))


def finish_files(descriptors: Collection[int]) -> None:
    """Closes those that are whole only once they are closed. SQLite and DuckDB survive a kill."""
    close_hdf5(descriptors)
    if kinds := list(filter(None, (loaded("tables", "File"), loaded("netCDF4", "Dataset")))):
        paths = {os.path.realpath(f"/proc/self/fd/{number}") for number in descriptors}
        for each in instances(*kinds):
            if is_open_on(each, paths):
                with suppress(Exception):
                    each.close()


def close_stale(stale: dict[str, list[int]], harmful: list[str], native: Native) -> None:
    """`stale` has each database's path and its descriptors, which are dead."""
    numbers = {number for descriptors in stale.values() for number in descriptors}
    # Closing has to succeed, or libraries keep their record of the file. So it may write here.
    with open(memory_file(), "rb") as scratch:
        for number in numbers:
            os.dup2(scratch.fileno(), number, inheritable=False)

        def still_open() -> set[int]:
            return {number for number in numbers if is_same_file(number, scratch.fileno())}

        if numbers:
            native.call_sealed(lambda: close_hdf5(numbers))
        if still_open():
            native.call_sealed(lambda: close_sqlite(stale, lambda: not still_open()))
        if still_open() and loaded("duckdb", "connect"):
            with native.native_threads_sealed():  # It hands work to its threads, and joins them.
                native.call_sealed(lambda: close_duckdb(stale))
        if still_open():
            native.call_sealed(lambda: close_by_path(stale, lambda: not still_open()))
        left = still_open()
    for path in harmful:
        own = left.intersection(stale[path])
        # A plain file object does no harm with a dead descriptor.
        if own and own - {number for _, number in layers_above(own)}:
            name = os.path.basename(path)
            raise Refusal(f"a stale connection to {name} could not be closed, and might harm it")
    for number in left:
        point_at_nothing(number)


def is_same_file(first: int, second: int) -> bool:
    try:
        return os.path.sameopenfile(first, second)
    except OSError:
        return False
