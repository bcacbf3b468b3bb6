"""The process of which images/front_image.py makes an image, and its waking as a fork's front."""

from __future__ import annotations

import ctypes
import gc
import hmac
import json
import marshal
import os
from functools import partial

from ..launch import Launch
from ..shared.system import M_MMAP_MAX, libc, memory_file, point_at_null
from . import front  # noqa: F401  # With all that it imports.
from .dozing import doze
from .memory import control_groups, room
from .resources.regions import shared_regions
from .warm_front import NO_MAPPED_CHUNKS, ORDERS, PAGES, FrontImage
from .wire import timestamp

USUAL_MMAP_MAX = 65536


class HeapFigures(ctypes.Structure):
    """struct mallinfo."""

    _fields_ = (("size", ctypes.c_int), ("_", ctypes.c_int * 9))


def uses_glibcs_heap() -> bool:
    """Other allocators count on memory being zero once given back, which a file's is not."""
    mallinfo = ctypes.CDLL("libc.so.6").mallinfo
    mallinfo.restype = HeapFigures
    return bool(mallinfo().size > 1 << 20)


def warm_up() -> None:
    """What is done here for the first time is done once for all fronts."""
    hmac.new(b"key", b"", "sha256").copy().hexdigest()
    json.loads(json.dumps({"text": "é"}).encode())
    timestamp()
    room()
    control_groups.cache_clear()
    shared_regions(os.getpid())


def await_loading(launch: Launch, socket: int) -> Launch:
    """Returns only in a process that is loaded from the image, with its own Launch."""
    library = ctypes.PyDLL(f"/proc/self/fd/{memory_file(launch.native('checkpoint.so'))}")
    library.checkpoint_prepare.restype = ctypes.c_bool
    if not (library.checkpoint_prepare() and uses_glibcs_heap()):
        os._exit(1)
    del os.environ[NO_MAPPED_CHUNKS]
    own_environment, set_allocator_option = dict(os.environ), libc.mallopt
    warm_up()
    gc.collect()
    gc.freeze()
    library.checkpoint_await_loading(socket)

    set_allocator_option(M_MMAP_MAX, USUAL_MMAP_MAX)
    arguments, environment, orders, files = marshal.loads(os.read(ORDERS, os.fstat(ORDERS).st_size))
    if not arguments:
        os._exit(0)
    if environment != own_environment:
        os.environ.clear()
        os.environ.update(environment)
    pages = os.dup(PAGES)
    point_at_null(ORDERS, PAGES)
    own = Launch(launch.modules, arguments)
    own.front_image = FrontImage(pages, orders, files)
    own.doze = partial(doze, library)
    return own
