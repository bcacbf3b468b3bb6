"""Pods on the test cluster: `tests/beds/cluster run ./dev bench --remote`."""

import json
import os
import subprocess
import time
from collections.abc import Iterator

from ..clients import Client, expect
from ..figures import Figure, Row, interleave
from ..processes import resident
from ..stage import BUNDLED, IMAGE, ROOT, Skipped, Stage, started
from .crowds import check_each
from .lifecycle import SETTLE_SECONDS


def in_pod(stage: Stage, name: str = "a Pod") -> Client:
    if "CELLKEEP_TEST_CLUSTER" not in os.environ:
        raise Skipped("no test cluster; run this under `tests/beds/cluster run`")
    options = {"kubernetes": "on", "image": IMAGE, "python": "", "start-timeout": "300"}
    return stage.cellkeep(BUNDLED, options, name)


def block(stage: Stage) -> Iterator[Row]:
    clients = started([in_pod(stage), stage.cellkeep(BUNDLED, stage.in_docker(), "local Docker")])
    pod, docker = interleave(clients, stage.size(41, 3), lambda each: each.time_trivial(40))
    yield Row("A trivial block on Kubernetes", pod, [docker], ratio=1 / 1.5)


def beside_llm_sandbox(stage: Stage) -> Iterator[Row]:
    ours = in_pod(stage)
    python = [f"{os.environ['CELLKEEP_TEST_CLUSTER']}/enter", f"{ROOT}/.dev/llm-sandbox/bin/python"]
    clients = started([ours, stage.peer("llm-sandbox", "llm-sandbox", IMAGE, python=python)])
    pod, theirs = interleave(clients, stage.size(5, 1), lambda each: each.time_trivial(3))
    yield Row("A trivial block on Kubernetes, beside a peer", pod, [theirs])


def put_file(stage: Stage) -> Iterator[Row]:
    [client] = started([in_pod(stage)])
    file, size = stage.folder() / "data", stage.size(200, 20) << 20
    file.write_bytes(os.urandom(size))
    running = ["kubectl", "get", "pods", "--sort-by=.metadata.creationTimestamp", "-oname"]
    pod = subprocess.check_output(running, text=True).split()[-1].removeprefix("pod/")
    # The shipped Role does not allow all that kubectl cp does.
    copy = [f"{os.environ['CELLKEEP_TEST_CLUSTER']}/admin", "cp", str(file), f"{pod}:/tmp/data"]
    contenders = {
        client.name: lambda: client.time("put", file=str(file)),
        "kubectl cp": lambda: stage.time_command(copy)[0],
    }
    ours, beside = interleave(list(contenders), stage.size(5, 1), lambda name: contenders[name]())
    sizes = "import os; print(os.path.getsize('data'), os.path.getsize('/tmp/data'))"
    client.time_block(sizes, f"{size} {size}")
    yield Row(f"Putting {size >> 20} MiB in a Pod", ours, [beside], ratio=0.8)


def pool(stage: Stage) -> Iterator[Row]:
    cold, pooled = in_pod(stage, "a cold Pod"), in_pod(stage, "a pool of Pods")

    def first_result(client: Client) -> float:
        pooled.ask("fill", size=1)
        time.sleep(SETTLE_SECONDS)
        seconds = client.time("start" if client is cold else "take")
        seconds += client.time_block("print(6 * 7)", "42")
        client.ask("stop")
        return seconds

    beside, ours = interleave([cold, pooled], stage.size(5, 1), first_result)
    yield Row("A session from a pool of Pods", ours, [beside], ratio=10)


def crowd(stage: Stage) -> Iterator[Row]:
    count = stage.size(40, 6)
    client = in_pod(stage)
    client.ask("start_many", count=count, at_once=8)
    check_each(client, count)
    listing = subprocess.run(["kubectl", "get", "pods", "-ojson"], capture_output=True, check=True)
    nodes = {pod["spec"]["nodeName"] for pod in json.loads(listing.stdout)["items"]}
    expect(client, "the nodes", nodes, {"node1", "node2"})
    pids = [client.pid, *(process.pid for process in client.descendants())]
    memory = Figure("client and helpers", [sum(map(resident, pids))], "bytes")
    yield Row(f"{count} live Pods on two nodes: memory on the client", memory, under=150e6)
