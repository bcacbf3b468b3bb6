"""What a woken copy mends in Python's own objects, while its threads are still held back."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..shared.packet_socket import PacketSocket
from ..shared.system import Refusal
from . import connections, databases, pools, semaphores, streams
from .channel import Channel
from .children import children
from .new_pids import meet_new_pids
from .own_pid import getpid, true_pid

if TYPE_CHECKING:
    from .pausing import Native


def mend_running_loops(old_pid: int) -> None:
    """Before Python 3.12, asyncio disowns a running loop that began under another pid."""
    if sys.version_info >= (3, 12) or "_asyncio" not in sys.modules:
        return

    def call(name: str, *pointers: int) -> int:
        kind = ctypes.PYFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * len(pointers))
        return int(kind((name, ctypes.pythonapi))(*pointers) or 0)

    state = call("PyInterpreterState_ThreadHead", call("PyInterpreterState_Main"))
    while state and hasattr(ctypes.pythonapi, "_PyThreadState_GetDict"):
        values = ctypes.cast(call("_PyThreadState_GetDict", state), ctypes.py_object).value
        if holder := values.get("__asyncio_running_event_loop__"):
            # It has an object's head, the loop, and the pid.
            offset = object.__basicsize__ + ctypes.sizeof(ctypes.c_void_p)
            pid = ctypes.c_int.from_address(id(holder) + offset)
            if pid.value == old_pid:
                pid.value = os.getpid()
        state = call("PyThreadState_Next", state)


def mend_folder(order: dict[str, Any]) -> None:
    if folder := order.get("work_dir"):
        os.chdir(folder)
        os.environ["PWD"] = folder
        return
    with suppress(OSError):
        if os.stat(".").st_nlink == 0:  # It was removed, and perhaps made again.
            os.chdir(order["folder"])


def mend(native: Native, order: dict[str, Any]) -> None:
    notes = order["notes"]
    if order["is_fork"]:
        getpid.part_from_source()
    if "arrival" in order:
        from .arrival import arrive

        arrive(order["arrival"], order["folder"], notes)
    children.of_source.update(order["sources_children"])
    if order["has_new_pids"]:
        meet_new_pids(order["sources_children"])
    if order["stale"]:
        databases.close_stale(order["stale"], order["harmful"], native)
    if order["reset"]:
        connections.mend(order["reset"], order["precious"], notes)
    if order["moved"]:
        from .moved_databases import follow

        follow(order["moved"], notes)
    mend_folder(order)
    pools.adopt(notes, None if order["is_fork"] else order["taken_at"])
    semaphores.disown_names()  # Only now, since it may set off the finalizers that were disowned.
    if order["grown"]:
        streams.skip_what_was_written(order["grown"], notes)
    vars(threading.main_thread())["_native_id"] = threading.get_native_id()


def wake(channel: Channel, native: Native, socket: PacketSocket) -> dict[str, Any]:
    collects = gc.isenabled()
    gc.disable()  # It would look at every object, and run finalizers before things are mended.
    try:
        old_pid, channel.pid = channel.pid, true_pid()
        getpid.follow()  # Its threads may get to run before the order is read.
        mend_running_loops(old_pid)
        message = socket.receive()
        order: dict[str, Any] = message.body if message else {}
        mend(native, order)
        socket.send("woken", list(order["notes"].values()))
    except BaseException as error:
        with suppress(OSError):
            if isinstance(error, Refusal):
                socket.send("refused", str(error))
            else:
                socket.send("failed", repr(error))
        os._exit(1)
    if not order["front"]:  # Only a rehearsal.
        os._exit(0)
    if collects:
        gc.enable()
    socket.close()
    native.release_threads()
    return order
