"""A Docker engine across a network, beside the same engine reached by its socket."""

import os
import subprocess
from collections.abc import Iterator

from ..figures import Row, interleave
from ..stage import BUILD, BUNDLED, ROOT, Skipped, Stage, started

BED = ROOT / "tests/beds/engine"
WAYS = {
    "over TLS": ["DOCKER_HOST=tcp://10.249.0.2:2376", "DOCKER_TLS_VERIFY=1"],
    "over ssh": ["DOCKER_HOST=ssh://remote"],
}


def start_bed(stage: Stage) -> str:
    """Returns the program that runs a command in the bed's network."""
    usable = subprocess.run([BED, "usable"], capture_output=True, text=True, check=False)
    if usable.returncode:
        raise Skipped(usable.stdout.strip())
    env = os.environ | {"ENGINE_STATE": "/tmp/cellkeep-bench-engine"}
    stage.callback(subprocess.run, [BED, "down"], env=env)
    return subprocess.check_output([BED, "up"], env=env, text=True).strip()


def remote_docker(stage: Stage) -> Iterator[Row]:
    options = stage.options(BUNDLED, stage.in_docker())
    enter, driver = start_bed(stage), str(BUILD / "bench" / "driver")
    clients = [
        stage.launch(name, [enter, "env", *variables, driver, *options])
        for name, variables in {"local Docker": [], **WAYS}.items()
    ]
    local, *remote = interleave(
        started(clients), stage.size(41, 3), lambda each: each.time_trivial(15)
    )
    for ours in remote:
        yield Row("A trivial block on a remote engine", ours, [local], ratio=1 / 1.5)
