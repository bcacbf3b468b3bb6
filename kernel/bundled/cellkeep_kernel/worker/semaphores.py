"""The named semaphores by which spawned processes share multiprocessing's and loky's locks.

A copy of the session has their values, but their names are still the original's. Each gets a new
name when it is first passed to a process, since most never are: tqdm's, for one.
"""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import weakref
from typing import Any

from ..shared.system import libc, loaded
from .pools import from_each

MAP_FIXED = 0x10


def move_page(address: int, descriptor: int) -> None:
    """Keep a page's address and content, but in this file."""
    remap = libc["mmap"]
    remap.restype = ctypes.c_void_p
    remap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    size, access = mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE
    os.pwrite(descriptor, ctypes.string_at(address, os.fstat(descriptor).st_size), 0)
    if remap(address, size, access, mmap.MAP_SHARED | MAP_FIXED, descriptor, 0) != address:
        raise MemoryError


def state_under_new_name(lock: Any, kind: Any) -> Any:
    own = lock._semlock
    is_standard = kind.__module__ == "multiprocessing.synchronize"
    options = {"ctx": loaded("multiprocessing", "get_context")("spawn")} if is_standard else {}
    # The twin takes care of the name, and of removing it in the end.
    twin = kind(own.kind, 0, own.maxvalue, **options)
    with open("/dev/shm/sem." + os.path.basename(twin._semlock.name), "r+b") as file:
        move_page(own.handle, file.fileno())
    lock.__getstate__ = twin.__getstate__
    return twin.__getstate__()


def disown_names() -> None:
    registered = list((loaded("multiprocessing.util", "_afterfork_registry") or {}).values())
    if not registered:  # The search of the modules would take half of a waking's time.
        return
    for module in ("multiprocessing.synchronize", "loky.backend.synchronize"):
        for kind in from_each(module, "SemLock"):
            for lock in registered:
                if isinstance(lock, kind) and lock._semlock.name:
                    proxy = weakref.proxy(lock)
                    lock.__getstate__ = functools.partial(state_under_new_name, proxy, kind)
