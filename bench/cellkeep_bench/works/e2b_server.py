"""E2B's own SDK on `cellkeep serve`: a first block beside the same by MCP, and a crowd."""

import itertools
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import psutil
from e2b_code_interpreter import Sandbox  # type: ignore[import-untyped]

from ..clients import expect
from ..figures import Figure, Row, amount, interleave
from ..served import Caller, Server, printed
from ..stage import BUNDLED, Skipped, Stage
from .crowds import ROOM_FOR_A_SESSION

SDK, MCP = "E2B's SDK", "MCP over plain HTTP"
# For a pool to be full again.
REST_SECONDS = 1
PATIENCE = 600


def start(stage: Stage, *flags: str) -> tuple[Server, dict[str, Any]]:
    """Also gives what points the SDK at that server, and at no other host."""
    server = Server(stage, 1, [*stage.flags(BUNDLED), "--sandbox", *flags])
    url = f"http://127.0.0.1:{server.port}"
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"
    return server, {"api_url": url, "sandbox_url": url, "api_key": server.tokens[0], "debug": False}


def first_block(stage: Stage) -> Iterator[Row]:
    server, address = start(stage, "--pool=2")
    caller, numbers = stage.enter_context(closing(Caller(server, 0))), itertools.count()

    def measure(name: str) -> float:
        time.sleep(REST_SECONDS)
        session, begun = f"s{next(numbers)}", time.perf_counter()
        if name == MCP:
            text = printed(caller.call("execute", code="print(6 * 7)", session=session))
            seconds = time.perf_counter() - begun
            caller.call("close_session", session=session)
        else:
            with Sandbox.create(**address) as sandbox:
                text = "".join(sandbox.run_code("print(6 * 7)").logs.stdout).strip()
                seconds = time.perf_counter() - begun
        expect(name, "the output", text, "42")
        return seconds

    interleave([SDK, MCP], 2, measure)  # The first sandbox starts its pool.
    ours, by_mcp = interleave([SDK, MCP], stage.size(21, 5), measure)
    yield Row("A sandbox from a pool, and its first block", ours, [by_mcp], ratio=0.5)


def crowd(stage: Stage) -> Iterator[Row]:
    count = stage.size(200, 20)
    if psutil.virtual_memory().available < count * ROOM_FOR_A_SESSION:
        raise Skipped(f"less than {amount(count * ROOM_FOR_A_SESSION, 'bytes')} of memory is free")
    limits = [f"--max-{name}={2 * count}" for name in ("sessions", "calls", "connections")]
    _, address = start(stage, "--pool=8", *limits)
    all_there = threading.Barrier(count, timeout=PATIENCE)
    failures: list[int] = []

    def visit(number: int) -> None:
        name, options = f"client {number}", {**address, "request_timeout": PATIENCE}
        all_there.wait()
        with Sandbox.create(timeout=3600, envs={"N": str(number)}, **options) as sandbox:
            all_there.wait()
            sandbox.files.write("mark", name)
            sandbox.run_code("import os; mark = open('mark').read()")
            lines = sandbox.run_code("for i in range(500): print(mark, os.getenv('N'), i)").logs
            wanted = "".join(f"{name} {number} {i}\n" for i in range(500))
            expect(name, "the output", "".join(lines.stdout), wanted)
            command = sandbox.commands.run("cat *", timeout=PATIENCE)
            expect(name, "a command's output", command.stdout, name)

    def visit_or_call_off(number: int) -> None:
        try:
            visit(number)
        except threading.BrokenBarrierError:
            failures.append(number)  # Another client's failure says why.
        except BaseException:
            all_there.abort()
            raise

    begun = time.perf_counter()
    with ThreadPoolExecutor(count) as clients:
        list(clients.map(visit_or_call_off, range(count)))
    seconds = time.perf_counter() - begun
    expect(SDK, "the clients that gave up", failures, [])
    expect(SDK, "the sandboxes that are left", Sandbox.list(**address).next_items(), [])
    yield Row(
        f"{count} clients at once, each right in its sandbox, file, two blocks and command",
        Figure(SDK, [seconds]),
    )


def crowd_on_few(stage: Stage) -> Iterator[Row]:
    count = stage.size(200, 20)
    _, address = start(stage, f"--max-calls={2 * count}", f"--max-connections={2 * count}")
    options = {**address, "request_timeout": PATIENCE}
    few = [stage.enter_context(Sandbox.create(timeout=3600, **options)) for _ in range(4)]
    for sandbox in few:
        sandbox.run_code("import os; seen = []")
    all_there = threading.Barrier(count, timeout=PATIENCE)

    def visit(number: int) -> None:
        all_there.wait()
        name, sandbox = f"client {number}", Sandbox.connect(few[number % 4].sandbox_id, **options)
        sandbox.files.write(str(number), name)
        code = "seen.append(int(n := os.getenv('N'))); print(open(n).read() * 500)"
        lines = sandbox.run_code(code, envs={"N": str(number)}).logs.stdout
        expect(name, "the output", "".join(lines), name * 500 + "\n")
        command = sandbox.commands.run(f"cat {number}", timeout=PATIENCE)
        expect(name, "a command's output", command.stdout, name)

    begun = time.perf_counter()
    with ThreadPoolExecutor(count) as clients:
        list(clients.map(visit, range(count)))
    seconds = time.perf_counter() - begun
    seen = [number for sandbox in few for number in sandbox.run_code("seen").results[0].json]
    expect(SDK, "the blocks that ran", sorted(seen), list(range(count)))
    yield Row(f"{count} clients at once on four sandboxes, all right", Figure(SDK, [seconds]))
