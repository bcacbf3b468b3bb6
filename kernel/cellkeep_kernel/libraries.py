"""What particular libraries need before a fork and after waking. None is imported here."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import select
import sys
import threading
import weakref
from contextlib import ExitStack
from typing import Any

from .system import Refusal

OPENMP_RUNTIME = re.compile(r"/lib[gi]?omp5?[-.][^/\n]*$", re.MULTILINE)
OMP_PAUSE_SOFT = 1
JOIN_SECONDS = 1.0
DUCKDB_NO_THREADS = {"threads": 1, "async_threads": 0}
DUCKDB_POOLS = f"SELECT name, value FROM duckdb_settings() WHERE name IN {(*DUCKDB_NO_THREADS,)}"

duckdb_connections: weakref.WeakSet[Any] = weakref.WeakSet()


def loaded(module: str, attribute: str) -> Any:
    """None unless something has imported the module. It sets off no lazy import."""
    return getattr(sys.modules.get(module), "__dict__", {}).get(attribute)


def track_duckdb(duckdb: Any) -> None:
    connect = duckdb.connect

    @functools.wraps(connect)
    def tracked(*arguments: Any, **options: Any) -> Any:
        connection = connect(*arguments, **options)
        duckdb_connections.add(connection)
        return connection

    duckdb.connect = tracked


def pause_duckdb(resume: ExitStack) -> None:
    if not (default := loaded("duckdb", "default_connection")):
        return
    for connection in (default() if callable(default) else default, *duckdb_connections):
        try:
            cursor = connection.cursor()  # The connection itself may hold an unread result.
        except loaded("duckdb", "ConnectionException"):  # Closed.
            continue
        resume.callback(cursor.close)
        try:
            for name, value in cursor.execute(DUCKDB_POOLS).fetchall():
                cursor.execute(f"SET {name}={DUCKDB_NO_THREADS[name]}")
                resume.callback(cursor.execute, f"SET {name}={int(value)}")
        except loaded("duckdb", "Error") as error:
            raise Refusal("duckdb's threads could not be paused") from error


def pause_openmp(maps: str) -> None:
    """A runtime starts its threads again when it next needs them."""
    ends = {match[0]: match.end() for match in OPENMP_RUNTIME.finditer(maps)}
    for end in ends.values():
        path = maps[maps.rfind(" /", 0, end) + 1 : end]
        try:
            ctypes.CDLL(path, mode=os.RTLD_NOLOAD).omp_pause_resource_all(OMP_PAUSE_SOFT)
        except (OSError, AttributeError) as error:
            raise Refusal(f"the threads of {os.path.basename(path)} could not be paused") from error


def stop_helper_threads() -> None:
    """End idle threads that their libraries start again on demand."""
    for loop in event_loops():
        stop_default_executor(loop)
    for thread in threading.enumerate():
        if type(thread) is loaded("tqdm._monitor", "TMonitor"):
            thread.was_killed.set()  # type: ignore[attr-defined]
            thread.join(JOIN_SECONDS)
        elif loaded("IPython.core.magics.script", "ScriptMagics"):
            stop_script_loop(thread)


def stop_default_executor(loop: Any) -> None:
    """The pool that asyncio makes for to_thread() and for looking up host names."""
    pool: Any = getattr(loop, "_default_executor", None)
    own_name = "asyncio" if sys.version_info >= (3, 9) else "ThreadPoolExecutor-"
    if not getattr(pool, "_thread_name_prefix", "").startswith(own_name) or loop.is_running():
        return
    frames = map(sys._current_frames().get, (thread.ident for thread in pool._threads))
    if all(frame and frame.f_code.co_name == "_worker" for frame in frames):
        loop._default_executor = None
        pool.shutdown(wait=False)
        for thread in pool._threads:
            thread.join(JOIN_SECONDS)


def stop_script_loop(thread: threading.Thread) -> None:
    """%%bash and its kin leave an event loop running in a thread."""
    shell = loaded("IPython.core.getipython", "get_ipython")()
    magics = shell.magics_manager.registry.get("ScriptMagics")
    loop = getattr(magics, "event_loop", None)
    if loop is None or getattr(thread, "_target", None) != loop.run_forever:
        return
    if not loaded("asyncio", "all_tasks")(loop):
        loop.call_soon_threadsafe(loop.stop)
        thread.join(JOIN_SECONDS)
        magics.event_loop = None
        loop.close()


def helper_processes() -> set[int]:
    """Children that multiprocessing starts again on demand."""
    tracker = loaded("multiprocessing.resource_tracker", "_resource_tracker")
    server = loaded("multiprocessing.forkserver", "_forkserver")
    return {getattr(tracker, "_pid", 0), getattr(server, "_forkserver_pid", 0)}


def helper_descriptors() -> set[int]:
    tracker = loaded("multiprocessing.resource_tracker", "_resource_tracker")
    server = loaded("multiprocessing.forkserver", "_forkserver")
    return {getattr(tracker, "_fd", -1), getattr(server, "_forkserver_alive_fd", -1)}


def forget_processes() -> None:
    """They are another process's children now."""
    for module, name in (("resource_tracker", "_resource_tracker"), ("forkserver", "_forkserver")):
        if helper := loaded(f"multiprocessing.{module}", name):
            helper.__init__()
    if current := loaded("multiprocessing.process", "_current_process"):
        loaded("multiprocessing.process", "_children").clear()
        current._config.pop("tempdir", None)


def current_event_loop() -> Any:
    policy = loaded("asyncio.events", "_event_loop_policy")
    return getattr(getattr(policy, "_local", None), "_loop", None)


def event_loops() -> set[Any]:
    for_await = loaded("IPython.core.async_helpers", "_asyncio_event_loop")
    return {current_event_loop(), for_await} - {None}


def repair_event_loops() -> set[int]:
    """Give the session's loops new descriptors under their old numbers, so their tasks live on."""
    repaired: set[int] = set()
    for loop in event_loops():
        selector = getattr(loop, "_selector", None)
        if not isinstance(getattr(selector, "_selector", None), select.epoll):
            continue
        numbers = [loop._ssock.fileno(), loop._csock.fileno(), loop._selector.fileno()]
        reader, writer = loaded("socket", "socketpair")()
        with reader, writer, select.epoll() as poller:
            reader.setblocking(False)
            writer.setblocking(False)
            for source, number in zip((reader, writer, poller), numbers):
                os.dup2(source.fileno(), number, inheritable=False)
            poller.register(numbers[0], select.EPOLLIN)
        repaired.update(numbers)
    return repaired


def announce_fork() -> None:
    """Run Python's at-fork handlers, put off until now, but keep the state that they reset."""
    generator, loop = loaded("random", "_inst"), current_event_loop()
    state = generator and generator.getstate()
    ctypes.pythonapi.PyOS_BeforeFork()
    ctypes.pythonapi.PyOS_AfterFork_Child()
    if generator:
        generator.setstate(state)
    if loop:
        loaded("asyncio", "set_event_loop")(loop)
    forget_processes()


def reseed() -> None:
    for module in ("random", "numpy.random", "torch"):
        if seed := loaded(module, "seed"):
            seed()
