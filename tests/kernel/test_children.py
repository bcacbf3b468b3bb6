"""A copy is not the parent of its source's children, and has another pid."""

import pytest

# It fails once the file `go` is there.
COMMAND = "'until [ -e go ]; do sleep 0.01; done; exit 3'"
CHILD = f"import subprocess; child = subprocess.Popen({COMMAND}, shell=True)"
GO = "open('go', 'w').close()"
LOCK = "import filelock; lock = filelock.FileLock('lock'); lock.acquire();"
RIVAL = """
import subprocess
def is_free(): return subprocess.call(['flock', '--nonblock', 'lock', 'true']) == 0"""


def test_a_child_that_fails_after_a_restore_is_seen_to(each_kernel):
    each_kernel.text(CHILD)
    each_kernel.restore()
    each_kernel.undo("pass")
    assert each_kernel.text("print(child.poll())") == "None"
    assert each_kernel.text(f"{GO}; child.wait()") == "3"


@pytest.mark.parametrize("failure", ["restore", "undo"])
def test_a_status_that_the_failed_block_took_is_given_again(kernel, failure):
    kernel.text(CHILD)
    getattr(kernel, failure)(f"{GO}; child.wait()")
    assert kernel.text("child.wait()") == "3"


def test_a_status_that_nobody_noted_is_an_error(kernel):
    kernel.text(CHILD)
    kernel.restore(f"{GO}; import os; os.wait()")
    assert "is unknown" in kernel.run("child.wait()").content["evalue"]


def test_a_child_can_be_ended_after_a_rollback(kernel):
    kernel.text(CHILD)
    kernel.ask("checkpoint", label="a")
    for _ in range(2):
        kernel.ask("rollback", label="a")
        assert kernel.text("child.terminate(); child.wait()") == "-15"


def test_a_multiprocessing_child_keeps_its_exit_code(kernel):
    kernel.text(f"""
import multiprocessing, os
def work(): os._exit(os.system({COMMAND}) >> 8)
job = multiprocessing.Process(target=work); job.start()""")
    kernel.restore()
    assert kernel.text("job.is_alive()") == "True"
    assert kernel.text(f"{GO}; job.join(60); job.exitcode") == "3"


def test_an_asyncio_child_keeps_its_exit_code(each_kernel):
    each_kernel.text(f"import asyncio; child = await asyncio.create_subprocess_shell({COMMAND})")
    each_kernel.restore()
    assert each_kernel.text(f"{GO}; await child.wait()") == "3"


def test_waitid_gives_the_status_and_may_leave_it(kernel):
    kernel.text(CHILD)
    kernel.restore()
    look = "os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT).si_status"
    assert kernel.text(f"{GO}; import os; {look}, child.wait()") == "(3, 3)"


def test_a_fork_neither_guesses_at_nor_ends_its_sources_child(kernel, fork):
    kernel.text(CHILD)
    copy = fork(kernel)
    for call in ("wait", "poll", "kill"):
        assert "is unknown" in copy.run(f"child.{call}()").content["evalue"]
    assert kernel.text(f"{GO}; child.wait()") == "3"


@pytest.mark.parametrize("failure", ["restore", "undo"])
def test_a_held_filelock_stays_held_until_it_is_released(kernel, failure):
    kernel.text(f"{RIVAL}\n{LOCK}")
    for _ in range(2):
        assert getattr(kernel, failure)("pass") == []
    assert kernel.text("lock.is_locked, is_free()") == "(True, False)"
    assert kernel.text("lock.release(); lock.is_locked, is_free()") == "(False, True)"


def test_a_fork_does_not_release_its_sources_filelock(kernel, fork):
    kernel.text(f"{RIVAL}\n{LOCK}")
    copy = fork(kernel)
    assert copy.reply["not_restored"] == ["file lock (open for writing)"]
    copy.run("lock.release()")
    assert kernel.text("lock.is_locked, is_free()") == "(True, False)"


def test_a_remembered_pid_is_the_restored_workers_and_no_forks(each_kernel, fork):
    kernel = each_kernel
    kernel.text("import os; pids = [os.getpid()]")
    kernel.restore()
    kernel.text("pids.append(os.getpid())")
    kernel.restore()
    mine = "[pid == os.getpid() for pid in pids], str(os.getpid()) == os.readlink('/proc/self')"
    assert kernel.text(mine) == "([True, True], True)"
    assert fork(kernel).text(mine) == "([False, False], True)"
    in_child = "os.waitpid(os.fork() or os._exit(os.getpid() in pids), 0)[1]"
    assert kernel.text(in_child) == "0"
