"""A pool that other processes take from."""

import asyncio
import multiprocessing
import os
import pickle
import random
import socket
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import cellkeep
import numpy as np
import pytest

# multiprocessing warns of the pool's thread.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

WORKER = """
import pickle, sys
with pickle.load(sys.stdin.buffer) as pool, pool.take(60, seed=int(sys.argv[1])) as executor:
    executor.run("rows += [random.random(), owner()]")
    print(executor.get("rows"))
"""


def start_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def as_in_a_worker(pool):
    return pickle.loads(pickle.dumps(pool))


def test_processes_that_are_sent_a_pool_share_its_template():
    with cellkeep.Executor(temporary_work_dir=True, tools={"owner": os.getpid}) as template:
        template.run("import random; rows = [1]")
        with cellkeep.Pool(template=template, max_sessions=2) as pool:
            workers = [start_python(WORKER, seed) for seed in range(3)]
            for worker in workers:
                worker.stdin.write(pickle.dumps(pool))
                worker.stdin.flush()
            for seed, worker in enumerate(workers):
                expected = [1, random.Random(seed).random(), os.getpid()]
                assert worker.communicate()[0].decode() == f"{expected}\n"


def test_forked_children_take_from_it_and_a_killed_ones_sessions_end():
    context = multiprocessing.get_context("fork")
    answers, answering = context.Pipe()

    def work():
        executor = pool.take(60)
        answering.send((executor.get("x"), executor.work_dir))
        executor.run("import time; time.sleep(600)")

    with cellkeep.Pool(1, preload="x = 5", max_sessions=1) as pool:
        for _ in range(2):
            child = context.Process(target=work)
            child.start()
            try:
                assert answers.poll(120)
                value, work_dir = answers.recv()
                assert value == 5
                with pytest.raises(TimeoutError, match="limit of sessions"):
                    pool.take(0)
            finally:
                child.kill()
                child.join()
        pool.take(60).stop()
        assert not work_dir.exists()


def test_an_executor_does_all_that_it_does_in_the_pools_process():
    with cellkeep.Pool(1, allow_input=True) as pool, as_in_a_worker(pool).take(60) as executor:
        executor.set("numbers", np.arange(3))
        executor.checkpoint("set")
        results = executor.run_all(["numbers += 1", "1 / 0", "never"])
        assert [result.status for result in results] == ["ok", "error"]
        with executor.fork() as fork:
            executor.rollback("set")
            assert fork.get("numbers").tolist() == [1, 2, 3]
        assert executor.get("numbers").flags.writeable
        Path("in.txt").write_text("text")
        executor.put_file("in.txt")
        assert executor.get_file("in.txt", "out.txt").read_text() == "text"
        assert executor.can_run("bash")
        for event in executor.stream("print(input())"):
            if event.type == "input":
                executor.send_input("typed")
        assert event.result.output.endswith("typed\n")
        with closing(executor.stream("print(1, flush=True); __import__('time').sleep(600)")) as run:
            next(run)
            with pytest.raises(cellkeep.BusyError):
                executor.run("1")
        assert executor.last_result.status == "cancelled"
        with pytest.raises(cellkeep.InvalidError, match="NameError"):
            executor.get("missing")
        with pytest.raises(cellkeep.UnsupportedError, match="give them to the pool"):
            executor.set_tools({"add": sum})


async def test_tasks_can_be_cancelled_there(appears):
    async with cellkeep.AsyncPool(1, max_sessions=1) as owners:
        pool = as_in_a_worker(owners)
        executor = await pool.take()
        given_up = asyncio.create_task(pool.take())
        code = "open('began', 'w'); __import__('time').sleep(600)"
        for end in (asyncio.Task.cancel, lambda block: asyncio.create_task(executor.stop())):
            block = asyncio.create_task(executor.run(code))
            await appears(began := executor.work_dir / "began")
            began.unlink()
            given_up.cancel()
            ending = end(block)
            await asyncio.wait([block])
            assert executor.last_result.status == "cancelled"
        await ending
        async with await pool.take(60) as executor:
            texts = [each.text async for each in executor.stream("for n in range(999): display(n)")]
            assert len(texts) == 1000


def test_sessions_outlast_the_pool_and_are_told_as_lost_with_its_process():
    owner = start_python(
        "import cellkeep, os, pickle, sys, time\n"
        "pool = cellkeep.Pool(1, preload='x = 5')\n"
        "if not (child := os.fork()): sys.exit(sys.stdin.read(0))\n"
        "os.waitpid(child, 0)\n"
        "pickle.dump(pool, sys.stdout.buffer); sys.stdout.flush()\n"
        "sys.stdin.readline(); pool.close(); print(flush=True)\n"
        "if not os.fork(): sys.exit(bool(sys.stdin.read()))\n"
        "time.sleep(600)"
    )
    with owner:
        try:
            pool = pickle.load(owner.stdout)
            executor = pool.take(60)
            print(file=open(owner.stdin.fileno(), "w", closefd=False), flush=True)  # noqa: SIM115
            owner.stdout.readline()
            with pytest.raises(cellkeep.NotStartedError, match="closed"):
                pool.take()
            before = executor.run("x")
            assert before.output == "5\n"
            threading.Timer(0.1, owner.kill).start()
            result = executor.run("import time; time.sleep(600)")
        finally:
            owner.kill()
    assert (result.status, result.state, result.index) == ("died", "lost", 2)
    assert "the pool's process has ended" in result.output
    for name, value in vars(before).items():
        assert isinstance(vars(result)[name], list) == isinstance(value, list), name
    assert executor.run("x").state == "lost"
    with pytest.raises(cellkeep.UnavailableError, match="has ended"):
        executor.get("x")
    executor.stop()


def test_a_message_without_the_key_is_not_read():
    class Touch:
        def __reduce__(self):
            return open, ("touched", "w")

    with cellkeep.Pool(1, executor="command") as pool, socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect(as_in_a_worker(pool)._source.address)
        message = pickle.dumps(Touch())
        stranger.sendall(bytes(32) + len(message).to_bytes(8, "big") + message)
        assert stranger.recv(1) == b""
        assert not Path("touched").exists()
        as_in_a_worker(pool).take(60).stop()
