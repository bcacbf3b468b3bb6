"""What a benchmark is given: folders, contenders and its size, all cleared away afterwards."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from .clients import Client, Wrong
from .processes import watch

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CELLKEEP_BUILD", "build")
COMMAND = str(BUILD / "cellkeep")
IMAGE = os.environ.get("CELLKEEP_TEST_IMAGE", "cellkeep-test")
# Debian's interpreter and kernel, as in an image that was made without a registry.
SYSTEM_PYTHON = "/usr/bin/python3"
COMMAND_SECONDS = 600

STOCK, BUNDLED, UNCHECKED = "stock kernel", "bundled kernel", "bundled, no checkpoints"
PER_BLOCK, AUTOGEN, JUPYTER_EXECUTE = "command executor", "AutoGen", "jupyter execute"
KERNELS = {STOCK: {"kernel": "python3"}, BUNDLED: {}, UNCHECKED: {"checkpoints": "off"}}


class Skipped(Exception):
    """This machine lacks something that the benchmark needs."""


class Stage(ExitStack):
    def __init__(self, quick: bool, sizes: dict[str, int]) -> None:
        super().__init__()
        self.quick = quick
        self.sizes = sizes
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        # Keeps the user's IPython profile, history and named sessions out of it.
        for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "CELLKEEP_SESSION_DIR"):
            os.environ[name] = str(self.folder())

    def size(self, full: int, quick: int, flag: str = "") -> int:
        return self.sizes.get(flag) or (quick if self.quick else full)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def launch(self, name: str, command: list[str]) -> Client:
        client = Client(name, command, self.folder(), self.folder() / "log")
        self.callback(client.close)
        client.receive()
        return client

    def options(self, kernel: str, more: dict[str, str]) -> list[str]:
        """As NAME=VALUE. An empty value in `more` leaves that option at its default."""
        usual = {"python": sys.executable, "output-dir": str(self.folder()), "timeout": "300"}
        options = {**usual, **KERNELS[kernel], **more}
        return [f"{name}={value}" for name, value in options.items() if value]

    def flags(self, kernel: str) -> list[str]:
        return [f"--{option}" for option in self.options(kernel, {})]

    def cellkeep(self, kernel: str, more: dict[str, str] | None = None, name: str = "") -> Client:
        driver = str(BUILD / "bench" / "driver")
        return self.launch(name or kernel, [driver, *self.options(kernel, more or {})])

    def peer(self, name: str, *arguments: str, python: Sequence[str] = (sys.executable,)) -> Client:
        script = str(Path(__file__).with_name("peer.py"))
        return self.launch(name, [*python, "-P", script, *arguments])

    def binding(self, name: str, **options: object) -> Client:
        """cellkeep through its Python package, whose keywords the options are."""
        library = str(BUILD / "packaging" / "libcellkeep.so.0")
        keywords = json.dumps({"output_dir": str(self.folder()), **options})
        return self.peer(name, "binding", library, keywords)

    def autogen(self) -> Client:
        return self.peer(AUTOGEN, "jupyter")

    def field(self, *kernels: str) -> list[Client]:
        """AutoGen, jupyter_client, and then cellkeep with each of the kernels."""
        peers = [self.autogen(), self.peer("jupyter_client", "jupyter_client")]
        return [*peers, *map(self.cellkeep, kernels)]

    def in_docker(self) -> dict[str, str]:
        try:
            subprocess.run(["docker", "image", "inspect", IMAGE], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            raise Skipped(f"no Docker engine with the image {IMAGE}") from None
        return {"docker": "on", "image": IMAGE, "python": ""}

    def time_command(self, command: list[str], exit_code: int = 0) -> tuple[float, int, str]:
        """Its wall time, to within 5 ms; the peak memory of its own process; what it wrote."""
        log = self.folder() / "log"
        with log.open("wb") as out:
            begun = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.folder(), stdin=subprocess.DEVNULL, stdout=out, stderr=out
            )
            peak = watch(process, COMMAND_SECONDS)
            seconds = time.perf_counter() - begun
        text = log.read_text(errors="replace")
        if process.returncode != exit_code:
            raise Wrong(f"{' '.join(command)} exited with {process.returncode}: {text[-2000:]}")
        return seconds, peak, text


def started(clients: list[Client]) -> list[Client]:
    for client in clients:
        client.ask("start")
        client.time_block("print(6 * 7)", "42")
    return clients
