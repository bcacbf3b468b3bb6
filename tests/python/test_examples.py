"""The examples that fork one prepared session for each attempt."""

import subprocess
import sys

from staging import ROOT

# From the two prices in matplotlib's file.
COMPOUND = round(100 * ((76.03622436523438 / 5.86481237411499) ** 0.1 - 1), 1)


def run_example(name):
    command = [sys.executable, ROOT / "examples" / name]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_best_of_16_outvotes_the_attempts_that_spoil_their_data():
    lines = run_example("best_of_16.py").splitlines()
    assert [line.partition(":")[0] for line in lines[:-1]] == ["10 of 16", " 3 of 16", " 3 of 16"]
    assert lines[-1] == f"Answer: {COMPOUND}"


def test_each_batch_of_the_environment_begins_from_the_template():
    expected = "".join(f"batch {batch}: mean reward {10 / 16}\n" for batch in (1, 2))
    assert run_example("trl_environment.py") == expected
