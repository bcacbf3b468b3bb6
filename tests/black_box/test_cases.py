"""The contract, from outside: each case of a TOML file is one `cellkeep run --json`.

A case has `on` (runners, or "kernel" for both Python kernels, or "python" for those and "command"),
a list `block`, and may have `args`, `env` and a `document`. A block has `code`, unless the document
does, and may have `language` and any of EXPECTATIONS. Its `status` is "ok" by default.
"""

import os
import time
from pathlib import Path

import pytest

from .command import IS_QUICK, read_cases, run_json

RUNNERS = {
    "ipykernel": ["--kernel", "python3"],
    "bundled": [],
    "command": ["--executor", "command"],
    "r": ["--kernel", "ir"],
}
GROUPS = {"kernel": ["ipykernel", "bundled"], "python": ["ipykernel", "bundled", "command"]}
FIELDS = {
    "status": str,
    "exit_code": int,
    "state": str,
    "output": str,
    "truncated": bool,
    "files": list,
    "changed_files": list,
    "error": dict | None,
    "outputs": list,
    "duration_ms": int | float,
}
EXPECTATIONS = {
    *("status", "exit_code", "state", "truncated"),
    *("equals", "has", "lacks", "min_chars", "max_chars"),
    *("max_seconds", "files", "changed"),
}
# For a busy machine, as in the C suites.
SLACK = float(os.environ.get("CELLKEEP_TEST_SLACK", 3))
# The start, restarts and the stop: all that duration_ms leaves out.
OVERHEAD_SECONDS = 15

# Each is a file, a runner and a place.
QUICK_RUNS = [
    "cases bundled host",
    "harm bundled host",
    "inputs bundled host",
    "cases command host",
    "cases bundled sandbox",
    "cases r host",
    "inputs r host",
]
FURTHER_RUNS = [
    "cases ipykernel host",
    "inputs ipykernel host",
    "inputs command host",
    *(f"cases {runner} debian" for runner in ("ipykernel", "bundled")),
    *(f"cases {runner} sandbox" for runner in ("ipykernel", "command", "r")),
    *(f"cases {runner} docker" for runner in ("ipykernel", "bundled", "command")),
]


def listed(value):
    return value if isinstance(value, list) else [value]


def chosen_cases():
    runs = QUICK_RUNS if IS_QUICK else QUICK_RUNS + FURTHER_RUNS
    for run in ["cases bundled remote"] if "CELLKEEP_TEST_REMOTE_FLAGS" in os.environ else runs:
        file, runner, place = run.split()
        cases = {
            name: case
            for name, case in read_cases(f"{file}.toml").items()
            if any(runner in GROUPS.get(on, [on]) for on in listed(case["on"]))
        }
        assert cases, run
        for name, case in cases.items():
            yield pytest.param(case, runner, place, id=f"{name}-{runner}-{place}")


def input_flags(case, folder):
    if "document" in case:
        path = folder / case["document"]["name"]
        path.write_bytes(case["document"]["text"].encode())
        return [path]
    return [
        word
        for block in case["block"]
        for word in ("-l", block.get("language", "python"), "-c", block["code"])
    ]


def check_output(wanted, text):
    assert text.strip() == wanted.get("equals", text.strip())
    for part in listed(wanted.get("has", [])):
        assert part in text
    for part in [*listed(wanted.get("lacks", [])), "\x1b"]:
        assert part not in text
    assert wanted.get("min_chars", 0) <= len(text) <= wanted.get("max_chars", len(text))


def check_result(wanted, result):
    assert wanted.keys() <= EXPECTATIONS | {"code", "language"}
    assert [name for name, kind in FIELDS.items() if not isinstance(result[name], kind)] == []
    wanted = {"status": "ok", **wanted}
    if wanted["status"] == "ok":
        wanted.setdefault("exit_code", 0)
    for name in wanted.keys() & FIELDS.keys() - {"files"}:
        assert result[name] in listed(wanted[name]), (name, result["output"])
    check_output(wanted, result["output"])
    if "max_seconds" in wanted:
        assert result["duration_ms"] / 1000 <= wanted["max_seconds"] + SLACK
    if "files" in wanted:
        saved = [path.suffix for path in map(Path, result["files"]) if path.stat().st_size]
        assert sorted(saved) == sorted(wanted["files"])
    if "changed" in wanted:
        assert sorted(result["changed_files"]) == sorted(wanted["changed"])


@pytest.mark.parametrize(("case", "runner", "place"), list(chosen_cases()))
def test_case(cellkeep, place_flags, tmp_path, case, runner, place):
    (tmp_path / "work").mkdir()
    flags = [*RUNNERS[runner], *place_flags(place), *case.get("args", [])]
    folders = ["--work-dir", tmp_path / "work", "--output-dir", tmp_path / "out"]
    words = ["run", "--keep-going", *flags, *folders, *input_flags(case, tmp_path)]
    begun = time.monotonic()
    exit_code, results = run_json(cellkeep, *words, env=case.get("env"))
    outside_blocks = time.monotonic() - begun - sum(each["duration_ms"] for each in results) / 1000

    for wanted, result in zip(case["block"], results, strict=True):
        check_result(wanted, result)
    assert exit_code == next((each["exit_code"] for each in results if each["exit_code"]), 0)
    assert outside_blocks <= OVERHEAD_SECONDS + SLACK
