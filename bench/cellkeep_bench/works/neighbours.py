"""Through `cellkeep mcp`: a quiet session beside one that does its worst."""

import json
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..clients import ANSWER_SECONDS, EXIT_SECONDS, Wrong, expect
from ..figures import Figure, Row
from ..stage import BUNDLED, COMMAND, Stage
from .command_line import PAUSE_SECONDS

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
FLOOD = """
import time
until = time.monotonic() + {seconds}
while time.monotonic() < until:
    print('x' * 99)
"""
# Five images that are as large as an answer may show, which make 20 MB in base64.
IMAGES = r"""
import base64, os
for _ in range(5):
    image = base64.b64encode(b'\x89PNG\r\n\x1a\n' + os.urandom(3_000_000)).decode()
    display({'image/png': image}, raw=True)
"""
FILES = """
for number in range({count}):
    os.makedirs(str(number % 100), exist_ok=True)
    open(f'{{number % 100}}/{{number}}', 'w').close()
print(os.getcwd())
"""


class Server:
    """Calls from several threads. Each parses its own answer, so that a large one delays no other
    on this side."""

    def __init__(self, command: list[str], folder: Path) -> None:
        self.process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=1 << 20
        )
        self.lock = threading.Lock()
        self.answers: list[Future[bytes]] = []
        self.reader = threading.Thread(target=self.read_answers, daemon=True)
        self.reader.start()

    def read_answers(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            number = json.loads(line[: line.index(b",", line.index(b'"id"'))] + b"}")["id"]
            self.answers[number].set_result(line)
        for answer in self.answers:
            if not answer.done():
                answer.set_exception(Wrong("the server ended"))

    def close(self) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        self.reader.join(EXIT_SECONDS)
        self.process.kill()
        self.process.wait()

    def call(self, tool: str, **arguments: str) -> bytes:
        assert self.process.stdin
        answer: Future[bytes] = Future()
        params = {"name": tool, "arguments": arguments, "_meta": META}
        with self.lock:
            request = {"jsonrpc": "2.0", "id": len(self.answers), "method": "tools/call"}
            self.answers.append(answer)
            self.process.stdin.write(json.dumps({**request, "params": params}).encode() + b"\n")
            self.process.stdin.flush()
        return answer.result(ANSWER_SECONDS)

    def text(self, tool: str, **arguments: str) -> str:
        content = content_of(self.call(tool, **arguments))
        return str(content[0]["text"])


def content_of(line: bytes) -> list[dict[str, Any]]:
    result = json.loads(line)["result"]
    expect("cellkeep mcp", f"isError in {line[:500]!r}", result["isError"], False)
    return list(result["content"])


def misbehave(server: Server, seconds: int, files: int) -> tuple[bytes, Path]:
    """Returns the large answer, to be checked when nothing is being timed, and the work folder."""
    server.text("execute", session="noisy", code=FLOOD.format(seconds=seconds))
    large = server.call("execute", session="noisy", code=IMAGES)
    printed = server.text("execute", session="noisy", code=FILES.format(count=files))
    server.text("close_session", session="noisy")
    return large, Path(printed.splitlines()[0])


def time_beside(server: Server, seconds: int, files: int) -> list[float]:
    server.text("execute", session="quiet", code="x = 0")
    server.text("execute", session="noisy", code="pass")
    times = []
    with ThreadPoolExecutor(1) as threads:
        noise = threads.submit(misbehave, server, seconds, files)
        while not noise.done():
            begun = time.perf_counter()
            server.text("execute", session="quiet", code="x += 1")
            times.append(time.perf_counter() - begun)
            time.sleep(PAUSE_SECONDS)
    large, folder = noise.result()
    images = sum(len(item.get("data", "")) for item in content_of(large))
    expect(BUNDLED, "the images' size in MB", images // 10**6, 20)
    expect(BUNDLED, "whether the work folder is left", folder.exists(), False)
    count = server.text("execute", session="quiet", code="x")
    expect(BUNDLED, "the count", count, f"{len(times)}\n")
    return sorted(times)


def neighbours(stage: Stage) -> Iterator[Row]:
    command = [
        COMMAND,
        "mcp",
        "--unsafe-run-on-host",
        "--temporary-work-dir",
        *stage.flags(BUNDLED),
    ]
    server = Server(command, stage.folder())
    stage.callback(server.close)
    files = stage.size(100_000, 10_000)
    rounds = [time_beside(server, stage.size(3, 1), files) for _ in range(stage.size(3, 1))]
    work = f"A trivial MCP block beside a flood, a 20 MB result and a stop with {files:,} files"
    percentiles = [times[len(times) * 99 // 100] for times in rounds]
    yield Row(f"{work}: 99th percentile", Figure(BUNDLED, percentiles), under=0.05)
    yield Row(f"{work}: slowest", Figure(BUNDLED, [times[-1] for times in rounds]))
