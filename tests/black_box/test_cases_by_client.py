"""The contract's cases, through the Python package and a server."""

import json

import pytest
from serving import serving
from staging import stage_package
from suites import PYTHON

from .command import IS_QUICK, read_cases
from .test_cases import GROUPS, check_result, listed

stage_package()

from cellkeep import Block, Executor, extract_blocks, split_script  # noqa: E402

QUICK_RUNS = ["cases bundled"]
FURTHER_RUNS = ["cases command", "cases ipykernel", "harm bundled"]
# Those that a client may not choose.
SERVER_FLAGS = {"--checkpoint-memory", "--kernel"}
RUNNERS = {
    "bundled": [],
    "command": ["--executor", "command"],
    "ipykernel": ["--kernel", "python3"],
}


def chosen_cases():
    for run in QUICK_RUNS if IS_QUICK else QUICK_RUNS + FURTHER_RUNS:
        file, runner = run.split()
        for name, case in read_cases(f"{file}.toml").items():
            if any(runner in GROUPS.get(on, [on]) for on in listed(case["on"])):
                yield pytest.param(case, runner, id=f"{name}-{runner}")


def divide(words):
    """Into the server's flags and the client's keywords."""
    flags, keywords = [], {}
    while words:
        flag = words.pop(0)
        value = words.pop(0) if words and not words[0].startswith("--") else True
        if flag in SERVER_FLAGS:
            flags += [flag, value]
        else:
            keywords[flag.removeprefix("--").replace("-", "_")] = value
    return flags, keywords


def blocks_of(case):
    if not (document := case.get("document")):
        return [Block(block["code"], block.get("language", "python")) for block in case["block"]]
    read = split_script if document["name"].endswith(".py") else extract_blocks
    return read(document["text"], on_skip=print)


@pytest.mark.parametrize(("case", "runner"), list(chosen_cases()))
def test_case(cellkeep, tmp_path, monkeypatch, case, runner):
    for name, value in case.get("env", {}).items():
        monkeypatch.setenv(name, value)
    flags, keywords = divide([*RUNNERS[runner], *case.get("args", [])])
    with (
        serving(cellkeep, ["--sandbox", "--python", PYTHON, *flags]) as server,
        Executor(**server.access(), output_dir=tmp_path, **keywords) as executor,
    ):
        blocks = blocks_of(case)
        if "document" in case:
            blocks = [block for block in blocks if executor.can_run(block.language)]
        results = executor.run_all(blocks, keep_going=True)
    for wanted, result in zip(case["block"], results, strict=True):
        check_result(wanted, json.loads(result.to_json()))
