"""The contract's tests of deadlines, without the slack that they allow a busy machine."""

import os
import re
import subprocess
from collections.abc import Iterator

from ..clients import Wrong
from ..figures import Figure, Row
from ..stage import BUILD, BUNDLED, IMAGE, PER_BLOCK, STOCK, Stage

TESTS = "a_@(timeout|flood_does_not|block_that_will_not_stop|kill_also)*"
PROFILES = {"bundled": BUNDLED, "ipykernel7": STOCK, "command": PER_BLOCK}
IN_DOCKER = {"docker-bundled": BUNDLED, "docker-ipykernel": STOCK, "docker-command": PER_BLOCK}
PROMISED_SECONDS = 0.5


def worst_lateness(profile: str) -> float:
    done = subprocess.run(
        [BUILD / "tests/executors/contract", profile, TESTS],
        env=os.environ | {"CELLKEEP_TEST_SLACK": "0", "CELLKEEP_TEST_IMAGE": IMAGE},
        capture_output=True,
        text=True,
    )
    found = re.findall(r"^past timeout and grace: (\S+) s$", done.stdout, re.MULTILINE)
    worst = max(map(float, found), default=0)
    # A test that fails by being late is a missed target, and any other a wrong result.
    if not found or (done.returncode and worst < PROMISED_SECONDS):
        raise Wrong(f"the deadline tests failed for {profile}: {done.stderr[-2000:]}")
    return worst


def deadlines(stage: Stage) -> Iterator[Row]:
    stage.in_docker()
    for where, profiles in (("host", PROFILES), ("Docker", IN_DOCKER)):
        for profile, name in profiles.items():
            work = f"The latest result past timeout and grace, {where}"
            yield Row(work, Figure(name, [worst_lateness(profile)]), under=PROMISED_SECONDS)
