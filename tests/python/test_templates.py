"""A session that is prepared once, and forked by many threads and tasks."""

import asyncio
import gc
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import cellkeep
import psutil
import pytest
from suites import wait_until

PREPARE = "import random; rows = [1, 2]; _ = open('notes', 'w').write('a'); random.seed(0)"
CHANGE = "rows.append({0}); _ = open('notes', 'a').write('{0}'); print(rows, open('notes').read())"


def first_random(seed):
    return random.Random(seed).random()


@pytest.fixture
def template():
    with cellkeep.Executor(sandbox=True, temporary_work_dir=True, tools={"add": sum}) as executor:
        assert executor.run(PREPARE).ok
        yield executor


def test_threads_fork_one_executor_at_once(template):
    def episode(seed):
        with template.fork(seed=seed) as fork:
            return fork.get("random.random()")

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(episode, range(6))) == [first_random(seed) for seed in range(6)]


def test_each_thread_takes_its_own_copy_of_the_variables_and_files(template):
    def episode(number):
        with pool.take(60) as executor:
            assert executor.run("add(rows)").output == "3\n"
            output = executor.run(CHANGE.format(number)).output
            executor.export(f"{number}.py")
            return output, executor.get("random.random()")

    with cellkeep.Pool(template=template) as pool, ThreadPoolExecutor(4) as threads:
        outputs, randoms = zip(*threads.map(episode, range(6)), strict=True)
    assert list(outputs) == [f"[1, 2, {number}] a{number}\n" for number in range(6)]
    assert len({*randoms, first_random(0)}) == 7
    assert "rows = [1, 2]" in Path("3.py").read_text()
    assert "append(3)" in Path("3.py").read_text()
    assert template.run(CHANGE.format(9)).output == "[1, 2, 9] a9\n"


async def test_tasks_fork_and_take_at_once():
    async def episode(making):
        async with await making as executor:
            return await executor.get("rows, random.random()")

    async with cellkeep.AsyncExecutor(temporary_work_dir=True) as template:
        await template.run(PREPARE)
        forks = await asyncio.gather(*(episode(template.fork(seed=seed)) for seed in range(3)))
        async with cellkeep.AsyncPool(1, template=template) as pool:
            taken = await asyncio.gather(*(episode(pool.take(seed=seed)) for seed in range(3)))
    assert forks == taken == [([1, 2], first_random(seed)) for seed in range(3)]


def test_a_template_does_nothing_else_until_its_pool_closes(template):
    work_dir = template.work_dir
    pool = cellkeep.Pool(1, template=template)
    for use in (
        lambda: template.run("rows.clear()"),
        template.fork,
        lambda: template.set_tools({}),
        lambda: cellkeep.Pool(template=template),
    ):
        with pytest.raises(cellkeep.BusyError, match="pool's template"):
            use()
    template.cancel()
    assert template.work_dir == work_dir
    pool.take(60).stop()
    del pool, use
    gc.collect()
    assert template.get("rows") == [1, 2]


def test_stopping_a_template_closes_its_pool_and_spares_what_was_taken(template):
    pool = cellkeep.Pool(1, template=template)
    with pool.take(60) as executor:
        template.stop()
        assert executor.run(CHANGE.format(3)).output == "[1, 2, 3] a3\n"
    with pytest.raises(cellkeep.NotStartedError, match="closed"):
        pool.take()


def test_a_template_that_has_lost_its_state_gives_no_empty_forks():
    with cellkeep.Executor(temporary_work_dir=True) as template:
        template.run(PREPARE)
        front = psutil.Process(template.get("__import__('os').getppid()"))
        children = front.children(recursive=True)
        front.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):  # It may have ended with the front.
                child.kill()
        wait_until(lambda: not front.is_running(), "the kernel lives on")
        with cellkeep.Pool(1, template=template) as pool:
            for _ in range(2):
                with pytest.raises(cellkeep.UnavailableError, match="template has lost its state"):
                    pool.take(60)


def test_what_cannot_be_a_template_is_refused(template):
    with pytest.raises(cellkeep.NotStartedError, match="template"):
        cellkeep.Pool(template=cellkeep.Executor())
    with pytest.raises(cellkeep.InvalidError, match="give timeout to the template"):
        cellkeep.Pool(template=template, timeout=1)
    with pytest.raises(TypeError, match="started executor"):
        cellkeep.Pool(template="name")
    with (
        cellkeep.Executor(executor="command") as commands,
        pytest.raises(cellkeep.UnsupportedError, match="bundled"),
    ):
        cellkeep.Pool(template=commands)
