import asyncio
from concurrent.futures import ThreadPoolExecutor

import cellkeep
import pytest


def test_threads_take_separate_preloaded_executors():
    with cellkeep.Pool(2, preload="items = []") as pool, ThreadPoolExecutor() as threads:
        executors = list(threads.map(pool.take, [60] * 3))
    assert pool.ready == 0
    assert len({executor.work_dir for executor in executors}) == 3
    for executor in executors:
        with executor:
            assert executor.run("items.append(1); items").output == "[1]\n"
    with pytest.raises(cellkeep.NotStartedError, match="closed"):
        pool.take()


@pytest.mark.parametrize("more", [{}, {"init": "mkdir made"}, {"undo_files": True}])
def test_each_executor_has_its_own_copy_of_what_the_preload_wrote(more):
    preload = "import os; os.mkdir('data'); print(1, end='', file=open('data/n', 'a'), flush=True)"
    with cellkeep.Pool(1, preload=preload, **more) as pool:
        for _ in range(2):
            with pool.take(60) as executor:
                assert executor.run("echo 2 >> data/n; cat data/n", language="sh").output == "12\n"


def test_take_gives_up_or_says_why_nothing_starts():
    with cellkeep.Pool(1, init="sleep 600") as pool, pytest.raises(TimeoutError):
        pool.take(timeout=0.05)
    with cellkeep.Pool(1, preload="import no_such_module") as pool:  # noqa: SIM117
        with pytest.raises(cellkeep.Error, match="no_such_module"):
            pool.take(timeout=60)


@pytest.mark.parametrize("size", [-1, 2**64 + 1])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(cellkeep.InvalidError):
        cellkeep.Pool(size)


async def test_an_async_pool_fills_while_the_loop_runs():
    async with cellkeep.AsyncPool(1, preload="x = 5") as pool:
        async with await pool.take() as executor:
            assert (await executor.run("x")).output == "5\n"
        while pool.ready < 1:
            await asyncio.sleep(0.01)


async def test_each_waiter_is_served_or_told_of_the_timeout_or_the_close():
    async with cellkeep.AsyncPool(1, executor="command") as pool:
        for executor in await asyncio.gather(*(pool.take(60) for _ in range(3))):
            await executor.stop()
    pool = cellkeep.AsyncPool(1, init="sleep 600")
    waiter = asyncio.create_task(pool.take())
    with pytest.raises(TimeoutError):
        await pool.take(timeout=0.05)
    await pool.close()
    with pytest.raises(cellkeep.NotStartedError, match="closed"):
        await waiter


def test_a_seed_gives_the_random_states_of_a_fork_with_it_and_outlasts_a_crash():
    draw = "__import__('random').random(), __import__('numpy').random.rand()"
    with cellkeep.Pool(1) as pool, pool.take(60, seed=7) as executor:
        with executor.fork(seed=7) as fork:
            expected = fork.get(draw)
        crash = executor.run("import ctypes; ctypes.string_at(0)")
        assert (crash.index, crash.state) == (1, "restored")
        assert executor.get(draw) == expected
        with pytest.raises(cellkeep.InvalidError, match="seed"):
            pool.take(seed=2**32)


def test_a_seed_that_cannot_be_given_costs_no_session():
    with cellkeep.Pool(1, executor="command", max_sessions=1) as pool:
        with pytest.raises(cellkeep.UnsupportedError, match="seed") as kept:
            pool.take(60, seed=1)
        pool.take(60).stop()
    assert kept.traceback
