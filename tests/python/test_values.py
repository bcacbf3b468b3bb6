"""set and get, in real kernels. tests/executors/test_values.c has every place and each fault."""

import asyncio
import gc
from dataclasses import dataclass
from fractions import Fraction
from string import Template

import cellkeep
import numpy as np
import pandas as pd
import polars as pl
import pytest


@pytest.fixture(scope="module", params=[{}, {"kernel": "python3"}], ids=["bundled", "stock"])
def executor(request):
    with cellkeep.Executor(temporary_work_dir=True, **request.param) as executor:
        yield executor


def test_frames_and_arrays_go_in_and_come_out(executor):
    frame = pd.DataFrame({"n": np.arange(1_000_000), "kind": pd.Categorical(["a", "b"] * 500_000)})
    executor.set("data", {"frames": [frame, pl.DataFrame({"a": [1, 2]})], 1: np.eye(2), "b": b"\0"})
    assert (
        executor.run("print(data['frames'][0].kind.dtype); data[1][0, 1] = 5").output
        == "category\n"
    )
    back = executor.get("data")
    gc.collect()
    assert back["frames"][0].equals(frame)
    assert back["frames"][1].equals(pl.DataFrame({"a": [1, 2]}))
    assert back[1].tolist() == [[1, 5], [0, 1]]
    assert back["b"] == b"\0"
    assert executor.get("data['frames'][0].n.sum()") == frame.n.sum()


def test_any_object_goes_in_and_only_data_comes_out(executor):
    executor.set("third", [Template("$n/3")])
    assert executor.get("third[0].substitute(n=2)") == "2/3"
    with pytest.raises(cellkeep.InvalidError, match=r"type string.Template cannot .*\(at \[0\]"):
        executor.get("third")
    with pytest.raises(cellkeep.InvalidError, match="type generator cannot"):
        executor.set("third", (n for n in [1]))
    with pytest.raises(
        cellkeep.InvalidError, match=r"in the kernel, .* type function .* cannot import"
    ):
        executor.set("third", test_any_object_goes_in_and_only_data_comes_out)
    assert executor.get("len(third)") == 1


def test_a_kernel_that_sends_a_pickle_is_refused(executor, tmp_path):
    executor.get("0")
    code = f"""
import functools, os, sys
sender = sys.modules["_cellkeep_values.in_kernel"]
sender.encode = functools.partial(sender.encode, pickles=True)
class Touch:
    def __reduce__(self):
        return os.mkdir, ({str(tmp_path / "touched")!r},)
"""
    assert executor.run(code).ok
    with pytest.raises(cellkeep.InvalidError, match="never taken from a kernel"):
        executor.get("Touch()")
    assert not (tmp_path / "touched").exists()
    assert executor.run("sender.encode = sender.encode.func").ok


def test_a_kernel_without_pyarrow_takes_and_gives_frames():
    frame = pd.DataFrame({"n": [1, 2, 3], "c": ["a", None, "a"]})
    with cellkeep.Executor(preload="import sys; sys.modules['pyarrow'] = None") as executor:
        executor.set("frame", frame)
        pd.testing.assert_frame_equal(executor.get("frame"), frame)
        assert executor.get("frame.c.dropna().unique()").tolist() == ["a"]
        with pytest.raises(cellkeep.InvalidError, match=r"in the kernel, .* needs pyarrow"):
            executor.set("frame", frame.astype({"n": "int8[pyarrow]"}))


@dataclass
class Order:
    items: list
    share: Fraction


def test_a_dataclass_from_a_tool_needs_no_class_in_the_kernel():
    def order():
        return Order([Order([], Fraction(1, 2))], Fraction(1, 3))

    with cellkeep.Executor(tools={"order": order}) as executor:
        assert executor.run("last = order(); print(last.items[0].share)").output == "1/2\n"
        assert executor.get("last").share == Fraction(1, 3)


def test_a_timeout_of_its_own(executor):
    with pytest.raises(cellkeep.UnavailableError, match="timed out; the state is kept"):
        executor.get("__import__('time').sleep(60)", timeout=0.2)
    with pytest.raises(cellkeep.InvalidError, match="timeout"):
        executor.get("1", timeout=-1)


async def test_async_calls_take_turns_and_can_be_cancelled(appears):
    async with cellkeep.AsyncExecutor() as executor:
        await asyncio.gather(*(executor.set(f"x{n}", np.full(100_000, n)) for n in range(4)))
        slow = asyncio.create_task(executor.get("open('began', 'w'), __import__('time').sleep(60)"))
        await appears("began")
        slow.cancel()
        with pytest.raises(asyncio.CancelledError):
            await slow
        assert await executor.get("(x0 + x1 + x2 + x3).sum()") == 600_000
