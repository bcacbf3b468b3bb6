"""The peers' client. It takes the same orders as the C driver, in a process of its own.

Each peer imports only what it needs, so that the memory is its own.
"""

import asyncio
import ctypes
import io
import json
import os
import platform
import signal
import sys
import time
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

HERE = Path(__file__).resolve().parent
TIMEOUT = 300
OUTPUT_TAIL = 4096
SYS_CLONE = {"x86_64": 56, "aarch64": 220}


class Peer(Protocol):
    async def start(self) -> None: ...
    async def restart(self) -> None: ...
    async def stop(self) -> None: ...
    async def run(self, code: str) -> tuple[bool, str]: ...


class AutoGen:
    def __init__(self, executor: Any) -> None:
        from autogen_core import CancellationToken
        from autogen_core.code_executor import CodeBlock

        self.executor, self.block, self.token = executor, CodeBlock, CancellationToken
        self.start, self.restart, self.stop = executor.start, executor.restart, executor.stop

    async def run(self, code: str) -> tuple[bool, str]:
        result = await self.executor.execute_code_blocks([self.block(code, "python")], self.token())
        return result.exit_code == 0, result.output


class JupyterClient:
    """The asynchronous client, which the blocking one only wraps."""

    def __init__(self) -> None:
        from jupyter_client.manager import start_new_async_kernel

        self.start_kernel = start_new_async_kernel

    async def start(self) -> None:
        self.manager, self.client = await self.start_kernel(kernel_name="python3")

    async def restart(self) -> None:
        await self.manager.restart_kernel()
        await self.client.wait_for_ready()

    async def stop(self) -> None:
        self.client.stop_channels()
        await self.manager.shutdown_kernel()

    async def run(self, code: str) -> tuple[bool, str]:
        texts = []

        def collect(message: dict[str, Any]) -> None:
            if message["msg_type"] == "stream":
                texts.append(message["content"]["text"])

        reply = await self.client.execute_interactive(
            code, output_hook=collect, allow_stdin=False, timeout=TIMEOUT
        )
        return reply["content"]["status"] == "ok", "".join(texts)


class ForkLoop:
    """The least that a checkpoint by fork can cost: IPython and one system call, with no messages.

    The copy before is killed. The loop either waits for its end, or leaves that to another core.
    """

    def __init__(self, waits: bool) -> None:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        config = Config({"HistoryManager": {"enabled": False}})
        self.shell: Any = InteractiveShell.instance(config=config)
        self.libc = ctypes.PyDLL(None)
        self.copy = 0
        self.waits = waits
        signal.signal(signal.SIGCHLD, signal.SIG_DFL if waits else signal.SIG_IGN)

    async def start(self) -> None:
        pass

    restart = start

    async def stop(self) -> None:
        if self.copy:
            os.kill(self.copy, signal.SIGKILL)
        if self.copy and self.waits:
            os.waitpid(self.copy, 0)

    async def run(self, code: str) -> tuple[bool, str]:
        with redirect_stdout(io.StringIO()) as printed:
            ok = self.shell.run_cell(code).success
        await self.stop()
        self.copy = self.libc.syscall(SYS_CLONE[platform.machine()], signal.SIGCHLD, 0, 0, 0, 0)
        while self.copy == 0:
            self.libc.pause()
        if self.copy < 0:
            raise OSError("cannot fork")
        return ok, printed.getvalue()


class LlmSandbox:
    """Its interactive session on Kubernetes, which keeps variables as a kernel does."""

    def __init__(self, image: str) -> None:
        # In place of its own set-up, which needs a package index.
        venv = "/sandbox/.sandbox-venv"
        prepare = f"python3 -m venv --without-pip --system-site-packages {venv}"
        prepare += f" && ln -s /bin/true {venv}/bin/pip"
        container = {
            "name": "sandbox",
            "image": image,
            "imagePullPolicy": "Never",
            "command": ["sleep", "infinity"],
            "lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", prepare]}}},
        }
        pod = {
            "metadata": {"namespace": "default"},
            "spec": {"containers": [container], "terminationGracePeriodSeconds": 0},
        }
        self.session = import_module("llm_sandbox").InteractiveSandboxSession(
            backend="kubernetes", pod_manifest=pod, skip_environment_setup=True, timeout=TIMEOUT
        )

    async def start(self) -> None:
        self.session.open()

    async def restart(self) -> None:
        await self.stop()
        await self.start()

    async def stop(self) -> None:
        self.session.close()

    async def run(self, code: str) -> tuple[bool, str]:
        result = self.session.run(code)
        return result.exit_code == 0, result.stdout


class Ipybox:
    """Its code has the tool `add_one`, which needs no approval."""

    def __init__(self) -> None:
        self.ipybox = import_module("ipybox")
        self.executor = self.ipybox.CodeExecutor(approve_tool_calls=False, kernel_init_timeout=60)
        self.restart, self.stop = self.executor.reset, self.executor.stop

    async def start(self) -> None:
        server = {"command": sys.executable, "args": ["-P", str(HERE / "counting_server.py")]}
        await self.ipybox.generate_mcp_sources("counting", server, Path("mcptools"))
        await self.executor.start()
        await self.run(
            "from mcptools.counting.add_one import Params, run\n"
            "add_one = lambda number: run(Params(number=number)).result"
        )

    async def run(self, code: str) -> tuple[bool, str]:
        # It stops reading at the kernel's reply, which may overtake the output.
        code += "\n__import__('sys').stdout.flush(); __import__('time').sleep(0.3)"
        return True, (await self.executor.execute(code, TIMEOUT)).text or ""


class Binding:
    """cellkeep's Python package, from its sources. Its code has the tool `add_one`."""

    def __init__(self, library: str, options: str) -> None:
        sys.path[:0] = str(HERE.parents[1] / "python"), str(HERE.parents[1] / "kernel/injected")
        vars(import_module("_cellkeep"))["LIBRARY"] = library
        from cellkeep import AsyncExecutor

        tools = {"add_one": lambda number: number + 1}
        executor = self.executor = AsyncExecutor(tools=tools, **json.loads(options))
        self.start, self.restart, self.stop = executor.start, executor.restart, executor.stop

    async def run(self, code: str) -> tuple[bool, str]:
        result = await self.executor.run(code, timeout=TIMEOUT)
        return result.ok, result.output


def make_peer(kind: str, *arguments: str) -> Peer:
    if kind == "binding":
        return Binding(*arguments)
    if kind == "ipybox":
        return Ipybox()
    if kind == "jupyter_client":
        return JupyterClient()
    if kind in ("fork-loop", "unwaited-fork-loop"):
        return ForkLoop(waits=kind == "fork-loop")
    if kind == "llm-sandbox":
        return LlmSandbox(*arguments)
    if kind == "jupyter":
        from autogen_ext.code_executors.jupyter import JupyterCodeExecutor

        return AutoGen(JupyterCodeExecutor(timeout=TIMEOUT, output_dir="."))
    if kind == "local":
        from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor

        return AutoGen(LocalCommandLineCodeExecutor(timeout=TIMEOUT, work_dir=os.getcwd()))
    from autogen_ext.code_executors.docker import DockerCommandLineCodeExecutor

    [image] = arguments
    return AutoGen(DockerCommandLineCodeExecutor(image, timeout=TIMEOUT, work_dir=os.getcwd()))


async def run(peer: Peer, code: str, repeat: int, pause: float) -> dict[str, Any]:
    times: list[float] = []
    ok, output = True, ""
    while ok and len(times) < repeat:
        if pause:
            await asyncio.sleep(pause)
        begun = time.perf_counter()
        ok, output = await peer.run(code)
        times.append(time.perf_counter() - begun)
    return {
        "times": times,
        "status": "ok" if ok else "error",
        "output": output[-OUTPUT_TAIL:],
        "printed": len(output) - output.count("\n"),
    }


async def serve(peer: Peer) -> None:
    # Kernels inherit descriptor 1, and must not write among the answers.
    with open(os.dup(1), "w", buffering=1) as answers:
        os.dup2(2, 1)
        print("{}", file=answers)
        started = False
        for line in sys.stdin:
            order = json.loads(line)
            name, answer, begun = order.pop("order"), {}, time.perf_counter()
            if name == "run":
                answer = await run(peer, **order)
            else:
                await getattr(peer, name)()
                started = name != "stop"
            print(json.dumps({**answer, "seconds": time.perf_counter() - begun}), file=answers)
        if started:
            await peer.stop()


if __name__ == "__main__":
    asyncio.run(serve(make_peer(*sys.argv[1:])))
