"""The contenders. Each is a process that times its own calls: the C driver, or peer.py."""

import json
import select
import subprocess
from pathlib import Path
from statistics import median
from typing import Any

import psutil

ANSWER_SECONDS = 600
EXIT_SECONDS = 30

Answer = dict[str, Any]


class Wrong(Exception):
    """A contender did not do the work correctly, so its time means nothing."""


def expect(who: object, what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Wrong(f"{who}: {what} is {repr(found)[-1000:]}, not {repr(wanted)[-1000:]}")


class Client:
    def __init__(self, name: str, command: list[str], folder: Path, log: Path) -> None:
        self.name, self.folder, self.log = name, folder, log
        with log.open("wb") as errors:
            self.process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
            )
        self.pid = self.process.pid

    def __str__(self) -> str:
        return self.name

    def close(self) -> None:
        try:
            self.process.communicate(timeout=EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def receive(self) -> Answer:
        answers = self.process.stdout
        assert answers
        if not (
            select.select([answers], [], [], ANSWER_SECONDS)[0] and (line := answers.readline())
        ):
            raise Wrong(f"{self} gave no answer: {self.log.read_text(errors='replace')[-2000:]}")
        return dict(json.loads(line))

    def ask(self, order: str, **fields: object) -> Answer:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"order": order, **fields}).encode() + b"\n")
        self.process.stdin.flush()
        return self.receive()

    def time(self, order: str, **fields: object) -> float:
        return float(self.ask(order, **fields)["seconds"])

    def run(self, code: str, repeat: int = 1, pause: float = 0, status: str = "ok") -> Answer:
        answer = self.ask("run", code=code, repeat=repeat, pause=pause)
        expect(self, f"the status after {answer['output'][-500:]!r}", answer["status"], status)
        return answer

    def time_block(self, code: str, prints: str, repeat: int = 1) -> float:
        answer = self.run(code, repeat)
        expect(self, f"the output of {code!r}", answer["output"].strip(), prints)
        return float(median(answer["times"]))

    def time_trivial(self, repeat: int, pause: float = 0) -> float:
        """The median of blocks that only count, and so show that each ran once."""
        self.run("x = 0")
        times = self.run("x += 1", repeat, pause)["times"]
        self.time_block("print(x)", str(repeat))
        return float(median(times))

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)

    def own_processes(self) -> list[psutil.Process]:
        """The client and, since they do part of its work, cellkeep's supervisors."""
        helpers = [each for each in self.descendants() if "python" not in each.name()]
        return [psutil.Process(self.pid), *helpers]
