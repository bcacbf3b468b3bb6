"""Turning copies of a checkpoint into an independent kernel: supervisor, front and worker."""

from __future__ import annotations

import _socket
import os
from contextlib import ExitStack, closing
from typing import Any

from ..launch import Launch
from ..shared.packet_socket import packet_socket_pair
from .checkpoints import Checkpoint
from .paused import ADOPT_ORPHANS, Paused
from .resources.revival import Revival
from .warm_front import execute_front


def write_connection_file(path: str, text: str) -> None:
    """For a client that shares no folder with the kernel."""
    private = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with open(private, "w", encoding="utf-8") as file:
        file.write(text)


def start_kernel(
    source: Checkpoint, launch: Launch, order: dict[str, Any], execution_count: int
) -> list[str]:
    """Returns what the new kernel's worker lacks."""
    with ExitStack() as cleanup, ExitStack() as on_failure:

        def own(descriptor: int) -> int:
            cleanup.callback(os.close, descriptor)
            return descriptor

        def copy_of(parent: Paused, as_child: bool) -> Paused:
            copy = cleanup.enter_context(closing(parent.copy(as_child)))
            on_failure.callback(copy.kill)
            return copy

        supervisor = copy_of(source.process, as_child=False)
        supervisor.order(ADOPT_ORPHANS)
        front = copy_of(supervisor, as_child=True)
        front.order(ADOPT_ORPHANS)
        worker = copy_of(front, as_child=True)

        socket, far = packet_socket_pair()
        near, far = own(socket.raw.detach()), own(far)
        ends = [own(end) for end in (*os.pipe(), *os.pipe())]
        revival = Revival(worker, ends[1::2], is_fork=True)
        revival.copied = order["copied"]
        notes = source.snapshot.wake(
            revival,
            far,
            front=front.pid,
            work_dir=order["work_dir"],
            fresh=order["fresh"],
            seed=order["seed"],
        )

        null = own(os.open(os.devnull, os.O_RDWR))
        environment = [f"{name}={value}" for name, value in os.environ.items()]
        passed = [near, *ends]
        # Above the socket for orders, which has the same number in every copy.
        first = source.snapshot.facts["orders"] + 1
        numbers = list(map(str, range(first, first + len(passed))))
        for number, descriptor in enumerate(passed, first):
            front.place(descriptor, number)
        arguments = ["-f", order["connection_file"], *launch.checkpoint_options()]
        arguments += ["--count", str(execution_count)]
        arguments += ["--adopt", ",".join([str(worker.pid), *numbers])]
        folder = order["work_dir"] or launch.enter_work_dir()
        execute_front(launch, front, first + len(passed), folder, arguments, os.environ)

        lifeline = cleanup.enter_context(closing(_socket.socket(_socket.AF_UNIX)))
        lifeline.connect(order["supervisor_socket"])
        for number, descriptor in enumerate((lifeline.fileno(), lifeline.fileno(), null)):
            supervisor.place(descriptor, number)
        supervisor.execute(
            "/", [order["supervisor_program"], "forked", str(front.pid)], environment
        )
        on_failure.pop_all()
    return notes
