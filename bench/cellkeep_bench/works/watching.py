"""What a page that is open costs the blocks, and how quickly it shows a long session."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

from playwright.sync_api import Page, sync_playwright

from ..clients import Wrong
from ..figures import Figure, Row, interleave
from ..stage import COMMAND, Stage

OPEN, CLOSED = "with a page open", "with none"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Model:
    """Calls `cellkeep mcp`."""

    def __init__(self, stage: Stage) -> None:
        flags = ["--python", sys.executable, "--work-dir", str(stage.folder())]
        command = [COMMAND, "mcp", "--unsafe-run-on-host", *flags]
        pipe = subprocess.PIPE
        self.server = stage.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
        self.steps = 0
        about = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)

    def ask(self, method: str, **params: object) -> Any:
        assert self.server.stdin and self.server.stdout
        message = {"jsonrpc": "2.0", "id": self.steps, "method": method, "params": params}
        self.server.stdin.write(json.dumps(message).encode() + b"\n")
        self.server.stdin.flush()
        return json.loads(self.server.stdout.readline())["result"]

    def time_blocks(self, count: int) -> float:
        begun = time.perf_counter()
        for _ in range(count):
            self.steps += 1
            answer = self.ask("tools/call", name="execute", arguments={"code": "print(6 * 7)"})
            if not answer["content"][0]["text"].startswith("42\n"):
                raise Wrong(f"a block answered {answer}")
        return (time.perf_counter() - begun) / count


def start_watch(stage: Stage) -> str:
    command = [COMMAND, "watch", "--no-browser"]
    watch = stage.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stage.callback(watch.terminate)
    assert watch.stdout
    return watch.stdout.readline().strip()


def await_step(page: Page, step: int) -> None:
    page.locator(f"#steps [data-step='{step}'] .printed").wait_for()


def watching(stage: Stage) -> Iterator[Row]:
    model, url = Model(stage), start_watch(stage)
    playwright = stage.enter_context(sync_playwright())
    browser = playwright.chromium.launch(executable_path="/usr/bin/chromium", args=QUIET)
    stage.callback(browser.close)
    page = browser.new_page()
    page.set_default_timeout(120_000)
    opening = Figure("the page", [])
    model.time_blocks(stage.size(200, 30))

    def open_page() -> float:
        page.goto("about:blank")
        begun = time.perf_counter()
        page.goto(url)
        await_step(page, model.steps)
        return time.perf_counter() - begun

    def measure(state: str) -> float:
        if state == OPEN:
            open_page()
        else:
            page.goto("about:blank")
        time.sleep(0.5)
        seconds = model.time_blocks(stage.size(700, 60))
        if state == OPEN:
            await_step(page, model.steps)
        return seconds

    watched, alone = interleave([OPEN, CLOSED], stage.size(7, 2), measure)
    yield Row("A trivial block over MCP", watched, [alone], ratio=1 / 1.05)
    opening.samples = [open_page() for _ in range(3)]
    yield Row(f"Opening a session of {model.steps:,} steps", opening, under=1.0)
