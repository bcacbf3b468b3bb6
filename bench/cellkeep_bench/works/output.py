"""Blocks that print a great deal."""

from collections.abc import Iterator
from functools import partial

from ..clients import Client, expect
from ..figures import Figure, Row, amount, interleave, rows
from ..processes import peak_resident
from ..stage import BUNDLED, STOCK, Stage, started

MB = 10**6


def time_printing(client: Client, code: str, characters: int) -> float:
    """`characters` leaves out line ends."""
    answer = client.run(f"{code}\nprint('end')")
    expect(client, "the number of characters that arrived", answer["printed"], characters + 3)
    expect(client, "the last word", answer["output"].split()[-1], "end")
    return float(answer["times"][0])


def prints(stage: Stage) -> Iterator[Row]:
    count = stage.size(10_000, 1000)
    code = f"for i in range({count}): print(i, flush=True)"
    characters = sum(len(str(i)) for i in range(count))
    figures = interleave(
        started(stage.field(STOCK, BUNDLED)),
        stage.size(2, 1),
        lambda each: time_printing(each, code, characters),
    )
    yield from rows(f"{count:,} flushed prints", figures[2:], figures[:2], [None, 30])


def flood(client: Client, total: int, width: int) -> float:
    lines = total // width
    code = f"line = 'x' * {width - 1}\nfor _ in range({lines}): print(line)"
    return time_printing(client, code, total - lines)


def peaks(clients: list[Client]) -> list[Figure]:
    return [Figure(each.name, [peak_resident(each.pid)], "bytes") for each in clients]


def bulk(stage: Stage) -> Iterator[Row]:
    total = stage.size(200, 20) * MB
    clients = started(stage.field(STOCK, BUNDLED))
    for width in (1000, MB):
        figures = interleave(clients, stage.size(3, 1), partial(flood, total=total, width=width))
        work = f"{amount(total, 'bytes')} of stdout, in {amount(width, 'bytes')} lines"
        yield from rows(work, figures[2:], figures[:2], [1.5, None])
    figures, work = peaks(clients), f"Client's peak memory at {amount(total, 'bytes')}"
    for figure in figures[2:]:
        yield Row(work, figure, figures[:2], under=40 * MB)
    for client in clients[:2]:
        client.close()
    for client in clients[2:]:
        flood(client, 10 * total, MB)
    for figure in peaks(clients[2:]):
        yield Row(f"Client's peak memory at {amount(10 * total, 'bytes')}", figure, under=40 * MB)
