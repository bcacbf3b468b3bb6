"""`cellkeep serve`: a trivial call, and a team that keeps it busy among faults."""

import os
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

import psutil

from ..clients import expect
from ..figures import Figure, Row, amount, difference, interleave
from ..processes import peak_resident
from ..served import (
    HANDSHAKE,
    STATELESS,
    Caller,
    Run,
    Server,
    over_gateway,
    over_http,
    over_stdio,
    printed,
)
from ..stage import BUNDLED, STOCK, UNCHECKED, Skipped, Stage
from .crowds import ROOM_FOR_A_SESSION

GATEWAY = "Jupyter Kernel Gateway"
LONGEST_PAUSE = 0.5
CALLS_IN_A_ROUND = 20


def time_trivial(name: str, run: Run, repeat: int) -> float:
    run("x = 0")
    times = []
    for _ in range(repeat):
        begun = time.perf_counter()
        run("x += 1")
        times.append(time.perf_counter() - begun)
    expect(name, "the count", run("print(x)"), str(repeat))
    return median(times)


def trivial(stage: Stage) -> Iterator[Row]:
    runs = {GATEWAY: over_gateway(stage)}
    for kernel in (BUNDLED, UNCHECKED, STOCK):
        runs[kernel] = over_http(stage, stage.flags(kernel))
        runs[f"{kernel}, over stdio"] = over_stdio(stage, stage.flags(kernel))
    gateway, *ours = interleave(
        list(runs), stage.size(35, 2), lambda name: time_trivial(name, runs[name], CALLS_IN_A_ROUND)
    )
    for http, stdio in zip(ours[::2], ours[1::2], strict=True):
        yield Row("A trivial call over HTTP", http, [gateway], ratio=2)
        added = difference(http, stdio, http.name)
        yield Row("What HTTP adds to the same call over stdio", added, under=1e-3)


class Member:
    """One session's user. Owners have the same names of sessions and the same ids of requests, so
    an answer that goes astray shows in the mark or the count."""

    def __init__(self, server: Server, number: int) -> None:
        place, owner = divmod(number, len(server.tokens))
        self.caller = Caller(server, owner, (STATELESS, HANDSHAKE)[place % 2])
        self.session, self.mark = f"s{place}", f"owner{owner}-s{place}"
        self.random, self.count = random.Random(number), 0

    def check(self, what: str, found: object, wanted: object) -> None:
        expect(self.mark, what, found, wanted)

    def set_up(self) -> None:
        code = f"import os, time; mark, count = {self.mark!r}, {self.count}"
        result = self.caller.call("execute", code=code, session=self.session)
        self.check(f"failure in {result}", result["isError"], False)

    def counts(self, tool: str = "execute", **arguments: object) -> None:
        self.count += 1
        arguments = arguments or {"code": "count += 1; print(mark, count)"}
        result = self.caller.call(tool, session=self.session, **arguments)
        self.check(f"the output in {result}", printed(result), f"{self.mark} {self.count}")

    def crashes(self) -> None:
        result = self.caller.call("execute", code="os._exit(1)", session=self.session)
        self.check("failure after a crash", result["isError"], True)
        if result["_meta"]["cellkeep/result"]["state"] == "lost":
            self.set_up()

    def hang_up(self, tool: str, **arguments: object) -> None:
        self.caller.begin(tool, session=self.session, **arguments)
        time.sleep(self.random.uniform(0, 0.05))
        self.caller.close()

    def drops_a_call(self) -> None:
        self.hang_up("variables")

    def drops_a_wait(self) -> None:
        code = "time.sleep(0.1); count += 1; print(mark, count)"
        result = self.caller.call("execute", code=code, session=self.session, background=True)
        handle = result["_meta"]["cellkeep/background"]["handle"]
        self.hang_up("wait", handle=handle)
        self.counts("wait", handle=handle)

    def moves_a_file(self) -> None:
        path = f"/sessions/{self.session}/files/data"
        content = self.random.randbytes(self.random.randrange(300_000))
        self.check("a put's status", self.caller.request("PUT", path, content)[0], 200)
        self.check("the file", self.caller.request("GET", path, b""), (200, content))

    def errs(self) -> None:
        status, method, path, body, headers = self.random.choice(
            [
                (400, "POST", "/mcp", b'{"jsonrpc": "2.0", "id": ', {}),
                (401, "POST", "/mcp", b"{}", {"Authorization": "Bearer wrong"}),
                (403, "POST", "/mcp", b"{}", {"Origin": "null"}),
                (413, "POST", "/mcp", b"[" + b"{}," * 100_000 + b"{}]", {}),
                (400, "GET", f"/sessions/{self.session}/files/../tokens", b"", {}),
            ]
        )
        self.check("the status", self.caller.request(method, path, body, **headers)[0], status)

    def work(self, seconds: float) -> int:
        """Returns how many steps it took."""
        faults = [self.crashes, self.drops_a_call, self.drops_a_wait, self.moves_a_file, self.errs]
        deadline = time.monotonic() + seconds
        with closing(self.caller):
            self.caller.close()
            steps = 0
            while time.monotonic() < deadline:
                if self.random.random() < 0.25:
                    self.random.choice(faults)()
                    steps += 1
                self.counts()
                steps += 1
                time.sleep(self.random.uniform(0, LONGEST_PAUSE))
        return steps


def team(stage: Stage) -> Iterator[Row]:
    count = int(os.environ.get("CELLKEEP_BENCH_SESSIONS", stage.size(100, 6)))
    seconds = float(os.environ.get("CELLKEEP_BENCH_SECONDS", stage.size(600, 10)))
    owners = min(count, stage.size(10, 3))
    if psutil.virtual_memory().available < count * ROOM_FOR_A_SESSION:
        raise Skipped(f"less than {amount(count * ROOM_FOR_A_SESSION, 'bytes')} of memory is free")
    server = Server(stage, owners, [*stage.flags(BUNDLED), f"--max-sessions={count}"])
    members = [Member(server, number) for number in range(count)]
    with ThreadPoolExecutor(2 * (psutil.cpu_count() or 1)) as starting:
        list(starting.map(Member.set_up, members))
    with ThreadPoolExecutor(count) as working:
        steps = sum(working.map(lambda member: member.work(seconds), members))
    yield Row(
        f"{count} sessions of {owners} owners for {seconds:g} s among faults, all {steps} steps "
        "right: the server's peak memory",
        Figure(BUNDLED, [peak_resident(server.pid)], "bytes"),
        under=100e6,
    )
