"""A large frame into a kernel and out of it, beside writing and reading it as an Arrow file."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..clients import Client, expect
from ..figures import Row, interleave
from ..stage import BUILD, ROOT, Stage

TIMER = Path(__file__).parents[1] / "value_timer.py"
WAYS = {"set": "set", "get": "get", "an Arrow file": "file"}


def lay_out_binding(folder: Path) -> Path:
    """As the wheel does, from the sources and the build."""
    (folder / "_cellkeep").mkdir()
    for name in ("cellkeep", "_cellkeep/__init__.py"):
        (folder / name).symlink_to(ROOT / "python" / name)
    (folder / "_cellkeep_values").symlink_to(ROOT / "kernel/injected/_cellkeep_values")
    (folder / "_cellkeep/libcellkeep.so").symlink_to(BUILD / "packaging/libcellkeep.so.0")
    return folder


def time_way(client: Client, name: str) -> float:
    answer = client.ask(WAYS[name])
    expect(name, "whether the frame is the same", answer["is_same"], True)
    return float(answer["seconds"])


def frames(stage: Stage) -> Iterator[Row]:
    megabytes, path = stage.size(100, 10), lay_out_binding(stage.folder())
    for library in ("pandas", "polars"):
        timer = [sys.executable, "-P", str(TIMER), library, str(megabytes * 10**6)]
        client = stage.launch(library, ["env", f"PYTHONPATH={path}", *timer])
        *ours, file = interleave(list(WAYS), stage.size(9, 1), partial(time_way, client))
        for way in ours:
            yield Row(f"A {library} frame of {megabytes} MB", way, [file], ratio=0.5)
