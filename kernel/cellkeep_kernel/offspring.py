"""Turning a fork of a checkpoint into an independent kernel: supervisor, front and worker."""

from __future__ import annotations

import _socket
import os
import signal
from typing import TYPE_CHECKING, Any

from .link import Link, link_pair
from .system import (
    PR_SET_CHILD_SUBREAPER,
    close_all,
    exact_fork,
    point_at_null,
    prctl,
    replace_process,
)

if TYPE_CHECKING:
    from .parking import Snapshot


def lead_session() -> None:
    os.setsid()
    prctl(PR_SET_CHILD_SUBREAPER, 1)


def split_off_supervisor(order: dict[str, Any]) -> None:
    """Returns in the future front, while its parent execs the supervisor."""
    lead_session()
    lifeline = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    lifeline.setblocking(True)
    lifeline.connect(order["supervisor_socket"])
    front = exact_fork()
    if front == 0:
        lifeline.close()
        return
    try:
        for descriptor in (0, 1):
            os.dup2(lifeline.fileno(), descriptor)
        point_at_null(2)
        command = [order["supervisor_program"], "guest", str(front)]
        replace_process(command, order["environment"], [])
    finally:
        os.kill(front, signal.SIGKILL)


def split_off_front(snapshot: Snapshot, order: dict[str, Any], package: int) -> list[str]:
    """Returns in the new worker, with what it lacks, while its parent execs the front."""
    lead_session()
    link, far = link_pair()
    ends = [*os.pipe(), *os.pipe()]
    snapshot.descriptors.redirect_outputs(ends[1::2])
    worker = exact_fork()
    if worker:
        point_at_null(0, 1, 2)
        os.chdir(order["front_dir"])
        passed = [link.descriptor, *ends]
        adopt = ["--adopt", ",".join(map(str, [worker, *passed]))]
        command = [*order["command"], str(package), *order["options"], *adopt]
        replace_process(command, order["environment"], [package, *passed])
    os.setsid()
    link.close()
    close_all([package, *ends])
    snapshot.channel.adopt(far)
    notes = snapshot.revive()
    if order["work_dir"]:
        os.chdir(order["work_dir"])
    return notes


def start_kernel(snapshot: Snapshot, order: dict[str, Any], descriptor: int, package: int) -> int:
    """Returns in the new worker alone, with the pid of its front."""
    report = Link(descriptor)
    try:
        if exact_fork():
            os._exit(0)
        split_off_supervisor(order)
        front = os.getpid()
        report.send("woken", split_off_front(snapshot, order, package))
    except OSError as error:
        report.send("failed", f"the copy did not start ({error})")
        raise
    report.close()
    return front
