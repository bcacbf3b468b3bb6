"""What the Python suites share."""

import os
import sys
import time

PYTHON = os.environ.get("CELLKEEP_TEST_PYTHON", sys.executable)
PATIENCE = 90


def wait_until(condition, explain=lambda: "the condition never came true"):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.01)
