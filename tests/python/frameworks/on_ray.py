"""A pool on a real Ray with two nodes. test_ray.py runs these, in order, in a closed network."""

import asyncio
import os
import random
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from staging import STAGE
from suites import wait_until

assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == ["lo"]
os.environ.update(
    PYTHONPATH=str(STAGE),
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # With which its address is 127.0.0.1.
    RAY_USAGE_STATS_ENABLED="0",
    RAY_enable_worker_prestart="0",
    RAY_memory_monitor_refresh_ms="0",
    # For a loaded machine.
    RAY_agent_register_timeout_ms="300000",
    RAY_raylet_start_wait_time_s="300",
    RAY_worker_register_timeout_seconds="300",
)

import cellkeep  # noqa: E402
import cellkeep.ray  # noqa: E402
import ray  # noqa: E402
from ray.cluster_utils import Cluster  # noqa: E402

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])


def add_node(cluster, **more):
    size = {"num_cpus": 1, "object_store_memory": 80 * 2**20}
    cluster.add_node(wait=False, node_ip_address="127.0.0.1", **size, **more)


@pytest.fixture(scope="module")
def cluster():
    # Not below pytest's folder, whose path is too long for sockets.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        for name in "HOME", "TMPDIR", "RAY_TMPDIR":
            patch.setenv(name, folder)
        cluster = Cluster()
        try:
            add_node(cluster, include_dashboard=False)
            ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def prepare(template):
    template.set("made_on", ray.get_runtime_context().get_node_id())
    template.run("import random; rows = [1]; open('notes', 'w').write('a')")


@pytest.fixture(scope="module")
def pool(cluster):
    """The second node joins when the pool is there already."""
    with cellkeep.ray.Pool(1, prepare=prepare, max_sessions=2, tools={"add": sum}) as pool:
        add_node(cluster)
        yield pool


def take_all(pool):
    return [pool.take(300) for _ in range(4)]


def test_sessions_are_spread_over_the_nodes_up_to_their_limit(pool):
    sessions = take_all(pool)
    nodes = [session.describe()["node"] for session in sessions]
    assert sorted(nodes) == sorted([node["NodeID"] for node in ray.nodes()] * 2)
    with pytest.raises(TimeoutError, match="limit of sessions"):
        pool.take(0.1)
    for session, node in zip(sessions, nodes, strict=True):
        with session:
            session.run("total = add([*rows, 2]); open('notes', 'a').write('b')")
            assert session.get("made_on, total, open('notes').read()") == (node, 3, "ab")


def test_files_travel_between_the_caller_and_the_node(pool):
    data = random.randbytes(9 * 2**20)
    Path("data").write_bytes(data)
    Path("data").chmod(0o755)
    with pool.take(300) as session:
        assert session.put_file("data") == Path("data")
        assert session.run("test -x data", "sh").ok
        assert session.get_file("data", "back").read_bytes() == data
        with pytest.raises(cellkeep.Error, match="missing"):
            session.put_file("missing")
        with pytest.raises(cellkeep.Error, match="missing"):
            session.get_file("missing", "back")
        session.run("rm data", "sh")
        assert "rows = [1]" in session.export("steps.py").path.read_text()
        assert session.save("saved", portable=True).path == Path("saved").absolute()
    assert sorted(os.listdir()) == ["back", "data", "saved", "steps.py"]
    with cellkeep.Executor(resume="saved", temporary_work_dir=True) as resumed:
        assert resumed.get("rows") == [1]


def test_an_actor_takes_from_it_and_its_sessions_end_with_it(pool):
    @ray.remote
    class Worker:
        def draw(self, pool):
            self.sessions = [pool.take(300, seed=seed) for seed in range(4)]
            return [session.get("random.random()") for session in self.sessions]

    worker = Worker.remote()
    assert ray.get(worker.draw.remote(pool)) == [random.Random(n).random() for n in range(4)]
    with pytest.raises(TimeoutError):
        pool.take(0)
    ray.kill(worker)
    for session in take_all(pool):
        session.stop()


def test_a_lost_node_is_told_as_lost_and_the_other_goes_on(cluster, pool):
    (node,) = cluster.worker_nodes
    sessions = take_all(pool)
    running, idle = [each for each in sessions if each.describe()["node"] == node.node_id]
    (raylet,) = node.all_processes["raylet"]
    processes = psutil.Process(raylet.process.pid).children(recursive=True)

    def kill_node():
        for process in [raylet.process, *processes]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    threading.Timer(0.2, kill_node).start()
    for result in running.run("import time; time.sleep(600)", timeout=0), idle.run("rows"):
        assert (result.status, result.state) == ("died", "lost")
        assert f"the Ray node {node.node_id} was lost" in result.output
    for session in sessions:
        with suppress(cellkeep.UnavailableError):
            assert session.get("rows") == [1]
            assert session not in (running, idle)
        session.stop()
    with pool.take(300) as first, pool.take(300) as second:
        assert first.get("made_on") == second.get("made_on") == cluster.head_node.node_id
    cluster.remove_node(node, allow_graceful=False)


def test_closing_leaves_nothing(pool):
    session = pool.take(300)
    work_dir = session.work_dir
    pool.close()
    assert not work_dir.exists()
    wait_until(lambda: not [p for p in psutil.process_iter() if p.name().startswith("cellkeep")])
    with pytest.raises(cellkeep.NotStartedError, match="closed"):
        pool.take()
    assert pool.ready == 0
    assert session.run("1").state == "lost"


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [(lambda template: template.get("rwos"), "rwos"), (wait_until, "No module named 'suites'")],
)
def test_a_failure_to_prepare_is_raised_by_take(cluster, prepare, reason):
    async def take():
        async with cellkeep.ray.AsyncPool(prepare=prepare) as pool:
            await pool.take(300)

    with pytest.raises(cellkeep.UnavailableError, match=f"(?s)cannot prepare the node.*{reason}"):
        asyncio.run(take())


def test_the_manuals_example(cluster, run_manual):
    assert run_manual("Ray", run_name="__main__")["outputs"] == [f"{4950 + n}\n" for n in range(4)]
