import os
import subprocess
from pathlib import Path

import pytest
from suites import PYTHON


@pytest.fixture
def run_program(tmp_path):
    """Runs a program in a folder of its own, with the tests' Python as the active environment."""
    python = Path(PYTHON)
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
