"""multiprocessing's named semaphores, by which spawned processes share its locks.

A copy of the session has their values, but their names are still the original's. Each gets a new
name when it is first passed to a process, since most never are: tqdm's, for one.
"""

from __future__ import annotations

import functools
import mmap
import os
import weakref
from typing import Any

from .libraries import loaded
from .mappings import move_region


def state_under_new_name(lock: Any) -> Any:
    own, context = lock._semlock, loaded("multiprocessing", "get_context")("spawn")
    kind = loaded("multiprocessing.synchronize", "SemLock")
    # The twin takes care of the name, and of removing it in the end.
    twin = kind(own.kind, 0, own.maxvalue, ctx=context)
    with open("/dev/shm/sem." + os.path.basename(twin._semlock.name), "r+b") as file:
        move_region(own.handle, mmap.PAGESIZE, file.fileno())
    lock.__getstate__ = twin.__getstate__
    return twin.__getstate__()


def disown_names() -> None:
    if kind := loaded("multiprocessing.synchronize", "SemLock"):
        for lock in list(loaded("multiprocessing.util", "_afterfork_registry").values()):
            if isinstance(lock, kind) and lock._semlock.name:
                lock.__getstate__ = functools.partial(state_under_new_name, weakref.proxy(lock))
