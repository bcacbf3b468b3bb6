"""The cellkeep command: an analysis, notebooks and named sessions."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from ..clients import Client, expect
from ..figures import Figure, Row, difference, interleave, rows
from ..stage import BUNDLED, COMMAND, JUPYTER_EXECUTE, ROOT, STOCK, Stage, started

# Longer than a checkpoint takes, as a caller's thinking is.
PAUSE_SECONDS = 0.02


def analysis(stage: Stage) -> Iterator[Row]:
    for kernel in (STOCK, BUNDLED):
        arguments = ["--json", "--keep-going", str(ROOT / "examples/analysis.md")]
        _, peak, text = stage.time_command([COMMAND, "run", *stage.flags(kernel), *arguments], 1)
        results = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
        failures = sum(result["status"] != "ok" for result in results)
        plots = sum(name.endswith(".png") for result in results for name in result["files"])
        expect(kernel, "the count of failures and of plots", (failures, plots), (1, 1))
        figure = Figure(kernel, [peak], "bytes")
        yield Row("Peak memory of `cellkeep run` in the example analysis", figure, under=10e6)


def write_notebook(path: Path, count: int) -> None:
    empty: dict[str, object] = {"metadata": {}, "outputs": [], "execution_count": None}
    sources = ["n = 0\nprint(n)", *["n += 1\nprint(n)"] * (count - 1)]
    cells = [
        {"cell_type": "code", "id": f"c{number}", "source": source, **empty}
        for number, source in enumerate(sources)
    ]
    path.write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": cells})
    )


def run_notebook(stage: Stage, runner: str, count: int) -> tuple[float, int]:
    folder = stage.folder()
    source, result = folder / "in.ipynb", folder / "out.ipynb"
    write_notebook(source, count)
    if runner == JUPYTER_EXECUTE:
        command = ["jupyter-execute", "--kernel_name=python3", f"--output={result}", str(source)]
    else:
        command = [COMMAND, "run", *stage.flags(runner), str(source), "-o", str(result)]
    seconds, peak, _ = stage.time_command(command)
    printed = [
        "".join(text for output in cell["outputs"] for text in output["text"])
        for cell in json.loads(result.read_text())["cells"]
    ]
    expect(runner, "what the cells printed", printed, [f"{n}\n" for n in range(count)])
    return seconds, peak


def notebook(stage: Stage) -> Iterator[Row]:
    count, runners = stage.size(1000, 100), [JUPYTER_EXECUTE, STOCK, BUNDLED]
    peaks = {runner: Figure(runner, [], "bytes") for runner in runners}

    def measure(runner: str) -> float:
        seconds, peak = run_notebook(stage, runner, count)
        peaks[runner].samples.append(peak)
        return seconds

    peer, *ours = interleave(runners, stage.size(2, 1), measure)
    yield from rows(f"A notebook of {count:,} cells", ours, [peer], [1, 1])
    peer, *memory = peaks.values()
    yield from rows("Client's peak memory for that notebook", memory, [peer], [5, 5])
    for short in ours:
        long = Figure(short.name, [run_notebook(stage, short.name, 10 * count)[0]])
        tenfold = Figure(f"10 runs of {count:,}", [10 * seconds for seconds in short.samples])
        yield Row(f"A notebook of {10 * count:,} cells", long, [tenfold], ratio=1)


def call(*arguments: str) -> str:
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=120)
    expect(arguments, f"the exit code after {done.stderr!r}", done.returncode, 0)
    return done.stdout


def time_calls(session: str, repeat: int) -> float:
    call("run", "--session", session, "-c", "x = 0")
    times = []
    for _ in range(repeat):
        time.sleep(PAUSE_SECONDS)
        begun = time.perf_counter()
        call("run", "--session", session, "-c", "x += 1")
        times.append(time.perf_counter() - begun)
    expect(session, "the count", call("run", "--session", session, "-c", "print(x)"), f"{repeat}\n")
    return median(times)


def named(stage: Stage) -> Iterator[Row]:
    def measure(way: Client | str) -> float:
        return time_calls(way, 5) if isinstance(way, str) else way.time_trivial(5, PAUSE_SECONDS)

    for session, kernel in (("stock", STOCK), ("bundled", BUNDLED)):
        place = [f"--work-dir={stage.folder()}", "--idle-timeout=60"]
        call("session", "start", session, *place, *stage.flags(kernel))
        stage.callback(call, "session", "stop", session)
        ways: list[Client | str] = [session, *started([stage.cellkeep(kernel)])]
        whole, block = interleave(ways, stage.size(7, 2), measure)
        added = difference(whole, block, kernel)
        yield Row("Added to a block by `cellkeep run --session`", added, under=0.015)
