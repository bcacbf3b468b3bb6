"""Times a frame's ways in and out of a kernel through the binding. It is run as a program."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import cellkeep
import numpy as np
import pandas as pd  # type: ignore[import-untyped]
import polars as pl

BYTES_IN_A_ROW = 50


def make_frame(size: int) -> Any:
    chance, rows = np.random.default_rng(1), size // BYTES_IN_A_ROW
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "price": chance.random(rows),
            "weight": chance.random(rows),
            "at": np.arange(rows).astype("M8[us]"),
            "kind": pd.Categorical.from_codes(chance.integers(0, 3, rows), ["a", "b", "c"]),
            "code": pd.Series(chance.integers(10**8, 10**9, rows)).astype(str),
        }
    )


def through_a_file(frame: Any) -> Any:
    if isinstance(frame, pl.DataFrame):
        frame.write_ipc("frame.arrow")
        with open("frame.arrow", "rb") as file:  # By its name, it might only be mapped.
            return pl.read_ipc(file)
    frame.to_feather("frame.arrow", compression="uncompressed")
    return pd.read_feather("frame.arrow")


def main(library: str, size: int) -> None:
    """Reads a way's name from each line, and answers with its time."""
    frame = make_frame(size) if library == "pandas" else pl.from_pandas(make_frame(size))
    with cellkeep.Executor(timeout=300) as executor:
        ways: dict[str, Callable[[], Any]] = {
            "set": lambda: executor.set("frame", frame),
            "get": lambda: executor.get("frame"),
            "file": lambda: through_a_file(frame),
        }
        for way in ways.values():  # The imports are not timed.
            way()
        print("{}", flush=True)
        for line in sys.stdin:
            order = json.loads(line)["order"]
            executor.run("pass")  # Nor is the checkpoint of the request before.
            begun = time.perf_counter()
            copy = ways[order]()
            seconds = time.perf_counter() - begun
            is_same = frame.equals(ways["get"]() if copy is None else copy)
            del copy
            print(json.dumps({"seconds": seconds, "is_same": is_same}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
