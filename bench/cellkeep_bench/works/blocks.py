"""What one block costs."""

from collections.abc import Iterator

from ..clients import Client, expect
from ..figures import Figure, Row, difference, interleave, rows
from ..processes import cpu_seconds
from ..stage import (
    AUTOGEN,
    BUNDLED,
    IMAGE,
    PER_BLOCK,
    STOCK,
    SYSTEM_PYTHON,
    UNCHECKED,
    Stage,
    started,
)

BATCH = 40


def trivial(stage: Stage) -> Iterator[Row]:
    clients = started(stage.field(STOCK, UNCHECKED, BUNDLED))
    cpu = {client: Figure(client.name, []) for client in clients}

    def batch(client: Client) -> float:
        processes = client.own_processes()
        before = cpu_seconds(processes)
        seconds = client.time_trivial(BATCH)
        cpu[client].samples.append((cpu_seconds(processes) - before) / (BATCH + 2))
        return seconds

    figures = interleave(clients, stage.size(41, 3), batch)
    yield from rows("A trivial block", figures[2:], figures[:2], [1.3, 6, 1.2])
    figures = list(cpu.values())
    yield from rows("Client CPU for a trivial block", figures[2:], figures[:2], [8, None, None])

    autogen, _, stock, _, bundled = clients
    figures = interleave(
        [autogen, stock, bundled], stage.size(7, 2), lambda each: each.time_trivial(6, 0.05)
    )
    work = "A trivial block after 50 ms idle"
    yield Row(work, figures[1], [figures[0]])
    yield Row(work, figures[2], [figures[1], figures[0]], ratio=1)


def with_pandas(stage: Stage) -> Iterator[Row]:
    """A checkpoint costs more as the session grows, and AutoGen's block does not."""
    loops = [
        stage.peer("a bare fork loop", "fork-loop"),
        stage.peer("one that does not wait", "unwaited-fork-loop"),
    ]
    clients = started([*loops, stage.autogen(), stage.cellkeep(BUNDLED)])
    for client in clients:
        client.run("import pandas, matplotlib.pyplot")
    *beside, ours = interleave(clients, stage.size(41, 5), lambda each: each.time_trivial(BATCH))
    yield Row("A trivial block with pandas and pyplot imported", ours, beside, ratio=1 / 1.2)


def one_process_a_block(stage: Stage, work: str, clients: list[Client], repeat: int) -> Row:
    peer, ours = interleave(
        started(clients),
        stage.size(9, 3),
        lambda each: each.time_block("print(6 * 7)", "42", repeat),
    )
    return Row(work, ours, [peer], ratio=1)


def command(stage: Stage) -> Iterator[Row]:
    ours = stage.cellkeep(BUNDLED, {"executor": "command"}, PER_BLOCK)
    yield one_process_a_block(stage, "One block, host", [stage.peer(AUTOGEN, "local"), ours], 10)


def docker_command(stage: Stage) -> Iterator[Row]:
    ours = stage.cellkeep(BUNDLED, {"executor": "command", **stage.in_docker()}, PER_BLOCK)
    clients = [stage.peer(AUTOGEN, "docker", IMAGE), ours]
    yield one_process_a_block(stage, "One block, Docker", clients, 3)
    peer, stop = interleave(clients, 1, lambda each: each.time("stop"))
    yield Row("Stop, Docker", stop, [peer], under=1)


def docker_kernel(stage: Stage) -> Iterator[Row]:
    for kernel in (STOCK, UNCHECKED, BUNDLED):
        inside = stage.cellkeep(kernel, stage.in_docker())
        host = stage.cellkeep(kernel, {"python": SYSTEM_PYTHON}, "the host")
        ours, beside = interleave(
            started([inside, host]), stage.size(41, 3), lambda each: each.time_trivial(15)
        )
        yield Row("A trivial block in Docker", ours, [beside], ratio=1 / 1.2)
        host.close()
        stop = Figure(kernel, [inside.time("stop")])
        if kernel != UNCHECKED:
            yield Row("Stop, Docker", stop, under=1)


def changed_files(stage: Stage) -> Iterator[Row]:
    folders, files, tree = stage.size(1000, 50), 100, stage.folder()
    for number in range(folders):
        folder = tree / f"{number // 30}/{number}"
        folder.mkdir(parents=True)
        for name in range(files):
            (folder / f"{name}.csv").touch()
    for kernel in (STOCK, BUNDLED):
        full = stage.cellkeep(kernel, {"work-dir": str(tree)})
        clients = started([full, stage.cellkeep(kernel, name="an empty folder")])
        figures = interleave(clients, stage.size(9, 3), lambda each: each.time_trivial(10))
        deep = f"{(folders - 1) // 30}/{folders - 1}/7.csv"
        for code, changed in (
            ("pass", []),
            (f"with open({deep!r}, 'w') as f: f.write('1')", [deep]),
        ):
            answer = full.run(code)
            found = answer["changed_files"], answer["changed_files_complete"]
            expect(full, "changed_files", found, (changed, True))
        work = f"Added to a block by {folders * files:,} files in the work directory"
        yield Row(work, difference(figures[0], figures[1], kernel), under=0.005)
