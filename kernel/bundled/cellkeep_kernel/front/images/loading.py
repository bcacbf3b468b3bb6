"""Makes checkpoints of an image, and wakes the last as any other is woken."""

from __future__ import annotations

import fcntl
import json
import math
import os
import pickle
from contextlib import ExitStack, closing
from typing import Any

from ...launch import Launch
from ...shared.packet_socket import packet_socket_pair
from ...shared.system import Refusal, memory_file
from ..paused import Ended, Paused
from ..protection import Protection
from ..session import Session
from . import scratch_files
from .description import Description
from .fit import require_fit
from .orders import FIRST_SOCKET
from .stream import Stream

EXIT_SECONDS = 1.0


def require_loader(launch: Launch) -> bytes:
    program = launch.modules.get("image_loader.bin")
    if not isinstance(program, bytes):
        raise Refusal("images need an x86-64 processor")
    return program


def spawn_loader(program: bytes, descriptors: dict[int, int]) -> int:
    """The descriptors are by the numbers that they are to have."""
    with ExitStack() as cleanup:

        def out_of_the_way(descriptor: int) -> int:
            copy = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, max(descriptors) + 1)
            cleanup.callback(os.close, copy)
            return copy

        with open(memory_file(program), "rb") as file:
            path = f"/proc/self/fd/{out_of_the_way(file.fileno())}"
        moves = [
            (os.POSIX_SPAWN_DUP2, out_of_the_way(descriptor), number)
            for number, descriptor in descriptors.items()
        ]
        return os.posix_spawn(path, ["cellkeep-image-loader"], {}, file_actions=moves)


def explain_end(session: Session, pid: int) -> Refusal:
    loop = session.loop
    loop.wait(lambda: pid in loop.exits, EXIT_SECONDS)
    death = loop.exits.get(pid, {})
    why = os.strerror(death["code"]) if death.get("code") else f"signal {death.get('signal')}"
    return Refusal(f"its memory could not be put back ({why})")


def make_processes(session: Session, stream: Stream, count: int, undo: ExitStack) -> list[Paused]:
    loop, processes = session.loop, []
    with ExitStack() as cleanup:
        far_ends = []
        for _ in range(count):
            socket, far = packet_socket_pair()
            cleanup.callback(os.close, far)
            far_ends.append(far)
            processes.append(Paused(loop, socket))
            undo.callback(processes[-1].end)
        loader = processes[-1]
        descriptors = {0: stream.socket.fileno(), **dict(enumerate(far_ends, FIRST_SOCKET))}
        loader.pid = spawn_loader(require_loader(session.launch), descriptors)
    stream.close()  # The library must hear of it if the loader ends.
    loop.exits.pop(loader.pid, None)
    for process in processes:
        if not loop.await_checkpoint(loader, process.socket.descriptor, math.inf, is_slow=True):
            raise Refusal("the image's loader did not finish")
        try:
            process.pid = process.answer()
        except Ended:
            raise explain_end(session, loader.pid) from None
        loop.exits.pop(process.pid, None)
    return processes


def load_image(protection: Protection, given: dict[str, Any]) -> dict[str, Any]:
    session, here = protection.session, protection.loop.origin
    with ExitStack() as undo:
        with closing(Stream(given["socket"])) as stream:
            require_fit(json.loads(stream.receive_part()), given)
            descriptions: list[Description]
            descriptions, scratch, saved = pickle.loads(stream.receive_part())
            taken = scratch_files.receive(scratch, stream)
            for each in descriptions:
                each.require_files(here)
            processes = make_processes(session, stream, len(descriptions), undo)
        checkpoints = {}
        for each, process in zip(descriptions, processes):
            each.settings.apply(process.pid)
            checkpoints[each.label] = each.arrive(process, here)
            undo.callback(checkpoints[each.label].snapshot.close)
        with protection.timed():
            notes = protection.wake(checkpoints[None], None)
        undo.pop_all()
    session.loop.worker.send("claim")
    if given["fresh"]:
        session.loop.worker.send("freshen")
    if given.get("seed") is not None:
        session.loop.worker.send("seed", given["seed"])
    session.execution_count = 0 if given["fresh"] else checkpoints[None].execution_count
    for label, checkpoint in checkpoints.items():
        session.loop.parked.append(checkpoint.process)
        if label is not None and given["with_checkpoints"]:
            protection.named[label] = checkpoint
        else:
            protection.drop(checkpoint)
    reason = "another of that name is there, and was kept"
    lacking = [{"name": f"the file {path}", "reason": reason} for path in taken]
    return {
        "variables": saved["variables"],
        "not_restored": saved["not_saved"] + lacking,
        "is_whole": not taken,
        "notes": notes,
        "checkpoints": len(protection.named),
    }
