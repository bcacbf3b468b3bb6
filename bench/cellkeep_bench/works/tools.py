"""What a call from a block to one of its caller's tools costs."""

from collections.abc import Iterator

from ..clients import Client, expect
from ..figures import Row, interleave
from ..stage import BUNDLED, IMAGE, ROOT, STOCK, Skipped, Stage, started

IPYBOX_PYTHON = ROOT / ".dev/ipybox/bin/python"
# Timed in the block. Each call needs the answer to the one before.
CALLS = """
import statistics, time
times, number = [], 0
for _ in range({count}):
    begun = time.perf_counter()
    number = add_one(number)
    times.append(time.perf_counter() - begun)
print(number, statistics.median(times))
"""


def time_calls(client: Client, count: int) -> float:
    number, seconds = client.run(CALLS.format(count=count))["output"].split()
    expect(client, "the last answer", int(number), count)
    return float(seconds)


def round_trip(stage: Stage) -> Iterator[Row]:
    """Through the Python package, whose threads make it the slowest way to answer."""
    autogen = stage.autogen()
    ours = [stage.binding(BUNDLED), stage.binding(STOCK, kernel="python3")]
    block, *calls = interleave(
        started([autogen, *ours]),
        stage.size(21, 3),
        lambda each: each.time_trivial(40) if each is autogen else time_calls(each, 200),
    )
    block.name = "a trivial block in AutoGen"
    for figure in calls:
        yield Row("A call to a tool", figure, [block], ratio=2)


def beside_ipybox(stage: Stage) -> Iterator[Row]:
    """Its tools can only be an MCP server's. It runs on the host, and ours in a container."""
    if not IPYBOX_PYTHON.exists():
        raise Skipped("ipybox is not installed; `./dev bench` does that")
    stage.in_docker()
    peer = stage.peer("ipybox, with an MCP server", "ipybox", python=[str(IPYBOX_PYTHON)])
    clients = started([stage.binding(BUNDLED, docker=True, image=IMAGE), peer])
    ours, theirs = interleave(clients, stage.size(9, 2), lambda each: time_calls(each, 50))
    yield Row("A call to a tool from a closed container, beside a peer", ours, [theirs])
