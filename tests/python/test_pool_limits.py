"""Past a limit, a take waits or is refused by name, and running sessions are unharmed."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cellkeep
import pytest

# Takes until it is refused, has each session crash and recover, and then makes room again.
FILL = """
import os, resource, sys
from pathlib import Path
import cellkeep

def use(sessions): pass
{limit}

taken = []
with cellkeep.Executor(temporary_work_dir=True) as template:
    template.run("import ctypes; x = 5")
    with cellkeep.Pool(1, template=template) as pool:
        try:
            while len(taken) < 30:
                taken.append(pool.take(60))
                use(len(taken))
        except cellkeep.UnavailableError as error:
            print(error)
        assert 2 <= len(taken) < 30, len(taken)
        for executor in taken:
            assert executor.run("ctypes.string_at(0)").state == "restored"
            assert executor.run("x").output == "5\\n"
        use(0)
        for executor in taken:
            executor.stop()
        taken.clear()
        del executor
        {wait}
        with pool.take(60) as executor:
            assert executor.run("x").output == "5\\n"
"""
# Only root can make a real control group, so these are its files, in a private mount.
GROUP = """
os.system("mount -t tmpfs none /sys/fs/cgroup")
Path("/sys/fs/cgroup/{0}.max").write_text(str(100 * {1}))
def use(sessions):
    Path("/sys/fs/cgroup/draft").write_text(str(min(sessions, 2) * {2} * {1}))
    os.replace("/sys/fs/cgroup/draft", "/sys/fs/cgroup/{0}.current")
"""
LIMITS = {
    "descriptors": "resource.setrlimit(resource.RLIMIT_NOFILE, (150, 150))",
    "memory": GROUP.format("memory", 10 * 2**20, 42),
    "processes": GROUP.format("pids", 5, 47),
    "namespaces": "Path('/proc/sys/user/max_ipc_namespaces').write_text('3')",
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_take_is_refused_by_name_until_there_is_room(name):
    # Linux frees a namespace a moment after its last process has gone.
    wait = "os.system('until unshare -i true; do sleep 0.05; done')" if name == "namespaces" else ""
    script = FILL.format(limit=LIMITS[name], wait=wait)
    command = ["unshare", "--user", "--map-root-user", "--mount", sys.executable, "-c", script]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert name in ended.stdout


def test_at_the_limit_of_sessions_a_take_waits_for_a_stop():
    with cellkeep.Pool(2, max_sessions=2) as pool, ThreadPoolExecutor() as threads:
        first, second = pool.take(60), pool.take(60)
        assert pool.ready == 0
        with pytest.raises(TimeoutError, match="limit of sessions, with 2"):
            pool.take(0.05)
        waiter = threads.submit(pool.take, 60)
        assert second.run("1 + 1").output == "2\n"
        assert not waiter.done()
        first.stop()
        with waiter.result(), pytest.raises(TimeoutError, match="limit"):
            pool.take(0)
        del second  # Which stops it too.
        with pool.take(60), pool.take(60):
            pass


async def test_a_crowd_of_tasks_is_served_in_order_and_costs_no_descriptors():
    served = []

    async def episode(number):
        async with await pool.take():
            served.append(number)

    async with cellkeep.AsyncPool(1, executor="command", max_sessions=1) as pool:
        async with await pool.take():
            descriptors = len(os.listdir("/proc/self/fd"))
            crowd = [asyncio.create_task(episode(number)) for number in range(500)]
            with pytest.raises(TimeoutError, match="limit of sessions"):
                await pool.take(0.05)
            assert len(os.listdir("/proc/self/fd")) <= descriptors
            for task in crowd[:2] + crowd[7:]:
                task.cancel()
        await asyncio.wait(crowd)
    assert served == [2, 3, 4, 5, 6]


@pytest.mark.parametrize("count", [0, -1, 2**64])
def test_an_impossible_limit_is_refused(count):
    with pytest.raises(cellkeep.InvalidError, match="max_sessions"):
        cellkeep.Pool(max_sessions=count)
