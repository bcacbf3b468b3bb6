"""Saving and resuming arrays and frames, beside a plain copy of as many bytes, and dill."""

import json
import mmap
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil

from ..clients import expect
from ..figures import Figure, Row, in_rotation
from ..processes import is_alive, private_memory
from ..stage import BUILD, BUNDLED, Stage
from .lifecycle import PRELOAD, USE_PRELOAD

IMPORTS = "import numpy as np, pandas as pd"
# 32 bytes a row. Half of it would compress, and half not.
DATA = """
rng = np.random.default_rng(0)
noise, counts = rng.random({rows}), np.arange({rows})
frame = pd.DataFrame({{"x": rng.random({rows}), "k": rng.integers(0, 99, {rows})}})
"""
TOTAL = "print(noise.sum() + counts.sum() + frame.sum().sum())"
TIMED = "import dill, time; began = time.perf_counter(); {}; print(time.perf_counter() - began)"
WARM_BYTES = 3 << 30
OURS, COPY, DILL = "cellkeep", "a flushed copy", "dill"


def command(*words: str) -> str:
    return subprocess.check_output([BUILD / "cellkeep", *words], text=True)


def warm_free_memory() -> None:
    """A virtual machine hands free memory to its host, and takes seconds to touch it again."""
    with mmap.mmap(-1, WARM_BYTES, mmap.MAP_PRIVATE) as room:
        room.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(0, WARM_BYTES, mmap.PAGESIZE):
            room[offset] = 1


def seconds_of(work: Callable[[], object]) -> float:
    warm_free_memory()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def copy_and_flush(source: str, target: str) -> None:
    shutil.copyfile(source, target)
    with open(target, "rb") as file:
        os.fsync(file.fileno())


def time_dill(setup: str, call: str) -> float:
    code = f"{IMPORTS}\n{setup}\n{TIMED.format(call)}"
    warm_free_memory()
    return float(subprocess.check_output([sys.executable, "-c", code]))


def memory_of(known: set[int]) -> int:
    """Of the named sessions' processes, but for the servers that are `known`."""
    listed = [json.loads(line) for line in command("session", "list", "--json").splitlines()]
    servers = [psutil.Process(each["pid"]) for each in listed if each["pid"] not in known]
    family = [each for server in servers for each in (server, *server.children(recursive=True))]
    return private_memory(filter(is_alive, family))


def extra_memory(work: Callable[[], object], known: set[int]) -> float:
    """The peak during the work, in bytes above what the session holds after it."""
    with ThreadPoolExecutor(1) as pool:
        working, peak = pool.submit(work), 0
        while not working.done():
            peak = max(peak, memory_of(known))
        working.result()
    return max(0, peak - memory_of(known))


def resume_beside_imports(stage: Stage) -> Iterator[Row]:
    file = str(stage.folder() / "imports")
    run = ["run", *stage.flags(BUNDLED), "--temporary-work-dir", "--preload", PRELOAD]
    command("session", "start", "imports", *run[1:])
    command("session", "save", "imports", file)
    command("session", "stop", "imports")
    ways = {OURS: ["--resume", file], "a start that imports them": []}
    figures = {name: Figure(name, []) for name in ways}
    for name in in_rotation(list(ways), stage.size(5, 1)):
        began = time.perf_counter()
        output = command(*run, *ways[name], "-c", USE_PRELOAD[0])
        figures[name].samples.append(time.perf_counter() - began)
        expect(name, "the output", output.splitlines()[0], USE_PRELOAD[1])
    ours, other = figures.values()
    yield Row("A resume with pandas and pyplot, one block, and a stop", ours, [other], 4)


def await_autosave(name: str) -> None:
    """And the rest that follows it."""
    began = time.monotonic()
    while True:
        listed = (json.loads(line) for line in command("session", "list", "--json").splitlines())
        status = next(each for each in listed if each["name"] == name)
        expect(OURS, "the autosave's failure", status["autosave_failure"], None)
        if status["saved_blocks"] == status["blocks"]:
            break
        time.sleep(0.1)
    time.sleep(2 * (time.monotonic() - began))


def autosaves(stage: Stage, size: int) -> Iterator[Row]:
    folder, flags = stage.folder(), [*stage.flags(BUNDLED), "--temporary-work-dir"]
    ways = {"autosaved": ["--state-dir", str(folder)], "plain": []}
    for name, more in ways.items():
        command("session", "start", name, *flags, *more, "--preload", IMPORTS)
        command("run", "--session", name, "-c", DATA.format(rows=size // 32) + "count = 0")
    await_autosave("autosaved")
    file, written = folder / "local/.autosaved.cellkeep.autosave", Figure(OURS, [], "percent")
    for _ in range(stage.size(3, 1)):
        before = file.stat().st_size
        command("run", "--session", "autosaved", "-c", "count += 1")
        await_autosave("autosaved")
        written.samples.append(100 * (file.stat().st_size - before) / size)
    yield Row(f"An autosave of {size // 10**6:,} MB after a small block: written", written, under=5)

    # The longer pause lets an update begin, which the block then has to end.
    for pause in (0, 0.3):
        figures = {name: Figure(name, []) for name in ways}
        for name in ways:
            for _ in range(stage.size(15, 2)):
                time.sleep(pause)
                began = time.perf_counter()
                command("run", "--session", name, "-c", "count += 1")
                figures[name].samples.append(time.perf_counter() - began)
            await_autosave("autosaved")
        ours, other = figures.values()
        yield Row(f"A block of that session, after a pause of {pause} s", ours, [other], 1 / 1.1)
    for name in ways:
        command("session", "stop", name, "--discard")


def saving(stage: Stage) -> Iterator[Row]:
    size, rounds = stage.size(10**9, 64 * 10**6), stage.size(3, 1)
    folder, data = stage.folder(), DATA.format(rows=size // 32)
    ours, dills, plain = (str(folder / name) for name in ("ours", "dill", "plain"))
    flags = [*stage.flags(BUNDLED), "--temporary-work-dir", "--preload", IMPORTS]
    source = json.loads(command("session", "start", "source", *flags, "--json"))["pid"]
    stage.callback(command, "session", "stop", "source")
    total = command("run", "--session", "source", "-c", data + TOTAL)
    with open(plain, "wb") as file:
        file.write(os.urandom(10**6) * (size // 10**6))

    save = partial(command, "session", "save", "source", ours)
    start = partial(command, "session", "start", "resumed", *flags)
    stop = partial(command, "session", "stop", "resumed")
    saves = {name: Figure(name, []) for name in (OURS, COPY, DILL)}
    resumes = {OURS: Figure(OURS, []), COPY: saves[COPY], DILL: Figure(DILL, [])}
    for name in in_rotation(list(saves), rounds):
        if name == COPY:
            saves[name].samples.append(seconds_of(partial(copy_and_flush, plain, plain + "2")))
            os.unlink(plain + "2")
        elif name == DILL:
            saves[name].samples.append(time_dill(data, f"dill.dump_module({dills!r})"))
            resumes[name].samples.append(time_dill("", f"dill.load_module({dills!r})"))
            os.unlink(dills)
        else:
            saves[name].samples.append(seconds_of(save))
            resumes[name].samples.append(seconds_of(partial(start, "--resume", ours)))
            found = command("run", "--session", "resumed", "-c", TOTAL)
            expect(OURS, "the total", found.splitlines()[0], total.strip())
            stop()
            os.unlink(ours)

    extra = {
        "Saving": extra_memory(save, set()),
        "Resuming": extra_memory(partial(start, "--resume", ours), {source}),
    }
    stop()
    yield from resume_beside_imports(stage)
    yield from autosaves(stage, size)
    for verb, figures in (("Saving", saves), ("Resuming", resumes)):
        work = f"{verb} {size // 10**6:,} MB of arrays and frames"
        yield Row(work, figures[OURS], [figures[COPY]], 1 / 2.5)
        yield Row(work, figures[OURS], [figures[DILL]], 1)
        yield Row(f"{work}: more memory", Figure(OURS, [extra[verb]], "bytes"), under=64e6)
