"""CPU time and memory of other processes."""

import ctypes
import re
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

libc = ctypes.CDLL(None)


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """From each process's own clock: /proc counts only in ticks of 10 ms."""
    total, clock = 0.0, ctypes.c_int()
    for process in processes:
        if libc.clock_getcpuclockid(process.pid, ctypes.byref(clock)) == 0:
            total += time.clock_gettime(clock.value)
    return total


def proc_bytes(pid: int, file: str, field: str) -> int:
    """Zero for a process that has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        text = Path(f"/proc/{pid}/{file}").read_text()
        return 1024 * sum(map(int, re.findall(rf"^{field}:\s+(\d+) kB", text, re.MULTILINE)))
    return 0


def peak_resident(pid: int) -> int:
    return proc_bytes(pid, "status", "VmHWM")


def resident(pid: int) -> int:
    return proc_bytes(pid, "status", "VmRSS")


def private_memory(processes: Iterable[psutil.Process]) -> int:
    """What no file backs. A page that several of the processes share counts once."""
    return sum(proc_bytes(each.pid, "smaps_rollup", "Pss_(?:Anon|Shmem)") for each in processes)


def proportional_memory(processes: Iterable[psutil.Process]) -> int:
    """PSS: each process's own pages, and its share of those that others have too."""
    return sum(proc_bytes(each.pid, "smaps_rollup", "Pss") for each in processes)


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def watch(process: subprocess.Popen[bytes], seconds: float) -> int:
    """Wait for a process and return its peak. That of wait4() would count its kernel too."""
    peak, deadline = 0, time.monotonic() + seconds
    while process.poll() is None:
        if time.monotonic() > deadline:
            process.kill()
        peak = max(peak, peak_resident(process.pid))
        time.sleep(0.005)
    return peak
