"""What it costs to tell what a block changed, beside a kernel that is kept from looking."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from ..clients import Client, expect
from ..figures import Row, difference, interleave
from ..stage import BUNDLED, Stage, started

# Each value has pages of its own, which a checkpoint makes dear to touch.
VARIABLES = """
import numpy as np, pandas as pd
sales = pd.DataFrame({f"c{n}": np.zeros(100_000) for n in range(10)})
for n in range(250):
    globals().update({
        f"frame{n}": pd.DataFrame(np.zeros((1000, 10))), f"array{n}": np.zeros(10_000),
        f"text{n}": "x" * (10_000 + n), f"list{n}": [n] * 10_000,
    })
x = 0
"""
BLIND = "import sys; sys.modules['cellkeep_kernel.worker.changes'].Watch.look = None"
# Each with a part of its summary.
BLOCKS = {
    "a number": ("x += 1", "x "),
    "a frame": ("sales = sales.iloc[1:]", " rows"),
}


def time_block(looking: Client, code: str, told: str, client: Client) -> float:
    answer = client.run(code, 10)
    is_told = told in (answer["changes_summary"] or "")
    expect(client, "whether the change is told", is_told, client is looking)
    return float(median(answer["times"]))


def changes(stage: Stage) -> Iterator[Row]:
    looking, blind = started([stage.cellkeep(BUNDLED), stage.cellkeep(BUNDLED, name="blind")])
    looking.run(VARIABLES)
    blind.run(VARIABLES + BLIND)
    for what, (code, told) in BLOCKS.items():
        measure = partial(time_block, looking, code, told)
        ours, without = interleave([looking, blind], stage.size(41, 5), measure)
        work = f"Added to a block by telling that {what} changed, among 1,000 variables"
        yield Row(work, difference(ours, without, BUNDLED), under=0.001)
