"""These tests run inside the network of tests/beds/engine: `tests/beds/engine run pytest ...`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from suites import wait_until


@pytest.fixture(scope="session")
def bed():
    if "CELLKEEP_TEST_ENGINE" not in os.environ:
        pytest.skip("needs tests/beds/engine")
    return Path(os.environ["CELLKEEP_TEST_ENGINE"])


@pytest.fixture
def on_engine(bed):
    """Gives the containers and volumes that there are."""
    both = "docker ps --all --quiet && docker volume ls --quiet"
    return lambda: subprocess.check_output(both, shell=True, text=True).split()


@pytest.fixture
def helpers(tmp_path):
    """Gives the names of the processes that this test's commands have started."""

    def name(process):
        try:
            if f"TEST_MARK={tmp_path}\0".encode() in (process / "environ").read_bytes():
                return (process / "comm").read_text().strip()
        except OSError:
            return None

    return lambda: sorted(filter(None, map(name, Path("/proc").glob("[0-9]*"))))


@pytest.fixture
def start(cellkeep, bed, tmp_path, on_engine, helpers):
    """Starts `cellkeep run` in a container. In the end nothing may be left, here or there."""
    processes = []

    def start(env, *words, under=(), verb=None):
        usual = ["run", "--json", "--keep-going", "--docker", "--image", "cellkeep-test"]
        process = subprocess.Popen(
            [*under, cellkeep, *(verb or usual), *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
            env=os.environ | env | {"TEST_MARK": str(tmp_path)},
        )
        process.next = lambda: json.loads(process.stdout.readline())
        processes.append(process)
        return process

    yield start
    subprocess.run([bed / "mend"], check=True)
    for process in processes:
        process.kill()
        process.wait()
        process.stdout.close()
        process.stderr.close()
    wait_until(lambda: not helpers() and not on_engine(), lambda: helpers() + on_engine())


@pytest.fixture
def run(start):
    """Runs the command to its end. The process has `told`, and the `outputs` of its blocks."""

    def run(*words, **how):
        process = start(*words, **how)
        process.printed, process.told = process.communicate(timeout=120)
        if "verb" not in how:
            results = map(json.loads, process.printed.splitlines())
            process.outputs = [each.get("output", each.get("fatal")).strip() for each in results]
        return process

    return run
