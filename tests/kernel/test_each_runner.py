"""What the bundled kernel, the stock one and commands must all do, in each interpreter."""

import json
import subprocess

import pytest
from suites import PATIENCE

SCRIPTS = {
    "raises.py": "defined = 'before'\nraise KeyError('in' + 'side')",
    "says.py": "raise SystemExit('no ' + 'input')",
    "three.py": "raise SystemExit(3)",
    "zero.py": "raise SystemExit(0)",
    "cells.ipy": "%run raises.py",
}
INSIDE = "KeyError: 'inside'"
RAISE = "raise KeyError('in' + 'side')"
# A block, its exit code, and what its output has exactly once.
NESTED = [
    ("%run raises.py\nprint('ran' + ' on')", 1, INSIDE),
    ("defined", 0, "before"),
    ("%run -m raises", 1, INSIDE),
    ("%run cells.ipy", 1, INSIDE),
    ("%run says.py", 1, "no input"),
    ("print('exits')\n%run three.py", 3, "exits"),
    ("%run zero.py\n%run -e three.py\nprint('goes on')", 0, "goes on"),
    ("try:\n    %run three.py\nexcept SystemExit as error: print('got', error)", 0, "got 3"),
    (f"%%capture held\nprint('kept')\n{RAISE}", 1, INSIDE),
    ("held.stdout", 0, "kept"),
    ("%%capture\n%run says.py", 1, "no input"),
    ("%%capture\n1 +", 1, "invalid syntax"),
    (f"%%time\n{RAISE}", 1, INSIDE),
    (f"print(get_ipython().run_cell({RAISE!r}).success)", 1, INSIDE),
    ("%nonesuch", 1, "UsageError"),
    ("%%capture\n%nonesuch", 1, "UsageError"),
    ("def f(local):\n    %time print(local * 2)\nf('ab')", 0, "abab"),
    ("class Odd:\n    def _repr_html_(self): 1 / 0\n%time display(Odd())", 0, "by zero"),
]
POOLS = """
import concurrent.futures, multiprocessing
offset = 1
def square(n): return n * n + offset
with multiprocessing.Pool(2) as pool: print(pool.map(square, [2, 3]))
with concurrent.futures.ProcessPoolExecutor(2) as pool: print(*pool.map(square, [4]))
"""
OWN_METHOD = """
import multiprocessing
multiprocessing.set_start_method('spawn'); print(multiprocessing.get_start_method())
"""


@pytest.fixture
def run(cellkeep, python, tmp_path):
    def run_blocks(flags, blocks):
        command = [cellkeep, "run", "--keep-going", "--json", "--python", python, *flags]
        command += ["--timeout", str(PATIENCE), *(word for code in blocks for word in ("-c", code))]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        results = [json.loads(line) for line in done.stdout.splitlines()]
        assert len(results) == len(blocks), done.stderr
        return results

    return run_blocks


@pytest.mark.parametrize("flags", [[], ["--kernel", "python3"]], ids=["bundled", "stock"])
def test_pools_and_nested_failures_in_a_kernel(run, tmp_path, flags):
    for name, text in SCRIPTS.items():
        (tmp_path / name).write_text(text)
    pools, *results = run(flags, [POOLS, *(code for code, _, _ in NESTED)])
    assert pools["output"] == "[5, 10]\n17\n"
    for (code, exit_code, text), result in zip(NESTED, results, strict=True):
        output = result["output"]
        assert (result["exit_code"], output.count(text)) == (exit_code, 1), (code, output)
        assert not any(noise in output for noise in ("ran on", "Warning", "cellkeep_")), output


def test_pools_in_a_command(run):
    results = run(["--executor", "command"], [POOLS, OWN_METHOD])
    assert [each["output"] for each in results] == ["[5, 10]\n17\n", "spawn\n"]
