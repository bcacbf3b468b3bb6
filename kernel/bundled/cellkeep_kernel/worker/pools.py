"""multiprocessing, mostly in a woken copy, where idle pools need new children."""

from __future__ import annotations

import os
import signal
import sys
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any, Iterator, NamedTuple

from ..shared.system import loaded, read_file
from .children import children, renew_sentinel

# multiprocessing runs a finalizer only under the pid that made it. These free the copy's own
# things. The others remove names and folders, which are the source's or its tracker's to remove.
OWN_FINALIZERS = ("_terminate_pool", "_finalize_close", "_finalize_join", "close_fds", "close")
BUSY_POOL = "process pool (it had tasks under way)"
# The endings of all that from_each is asked for.
POOL_MODULES = (".process", ".process_executor", ".resource_tracker", ".forkserver", ".synchronize")
RESTART_SECONDS = 5.0
# A tracker lives on if a background process has its pipe, so the wait for it is short.
TRACKER_SECONDS = 1.0
START_TIME_FIELD = 19  # In /proc/PID/stat, after the name.

# Each Pool's list of workers, and its old workers with the pipe that keeps each looking alive.
waiting_pools: list[tuple[list[Any], list[tuple[Any, int]]]] = []
# The trackers of the worker that was replaced, each with a time before which it began.
old_trackers: list[tuple[int, float]] = []


class PoolParts(NamedTuple):
    tasks: Any
    results: Any
    workers: list[Any]
    worker_handler: Any  # The thread that replaces workers.
    jobs: dict[int, Any]


def fork_by_default(context: Any) -> None:
    """As before Python 3.14. Only a forked worker has the functions that blocks have defined."""
    context._default_context._default_context = context._concrete_contexts["fork"]


def quieten_trackers(util: Any) -> None:
    """A tracker clears up after a worker that was left behind, and would warn of that as a leak."""
    flags = util._args_from_interpreter_flags
    util._args_from_interpreter_flags = lambda: [*flags(), "-Wignore:resource_tracker"]


@lru_cache(maxsize=1)
def search_modules(count: int, newest: str) -> list[str]:
    return [name for name in list(sys.modules) if name.endswith(POOL_MODULES)]


def pool_modules() -> list[str]:
    """A search writes to the page of every module's name, which costs a fork megabytes."""
    return search_modules(len(sys.modules), next(reversed(sys.modules)))


def from_each(module: str, attribute: str) -> list[Any]:
    """From the standard library's module, and from joblib's or any other copy of loky's."""
    names = [name for name in pool_modules() if name.endswith(module)]
    return [found for name in names if (found := loaded(name, attribute)) is not None]


def finalizers() -> list[Any]:
    return list((loaded("multiprocessing.util", "_finalizer_registry") or {}).values())


def executor_managers() -> Iterator[Any]:
    for module in ("concurrent.futures.process", "loky.process_executor"):
        for threads in from_each(module, "_threads_wakeups"):
            yield from (each for each in list(threads) if hasattr(each, "processes"))


def pool_parts() -> Iterator[PoolParts]:
    for finalizer in finalizers():
        if getattr(finalizer._callback, "__name__", "") == "_terminate_pool":
            _, tasks, results, workers, _, worker_handler, *_, jobs = finalizer._args
            if hasattr(tasks, "_rlock"):  # Else it is a pool of threads.
                yield PoolParts(tasks, results, workers, worker_handler, jobs)


def pool_workers() -> list[Any]:
    workers = [each for manager in executor_managers() for each in manager.processes.values()]
    return workers + [each for pool in pool_parts() for each in pool.workers]


def is_running(pid: int, begun_before: float) -> bool:
    """The time guards against a pid that was reused."""
    fields = read_file(f"/proc/{pid}/stat").rpartition(")")[2].split()
    if not fields or fields[0] == "Z":
        return False
    return int(fields[START_TIME_FIELD]) / os.sysconf("SC_CLK_TCK") <= begun_before


def end_workers(begun_before: float) -> None:
    """With no owner they would wait for ever."""
    for worker in pool_workers():
        if is_running(worker.pid, begun_before):
            with suppress(OSError):
                os.kill(worker.pid, signal.SIGKILL)


def end_pools() -> None:
    """For a worker that is being discarded."""
    for pool in pool_parts():
        pool.worker_handler._state = loaded("multiprocessing.pool", "TERMINATE")
    end_workers(float("inf"))


def free_locks(*locks: Any) -> None:
    """Those that only workers take. An idle one holds the lock on the queue of tasks."""
    for lock in filter(None, locks):
        if lock._semlock._is_zero():
            lock._semlock.release()
            lock._semlock._after_fork()


def unname(process: Any, notes: dict[Any, str]) -> None:
    notes.pop(("process", process.pid), None)
    finalizer = getattr(process._popen, "finalizer", None)
    for number in (process.sentinel, *(getattr(finalizer, "_args", None) or ())):
        notes.pop(("descriptor", number), None)


def adopt_executor(manager: Any, notes: dict[Any, str]) -> None:
    """An executor starts workers when it has too few. Its manager sees the old ones' pipes fail,
    and takes the pool for broken unless it is also woken."""
    for process in manager.processes.values():
        unname(process, notes)
    if manager.pending_work_items:
        notes["pool", id(manager)] = BUSY_POOL
        return  # The old workers stay listed, so that the manager is sure to find them dead.
    manager.processes.clear()
    management = getattr(manager, "processes_management_lock", None)
    free_locks(manager.call_queue._rlock, manager.result_queue._wlock, management)
    executor = manager.executor_reference()
    if getattr(executor, "_idle_worker_semaphore", None):
        executor._idle_worker_semaphore._value = 0
        executor._safe_to_dynamically_spawn_children = True
    # joblib has its tracker hold each array's file once only, and the tracker is now another.
    for reducer in (getattr(executor, "_job_reducers", None) or {}).values():
        getattr(reducer, "_temporary_memmaps", set()).clear()
    with suppress(OSError):
        manager.thread_wakeup.wakeup()


def adopt_pool(pool: PoolParts, notes: dict[Any, str]) -> None:
    """A Pool replaces a worker as soon as it sees it dead. That has to wait for the next block:
    after a failed one, the client kills the processes that are new."""
    free_locks(pool.tasks._rlock, pool.results._wlock)
    if pool.jobs:
        notes["pool", id(pool.workers)] = BUSY_POOL
    old = []
    for process in pool.workers:
        unname(process, notes)
        reader, writer = os.pipe()
        os.dup2(reader, process.sentinel, inheritable=False)
        os.close(reader)
        process._popen.returncode = None
        # The end of the last job may have woken it just before the checkpoint.
        children.kept_from[process.pid] = pool.worker_handler.ident
        old.append((process, writer))
    waiting_pools.append((pool.workers, old))


def await_old_trackers() -> None:
    """As it ends, a tracker removes folders whose names this copy is about to use again."""
    deadline = time.monotonic() + TRACKER_SECONDS
    while old_trackers:
        tracker = old_trackers.pop()
        while is_running(*tracker) and time.monotonic() < deadline:
            time.sleep(0.001)


def restart_workers() -> None:
    await_old_trackers()
    while waiting_pools:
        workers, old = waiting_pools.pop()
        for process, _ in old:
            process._popen.returncode = -signal.SIGKILL
        for _, writer in old:
            with suppress(OSError):  # Closing would not do: a new worker may have inherited it.
                os.write(writer, b".")
            os.close(writer)
        gone, deadline = {process for process, _ in old}, time.monotonic() + RESTART_SECONDS
        while len(set(workers) - gone) < len(old) and time.monotonic() < deadline:
            time.sleep(0.001)


def forget_helpers(notes: dict[Any, str]) -> None:
    """The resource tracker and the fork server are started again on demand."""
    trackers = from_each(".resource_tracker", "_resource_tracker")
    for helper in (*trackers, *from_each("multiprocessing.forkserver", "_forkserver")):
        state = vars(helper)
        notes.pop(("process", state.get("_pid") or state.get("_forkserver_pid")), None)
        if number := state.get("_fd") or state.get("_forkserver_alive_fd"):
            notes.pop(("descriptor", number), None)
            os.close(number)
        preloaded = {name: state[name] for name in state if name == "_preload_modules"}
        helper.__init__()
        state.update(preloaded)
    loaded("multiprocessing.process", "_current_process")._config.pop("tempdir", None)


def adopt(notes: dict[Any, str], taken_at: float | None) -> None:
    """`taken_at` is the checkpoint's time, or None if its workers are not this copy's to end."""
    processes = loaded("multiprocessing.process", "_dangling")
    if processes is None:
        return
    if taken_at is not None:
        end_workers(taken_at)
        pids = [each._pid for each in from_each(".resource_tracker", "_resource_tracker")]
        old_trackers.extend((pid, taken_at) for pid in pids if pid)
    for finalizer in finalizers():
        is_own = getattr(finalizer._callback, "__name__", "") in OWN_FINALIZERS
        finalizer._pid = os.getpid() if is_own else 0
    replaced = pool_workers()
    for process in list(processes):
        process._parent_pid = os.getpid()
        if process._popen and process._popen.returncode is None:
            if process in replaced:
                process._popen.returncode = -signal.SIGKILL
            else:
                renew_sentinel(process.pid, process.sentinel)
            notes.setdefault(("process", process.pid), f"child process {process.pid}")
    loaded("multiprocessing.process", "_children").clear()
    forget_helpers(notes)
    for manager in executor_managers():
        adopt_executor(manager, notes)
    while waiting_pools:
        for _, writer in waiting_pools.pop()[1]:
            os.close(writer)
    for pool in pool_parts():
        adopt_pool(pool, notes)
