"""What past steps cost: going back to one, and keeping them over a long session."""

import platform
import random
import time
from collections.abc import Iterator
from statistics import median

import psutil

from ..clients import Client, expect
from ..figures import Figure, Row
from ..peer import SYS_CLONE
from ..processes import private_memory
from ..stage import BUNDLED, Stage, started

STEPS = 60
FORKS = 9
PAUSE = 0.05
# The system call alone, without at-fork handlers or the copy's end.
TIME_FORKS = """
def time_fork():
    import ctypes, os, time
    libc = ctypes.PyDLL(None)
    begun = time.perf_counter()
    copy = libc.syscall({clone}, 17, 0, 0, 0, 0)
    if copy == 0:
        libc._exit(0)
    seconds = time.perf_counter() - begun
    os.waitpid(copy, 0)
    return seconds
print(*(time_fork() for _ in range({count})))
"""


def with_pandas(stage: Stage) -> Client:
    [client] = started([stage.cellkeep(BUNDLED)])
    client.run("import pandas, matplotlib.pyplot; frame = pandas.DataFrame({'n': range(1000)})")
    return client


def rollback(stage: Stage) -> Iterator[Row]:
    client, chooser = with_pandas(stage), random.Random(1)
    steps = {number: client.run(f"n = {number}")["index"] for number in range(STEPS)}
    ours, fork = Figure(BUNDLED, []), Figure("a bare fork of that process", [])
    first = Figure(BUNDLED, [client.ask("rollback", step=steps[0], pause=PAUSE)["took"]])
    time.sleep(STEPS * PAUSE)
    for _ in range(stage.size(21, 5)):
        held = client.ask("history")["held"]
        number = chooser.choice([number for number, step in steps.items() if step in held])
        ours.samples.append(client.ask("rollback", step=steps[number], pause=PAUSE)["took"])
        code = TIME_FORKS.format(clone=SYS_CLONE[platform.machine()], count=FORKS)
        restored, *times = client.run(f"print(n){code}")["output"].split()
        expect(client, "the variable after a rollback", restored, str(number))
        fork.samples.append(median(map(float, times)))
    yield Row("A rollback to any held step, with pandas and pyplot", ours, [fork], ratio=1 / 3)
    yield Row("The first, in a session that has not listed its steps", first, [fork])


def long_session(stage: Stage) -> Iterator[Row]:
    client, total = with_pandas(stage), stage.size(10_000, 2000)
    figures = []
    for name, count in ((f"after {total // 5:,}", total // 5), (BUNDLED, total - total // 5)):
        client.time_trivial(count)
        expect(client, "whether steps are held", len(client.ask("history")["held"]) > 20, True)
        processes = [psutil.Process(client.pid), *client.descendants()]
        figures.append(Figure(name, [private_memory(processes)], "bytes"))
    yield Row(f"All memory after {total:,} steps with pandas", figures[1], figures[:1], 1 / 1.1)
