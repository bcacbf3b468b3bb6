"""Runs the command as a user would, and reads its JSON."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

PATIENCE = 240
IS_QUICK = bool(os.environ.get("CELLKEEP_TEST_QUICK"))


def read_cases(name):
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def run_json(*words, env=None, cwd=None):
    """Gives the exit code, and each line of stdout."""
    done = subprocess.run(
        [*words, "--json"],
        input=b"the caller's stdin\n",
        capture_output=True,
        timeout=PATIENCE,
        env=os.environ | (env or {}),
        cwd=cwd,
    )
    assert done.stdout, done.stderr
    return done.returncode, [json.loads(line) for line in done.stdout.decode().split("\n") if line]
