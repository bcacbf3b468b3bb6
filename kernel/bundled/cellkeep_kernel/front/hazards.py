"""What no copy can be made of, and what a copy lacks: child processes."""

from __future__ import annotations

import os

from ..shared.system import Refusal, read_file
from .resources.regions import Region

# What a library has open when part of its state is outside the process.
DEVICES = {
    "/dev/nvidia": "CUDA",
    "/dev/kfd": "ROCm",
    "/dev/dxg": "a GPU",
    "/dev/dri/": "a GPU",
    "anon_inode:[io_uring]": "io_uring (by uvloop, for one)",
}
# Where threads are not kept, these libraries' own at-fork handlers look after theirs.
FORK_SAFE_THREADS = ("jemalloc_bg_thd", "arrow-")
PF_EXITING = 4


def thread_names(pid: int) -> list[str]:
    names = []
    for thread in set(os.listdir(f"/proc/{pid}/task")) - {str(pid)}:
        head, _, fields = read_file(f"/proc/{pid}/task/{thread}/stat").rpartition(")")
        if fields and not int(fields.split()[6]) & PF_EXITING:
            names.append(head.partition("(")[2])
    return sorted(names)


def refuse_devices(shared: list[Region]) -> None:
    for region in shared:
        for device, name in DEVICES.items():
            if region.path.startswith(device):
                raise Refusal(f"{name} was in use", "Use it from a subprocess, or close it")


def refuse_zmq(pid: int) -> None:
    """It compares pids, and in any other process its threads spin for ever."""
    if any(name.startswith("ZMQbg/") for name in thread_names(pid)):
        raise Refusal("ZeroMQ was in use", "Destroy its context")


def threads_did_not_stop(pid: int) -> Refusal:
    names = ", ".join(sorted(set(thread_names(pid)))[:5])
    return Refusal(f"one of the threads ({names}) could not be stopped", "End that thread")


def refuse_threads(pid: int) -> None:
    """For where threads are not kept. Call just after a fork, for which BLAS stops its own."""
    for name in thread_names(pid):
        if not name.startswith(FORK_SAFE_THREADS):
            raise thread_is_alive(f"native thread {name}")


def thread_is_alive(thread: str) -> Refusal:
    return Refusal(
        f"{thread} was alive, and threads are kept only on x86-64 with glibc", "End that thread"
    )


def children(pid: int) -> dict[int, str]:
    """The name of each child process, whichever thread started it."""
    folder = f"/proc/{pid}/task"
    lists = (read_file(f"{folder}/{thread}/children") for thread in os.listdir(folder))
    return {
        int(child): read_file(f"/proc/{child}/comm").rstrip("\n")
        for child in " ".join(lists).split()
    }
