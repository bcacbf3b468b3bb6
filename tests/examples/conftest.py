import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run_program(tmp_path):
    """Runs a program in a folder of its own, with the tests' Python as the active environment."""
    python = Path(os.environ.get("CELLKEEP_TEST_PYTHON", sys.executable))
    environment = {
        "PATH": f"{python.parent}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "LANG": "C.UTF-8",
    }

    def run(*command, answers="", **variables):
        return subprocess.run(
            command,
            cwd=tmp_path,
            env=environment | variables,
            input=answers,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run
