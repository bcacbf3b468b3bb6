"""The sandbox, beside the same kernel on the host."""

from collections.abc import Iterator

from ..clients import Client
from ..figures import Row, interleave
from ..stage import BUNDLED, Stage, started
from .blocks import BATCH


def sandbox(stage: Stage) -> Iterator[Row]:
    def cycle(client: Client) -> float:
        return client.time("start") + client.time_block("print(6 * 7)", "42") + client.time("stop")

    clients = [
        stage.cellkeep(BUNDLED, {"work-dir": str(stage.folder()), "sandbox": is_on}, name)
        for name, is_on in {"the host": "off", "sandbox": "on"}.items()
    ]
    interleave(clients, 1, cycle)
    host, ours = interleave(clients, stage.size(21, 3), cycle)
    yield Row("Start, one block, stop, in a sandbox", ours, [host], ratio=1 / 1.2)
    host, ours = interleave(
        started(clients), stage.size(81, 3), lambda each: each.time_trivial(BATCH)
    )
    yield Row("A trivial block in a sandbox", ours, [host], ratio=1 / 1.1)
