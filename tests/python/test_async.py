import asyncio
import threading
from contextlib import aclosing
from pathlib import Path

import cellkeep
import pytest
from cellkeep import AsyncExecutor, Block

FOREVER = "import time\nprint('begun', flush=True)\nopen('begun', 'w').close()\ntime.sleep(600)"


async def test_executors_run_side_by_side_without_threads():
    threads = threading.active_count()
    meet = "touch {}; until [ -e a -a -e b -a -e c ]; do sleep 0.01; done; echo {}"

    async def run(name):
        async with AsyncExecutor(executor="command") as executor:
            result = await executor.run(meet.format(name, name), "sh")
            assert threading.active_count() == threads
            return result.output

    assert await asyncio.gather(*map(run, "abc")) == ["a\n", "b\n", "c\n"]


async def test_calls_take_turns_in_order():
    async with AsyncExecutor(preload="log = ''") as executor:

        async def add_twice(letter):
            await executor.run_all([f"log += {letter!r}"] * 2)

        await asyncio.gather(*map(add_twice, "abc"))
        assert (await executor.run("print(log)")).output == "abcabc\n"


async def test_cancelling_a_task_stops_its_block_and_no_other(appears):
    async with AsyncExecutor() as executor:
        running = asyncio.create_task(executor.run(f"x = 5\n{FOREVER}"))
        withdrawn = asyncio.create_task(executor.run("x = 6"))
        last = asyncio.create_task(executor.run("x"))
        await appears("begun")
        withdrawn.cancel()
        await asyncio.wait([withdrawn])
        assert not running.done()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert (executor.last_result.status, executor.last_result.state) == ("cancelled", "kept")
        assert executor.last_result.output.startswith("begun\n")
        assert (await last).output == "5\n"


async def test_a_second_cancel_does_not_leave_the_block_running(appears):
    deaf = f"x = 6; import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n{FOREVER}"
    async with AsyncExecutor(grace=0.5, preload="x = 5") as executor:
        running = asyncio.create_task(executor.run(deaf))
        await appears("begun")
        while running.cancel():
            await asyncio.sleep(0)
        assert (await executor.run("x")).output == "5\n"


async def test_stop_cuts_a_block_short_and_refuses_those_that_wait(appears):
    async with AsyncExecutor() as executor:
        running = asyncio.create_task(executor.run(FOREVER))
        waiting = asyncio.create_task(executor.run("1"))
        await appears("begun")
    assert (await running).status == "cancelled"
    with pytest.raises(cellkeep.NotStartedError):
        await waiting


async def test_a_cancelled_start_can_be_tried_again(appears):
    executor = AsyncExecutor(executor="command", init="[ -e begun ] || { touch begun; sleep 600; }")
    starting = asyncio.create_task(executor.start())
    await appears("begun")
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    async with executor:
        assert (await executor.run("print(1)")).output == "1\n"


async def test_streams():
    async with AsyncExecutor() as executor:
        events = [event async for event in executor.stream("print('a'); 1 + 1")]
        assert (events[-2].type, events[-2].data["data"]) == ("display", {"text/plain": "2"})
        assert events[-1].result.output == "a\n2\n"

        async with aclosing(executor.stream(FOREVER)) as stream:
            await anext(stream)
        assert executor.last_result.status == "cancelled"

        async for _ in executor.stream(FOREVER):
            break
        assert (await executor.run("3")).output == "3\n"


async def test_the_deadline_holds_while_a_reader_is_away():
    async with AsyncExecutor() as executor:
        stream = executor.stream(FOREVER, timeout=1)
        await anext(stream)
        assert (await executor.run("3")).output == "3\n"
        assert [event async for event in stream][-1].result.status == "timeout"


async def test_a_flood_waits_for_its_reader_and_loses_nothing():
    async with AsyncExecutor(executor="command") as executor:
        stream = executor.stream("yes | head -c 100000000; touch ended", "sh")
        size = len((await anext(stream)).text)
        while executor._driver.loop and not Path("ended").exists():
            await asyncio.sleep(0.01)
        assert not Path("ended").exists()
        assert size + sum([len(event.text) async for event in stream]) == 100_000_000


async def test_checkpoints_fork_and_restart():
    async with AsyncExecutor() as executor:
        results = await executor.run_all(["x = 1", Block("false", "sh"), "x = 2"])
        assert [result.ok for result in results] == [True, False]
        await executor.checkpoint("one")
        await executor.run("x = 3")
        async with await executor.fork() as copy:
            assert await executor.rollback("one") == []
            assert (await copy.run("x")).output == "3\n"
        assert (await executor.variables())["variables"][0]["value"] == "1"
        await executor.drop_checkpoint("one")
        assert await executor.checkpoints() == []
        await executor.restart()
        assert (await executor.run("x")).error.name == "NameError"


def test_an_executor_moves_from_one_loop_to_the_next():
    executor = AsyncExecutor(executor="command")
    asyncio.run(executor.start())
    assert asyncio.run(executor.run("print(1)")).output == "1\n"
    asyncio.run(executor.stop())
