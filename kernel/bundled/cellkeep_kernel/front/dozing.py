"""An idle front that came from an image gives most of its memory back; see checkpoint/dozing.c."""

from __future__ import annotations

import ctypes
import os
import struct

from ..shared.system import read_file
from .resources.regions import regions_with

REGION = struct.Struct("=QQ")
WATCHED = struct.Struct("=ih2x")  # struct pollfd


def doze(library: ctypes.PyDLL, watched: dict[int, int]) -> None:
    """Returns at a signal, when a descriptor has one of its events, or at once if it cannot."""
    if len(os.listdir("/proc/self/task")) > 1:  # ZeroMQ's would go on using the memory.
        return
    regions = [
        REGION.pack(each.start, each.size)
        for each in regions_with(" /memfd:", read_file("/proc/self/maps"))
        if each.modes == "rw-p"
    ]
    library.checkpoint_doze(
        b"".join(regions),
        ctypes.c_size_t(len(regions)),
        b"".join(WATCHED.pack(*each) for each in watched.items()),
        ctypes.c_size_t(len(watched)),
    )
