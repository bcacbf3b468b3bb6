"""The short C programs."""

import re

import pytest


@pytest.fixture
def output_of(cellkeep, run_program):
    def run(name):
        done = run_program(cellkeep.parent / "examples" / name)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def test_session(output_of):
    output = output_of("session")
    ends = re.findall(r"^\((\w+), state (\w+)\)$", output, re.MULTILINE)
    assert ends == [("ok", "kept"), ("error", "kept"), ("timeout", "kept"), ("ok", "kept")]
    assert "IndexError: list index out of range" in output
    assert ">>> print(sum(squares))\n285\n" in output


def test_streaming(output_of):
    output = output_of("streaming")
    assert output.startswith("1: 2\n2: 4\n")
    assert "10: 1024!" in output
    end = re.search(r"\(cancelled, state kept\)\nthe search got as far as (\d+)\n\(ok", output)
    assert int(end[1]) >= 10


def test_many(output_of):
    *parts, total = output_of("many").splitlines()
    assert total == "9592 primes below 100000"
    assert "2762 from 0" in parts
    assert len(parts) == 4
