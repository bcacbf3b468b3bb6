"""Turning copies of a checkpoint into an independent kernel: supervisor, front and worker."""

from __future__ import annotations

import _socket
import os
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from ..launch import Launch
from ..shared.packet_socket import packet_socket_pair
from .checkpoints import Checkpoint
from .paused import ADOPT_ORPHANS, Paused
from .resources.revival import Revival
from .warm_front import execute_front

if TYPE_CHECKING:
    from .enclosure import Enclosure


def write_connection_file(path: str, text: str) -> None:
    """For a client that shares no folder with the kernel."""
    private = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with open(private, "w", encoding="utf-8") as file:
        file.write(text)


def start_supervisor(copy: Paused, front: int, order: dict[str, Any]) -> None:
    with closing(_socket.socket(_socket.AF_UNIX)) as lifeline, open(os.devnull, "r+b") as null:
        lifeline.connect(order["supervisor_socket"])
        for number, stream in enumerate((lifeline.fileno(), lifeline.fileno(), null.fileno())):
            copy.place(stream, number)
    variables = map("=".join, os.environ.items())
    copy.execute("/", [order["supervisor_program"], "forked", str(front)], variables)


def start_kernel(
    source: Checkpoint, launch: Launch, order: dict[str, Any], execution_count: int
) -> list[str]:
    """Returns what the new kernel's worker lacks."""
    with ExitStack() as cleanup, ExitStack() as on_failure:

        def own(descriptor: int) -> int:
            cleanup.callback(os.close, descriptor)
            return descriptor

        def kept(copy: Paused) -> Paused:
            cleanup.callback(copy.close)
            on_failure.callback(copy.kill)
            return copy

        enclosure: Enclosure | None = order["enclosure"]
        supervisor = None
        if enclosure:  # It has its supervisor already.
            front = kept(enclosure.copy_in(source.process))
        else:
            supervisor = kept(source.process.copy(as_child=False, will_exec=True))
            supervisor.order(ADOPT_ORPHANS)
            front = kept(supervisor.copy(as_child=True, will_exec=True))
        front.order(ADOPT_ORPHANS)
        worker = kept(enclosure.child_of(front) if enclosure else front.copy(as_child=True))

        socket, far = packet_socket_pair()
        near, far = own(socket.raw.detach()), own(far)
        ends = [own(end) for end in (*os.pipe(), *os.pipe())]

        # The front has the source's memory until it execs, so that comes before any code runs.
        passed = [near, *ends]
        # Above the socket for orders, which has the same number in every copy.
        first = source.snapshot.facts["orders"] + 1
        numbers = list(map(str, range(first, first + len(passed))))
        for number, descriptor in enumerate(passed, first):
            front.place(descriptor, number)
        arguments = ["-f", order["connection_file"], *launch.checkpoint_options()]
        arguments += ["--count", str(execution_count)]
        arguments += ["--adopt", ",".join([str(worker.own_pid or worker.pid), *numbers])]
        folder = order["work_dir"] or launch.enter_work_dir()
        execute_front(launch, front, first + len(passed), folder, arguments, os.environ)

        revival = Revival(worker, ends[1::2], is_fork=True)
        revival.copied, work_dir = order["copied"], order["work_dir"]
        if enclosure:
            revival.root, revival.has_own_network = enclosure.root, enclosure.has_own_network
            enclosure.carry_in(worker.loop.claims.paths)
            cleanup.enter_context(enclosure.files_inside(source.snapshot.files))
            folder = source.snapshot.folder
            work_dir = folder if os.path.isdir(enclosure.root + folder) else launch.work_dir
        notes = source.snapshot.wake(
            revival,
            far,
            front=front.own_pid or front.pid,
            work_dir=work_dir,
            fresh=order["fresh"],
            seed=order["seed"],
        )

        if supervisor:
            start_supervisor(supervisor, front.pid, order)
        on_failure.pop_all()
    return notes
