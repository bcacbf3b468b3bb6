"""A contender that runs episodes: a few blocks, each time in a new copy of one prepared session.

It takes orders as peer.py does, and imports only what it needs.
"""

import asyncio
import ctypes
import io
import json
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PRELOAD = """import pandas as pd, matplotlib.pyplot as plt
pd.DataFrame({'shop': list('abcd') * 250, 'sold': range(1000)}).to_csv('sales.csv', index=False)"""
BLOCKS = (
    "sales = pd.read_csv('sales.csv'); print(len(sales))",
    "sales['income'] = sales.sold * 2; print(sales.income.sum())",
    "print(sales.groupby('shop').income.mean().idxmax())",
)
PRINTED = ["1000", "999000", "d"]
NAMESPACES = 0x78020000  # Of users, mounts, pids, IPC and the network.
IN_CONTAINER = """import sys
from IPython.core.interactiveshell import InteractiveShell
for code in sys.argv[1:]:
    InteractiveShell.instance().run_cell(code)"""


def check(printed: str) -> None:
    if printed.split() != PRINTED:
        raise RuntimeError(f"an episode printed {printed!r}")


def in_threads(episode: Callable[[], str], count: int, at_once: int) -> None:
    with ThreadPoolExecutor(at_once) as threads:
        for printed in threads.map(lambda _: episode(), range(count)):
            check(printed)


def in_forks(work: Callable[[], None], count: int, at_once: int) -> None:
    for number in range(count + at_once):
        if number >= at_once and os.wait()[1]:
            raise RuntimeError("a fork failed")
        if number < count and not os.fork():
            try:
                work()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)


class BareFork(ExitStack):
    """The least that an episode can cost: no isolation, no checkpoints and no messages."""

    def __init__(self) -> None:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        super().__init__()
        config = Config({"HistoryManager": {"enabled": False}})
        self.shell: Any = InteractiveShell.instance(config=config)
        self.run(PRELOAD)

    def run(self, code: str) -> None:
        self.shell.run_cell(code).raise_error()

    def episode(self) -> None:
        with redirect_stdout(io.StringIO()) as printed:
            for code in BLOCKS:
                self.run(code)
        check(printed.getvalue())

    def episodes(self, count: int, at_once: int) -> None:
        in_forks(self.episode, count, at_once)


class BareNamespaces(ExitStack):
    """The least that isolation can cost: a fork into namespaces, which reads a file."""

    def __init__(self) -> None:
        super().__init__()
        self.libc = ctypes.CDLL(None, use_errno=True)
        self.work, self.layers = Path("work").absolute(), Path("layers").absolute()
        self.work.mkdir()
        self.layers.mkdir()
        os.chdir(self.work)
        self.variables: dict[str, Any] = {}
        exec(f"{PRELOAD}\npd.read_csv('sales.csv')", self.variables)

    def call(self, name: str, *arguments: object) -> None:
        if self.libc[name](*arguments):
            raise OSError(ctypes.get_errno(), f"{name} failed")

    def mount(self, kind: bytes, folder: Path, options: str = "") -> None:
        self.call("mount", kind, bytes(folder), kind, 0, options.encode())

    def enter(self) -> None:
        user, group = os.getuid(), os.getgid()
        self.call("unshare", NAMESPACES)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        in_forks(self.as_first_process, 1, 1)

    def as_first_process(self) -> None:
        self.mount(b"proc", Path("/proc"))
        self.mount(b"tmpfs", self.layers)
        upper, spare = self.layers / "upper", self.layers / "spare"
        upper.mkdir()
        spare.mkdir()
        options = f"lowerdir={self.work},upperdir={upper},workdir={spare},userxattr"
        self.mount(b"overlay", self.work, options)
        assert len(self.variables["pd"].read_csv(self.work / "sales.csv")) == int(PRINTED[0])

    def fork(self) -> float:
        begun = time.perf_counter()
        in_forks(self.enter, 1, 1)
        return time.perf_counter() - begun


class Containers(ExitStack):
    def __init__(self, image: str) -> None:
        super().__init__()
        self.command = ["docker", "run", "--rm", "--network=none", "--workdir=/tmp", image]
        self.command += ["python3", "-c", IN_CONTAINER, PRELOAD, *BLOCKS]

    def episodes(self, count: int, at_once: int) -> None:
        in_threads(lambda: subprocess.check_output(self.command, text=True), count, at_once)


class AutoGen(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.core = import_module("autogen_core")
        self.block = import_module("autogen_core.code_executor").CodeBlock
        self.executor = import_module("autogen_ext.code_executors.jupyter").JupyterCodeExecutor

    async def episode(self) -> str:
        # Its kernels share a folder, where one would read the file that another is writing.
        own_folder = "import os, tempfile; os.chdir(tempfile.mkdtemp(dir='.'))"
        blocks = [self.block(code, "python") for code in (f"{own_folder}\n{PRELOAD}", *BLOCKS)]
        async with self.executor(timeout=300, output_dir=".") as executor:
            result = await executor.execute_code_blocks(blocks, self.core.CancellationToken())
        return str(result.output)

    def episodes(self, count: int, at_once: int) -> None:
        in_threads(lambda: asyncio.run(self.episode()), count, at_once)


class Isolated(ExitStack):
    """cellkeep's Python package, from its sources: a sandbox, with every default."""

    def __init__(self, library: str) -> None:
        super().__init__()
        sys.path[:0] = str(ROOT / "python"), str(ROOT / "kernel/injected")
        vars(import_module("_cellkeep"))["LIBRARY"] = library
        self.cellkeep = import_module("cellkeep")
        self.options = {"sandbox": True, "python": sys.executable, "preload": PRELOAD}
        self.pool: Any = None
        self.template: Any = None
        self.kept: list[Any] = []

    def open_pool(self, size: int) -> Any:
        if not self.pool:
            self.pool = self.enter_context(self.cellkeep.Pool(size, **self.options))
        return self.pool

    def episode(self) -> str:
        with self.pool.take() as session:
            return "".join(session.run(code).output for code in BLOCKS)

    def fill(self, size: int) -> None:
        while self.open_pool(size).ready < size:
            time.sleep(0.002)

    def episodes(self, count: int, at_once: int) -> None:
        """The pool is full before and after, so that the time has the making of every session."""
        self.open_pool(at_once)
        in_threads(self.episode, count, at_once)
        self.fill(at_once)

    def fork(self) -> float:
        if not self.template:
            self.template = self.enter_context(self.cellkeep.Executor(**self.options))
        begun = time.perf_counter()
        with self.template.fork(isolated=True) as session:
            seconds = time.perf_counter() - begun
            check("".join(session.run(code).output for code in BLOCKS))
        return seconds

    def keep(self, count: int) -> None:
        pool = self.open_pool(1)
        self.kept += (self.enter_context(pool.take()) for _ in range(count))
        self.fill(1)

    def run_each(self, codes: list[str]) -> list[str]:
        return [each.run(code).output for each, code in zip(self.kept, codes, strict=False)]


CONTENDERS: dict[str, Callable[..., ExitStack]] = {
    "isolated": Isolated,
    "bare-fork": BareFork,
    "bare-namespaces": BareNamespaces,
    "containers": Containers,
    "autogen": AutoGen,
}


def serve(kind: str, *arguments: str) -> None:
    # Kernels inherit descriptor 1, and must not write among the answers.
    with open(os.dup(1), "w", buffering=1, closefd=False) as answers:
        os.dup2(2, 1)
        with CONTENDERS[kind](*arguments) as contender:
            print("{}", file=answers)
            for line in sys.stdin:
                order, begun = json.loads(line), time.perf_counter()
                value = getattr(contender, order.pop("order"))(**order)
                answer = {"value": value, "seconds": time.perf_counter() - begun}
                print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    serve(*sys.argv[1:])
