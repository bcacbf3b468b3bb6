"""multiprocessing, concurrent.futures and joblib, in a copy."""

import contextlib
import threading
from pathlib import Path

import psutil
import pytest
from suites import wait_until

from .harness import alive

POOLS = {
    "executor": "concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context({!r}))",
    "pool": "multiprocessing.get_context({!r}).Pool(2)",
}
WORKERS = "print(*(each.pid for each in multiprocessing.active_children()))"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("kind", POOLS)
def test_an_idle_pool_works_again(each_kernel, fork, kind, method):
    kernel, use = each_kernel, "sum(pool.map(abs, range(-9, 0)))"
    kernel.text(f"import concurrent.futures, multiprocessing; pool = {POOLS[kind].format(method)}")
    assert kernel.text(use) == "45"
    old = kernel.text(WORKERS).split()
    assert kernel.restore(use) == kernel.restore() == []
    assert kernel.text(use) == "45"
    wait_until(lambda: not any(map(alive, old)))
    assert kernel.undo(use) == []
    assert kernel.text(use) == "45"
    own = kernel.text(WORKERS).split()
    child = fork(kernel)
    assert child.reply["not_restored"] == []
    assert child.text(f"with pool: n = {use}\nn") == "45"
    assert own and all(map(alive, own))
    assert kernel.text(f"with pool: n = {use}\nn") == "45"


def test_a_pool_whose_thread_is_looking_at_its_workers_works_again(kernel, fork):
    """The end of each job wakes that thread, and so often at the moment of a checkpoint."""
    use = "sum(pool.map_async(abs, range(-9, 0)).get(10))"
    kernel.text(
        "import multiprocessing, threading, time; pool = multiprocessing.Pool(2)\n"
        "def wake():\n"
        "    while True: pool._change_notifier.put(None); time.sleep(0.0001)\n"
        "threading.Thread(target=wake, daemon=True).start()"
    )
    own = kernel.text(WORKERS).split()
    child = fork(kernel)
    assert child.text(use) == "45"
    assert all(map(alive, own))
    assert kernel.undo(use) == []
    assert kernel.text(use) == "45"


def test_a_block_waits_for_the_old_tracker_to_clear_up(kernel):
    kernel.text("import joblib; joblib.Parallel(2)([joblib.delayed(abs)(1)])")
    pid = kernel.text("joblib.externals.loky.backend.resource_tracker._resource_tracker._pid")
    tracker = psutil.Process(int(pid))
    tracker.suspend()
    try:
        kernel.restore()
    finally:
        resumption = threading.Timer(0.1, tracker.resume)
        resumption.start()
    kernel.text("1")
    with contextlib.suppress(psutil.NoSuchProcess):
        assert tracker.status() != psutil.STATUS_STOPPED
    resumption.join()


def test_joblib(kernel, fork):
    use = "sum(kept(joblib.delayed(np.sum)(big) for _ in range(4))).item()"
    kernel.text("import joblib, numpy as np; big = np.ones(10**6)")
    kernel.text("kept = joblib.Parallel(2).__enter__()")
    assert kernel.text(use) == "4000000.0"
    for fail in (kernel.restore, kernel.undo):
        assert fail(use) == []
        assert kernel.text(use) == "4000000.0"
    child = fork(kernel)
    assert child.text(use) == kernel.text(use) == "4000000.0"
    for each in (child, kernel):
        each.control("shutdown_request")


def test_a_busy_pool_is_named_and_its_tasks_fail(kernel):
    kernel.text("""
import concurrent.futures, time
pool = concurrent.futures.ProcessPoolExecutor(1); task = pool.submit(time.sleep, 999)
while not task.running(): time.sleep(0.01)""")
    assert kernel.restore() == ["process pool (it had tasks under way)"]
    assert kernel.run("task.result(60)").content["ename"] == "BrokenProcessPool"


def test_an_undone_block_takes_its_pool_with_it(kernel):
    make = "import multiprocessing; pool = multiprocessing.Pool(2)"
    pids = kernel.run(f"{make}; {WORKERS}; 1 / 0", atomic=True).text.split()
    assert len(pids) == 2
    wait_until(lambda: not any(map(alive, pids)))


def test_a_process_not_yet_started_and_one_that_runs(each_kernel):
    pid = each_kernel.text("""
import multiprocessing as mp, sys, time
waiting = mp.Process(target=sys.exit, args=[3])
running = mp.Process(target=time.sleep, args=[30]); running.start(); running.pid""")
    assert any(note.startswith(f"child process {pid}") for note in each_kernel.restore())
    use = "waiting.start(); waiting.join(); running.kill(); running.join(60)"
    assert each_kernel.text(f"{use}; waiting.exitcode, running.exitcode") == "(3, -9)"


# Once either is the start method, any tqdm bar makes such a lock.
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_named_lock_is_copied_and_still_reaches_new_processes(each_kernel, fork, method):
    kernel = each_kernel
    kernel.text(f"""
import multiprocessing, operator
context = multiprocessing.get_context({method!r}); count = context.Semaphore(5)
def raise_in_child():
    job = context.Process(target=operator.methodcaller('release'), args=[count])
    job.start(); job.join(); job.close(); return count.get_value()""")
    assert kernel.text("raise_in_child()") == "6"
    for value in (7, 8):
        assert kernel.restore("count.acquire()") == []
        assert kernel.text("raise_in_child()") == str(value)
    child = fork(kernel)
    assert child.text("raise_in_child(), raise_in_child()") == "(9, 10)"
    assert kernel.text("raise_in_child()") == "9"
    name = "print(count.__getstate__.__self__._semlock.name[1:])"
    paths = [Path("/dev/shm/sem." + each.text(name)) for each in (kernel, child)]
    assert all(path.exists() for path in paths)
    for each in (kernel, child):
        each.control("shutdown_request")
    assert not any(path.exists() for path in paths)
