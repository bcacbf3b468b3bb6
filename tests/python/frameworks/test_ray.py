"""Ray looks for its address and for clouds' metadata from processes that no hook here can watch.
So its tests run where there is no network but loopback, in namespaces that end with them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

NAMESPACES = [
    "--user",
    "--map-root-user",
    "--net",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]
# The shell stays, to reap what a killed node leaves.
INSIDE = 'ip link set lo up && "$@"; exit'


@pytest.mark.slow
def test_a_pool_on_two_nodes():
    tests = Path(__file__).with_name("on_ray.py")
    runner = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-q", tests]
    env = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    command = ["unshare", *NAMESPACES, "sh", "-c", INSIDE, "sh", *runner]
    subprocess.run(command, env=env, timeout=900, check=True)
