"""Podman takes Docker's requests, and drops some of their settings without a word."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from suites import PATIENCE, wait_until

ADDRESS = os.environ.get("CELLKEEP_TEST_PODMAN")
pytestmark = pytest.mark.skipif(not ADDRESS, reason="needs tests/beds/podman")
STATUS = "grep -E '^(CapBnd|NoNewPrivs)' /proc/self/status | cut -f2"


@pytest.fixture
def run(cellkeep, tmp_path):
    """Runs a shell block. In the end no container may be left."""
    env = os.environ | {"DOCKER_HOST": ADDRESS}

    def run(*flags, code="touch ran"):
        command = [cellkeep, "run", "--json", "--docker", "--image=cellkeep-test"]
        command += ["--executor=command", f"--work-dir={tmp_path}", *flags, "-l", "sh", "-c", code]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
        return json.loads(done.stdout)

    def left():
        return subprocess.check_output(["docker", "ps", "--all", "--quiet"], env=env)

    yield run
    wait_until(lambda: not left(), left)


def test_the_defaults_hold(run):
    result = run(code=f"{STATUS}; ls /sys/class/net; cat /sys/fs/cgroup/pids/pids.max")
    assert result.get("output", "").split() == ["0000000000000000", "1", "lo", "1024"], result


def test_what_it_applies_is_accepted(run, tmp_path):
    tmp_path.chmod(0o777)
    (tmp_path / "fixed").mkdir()
    result = run(
        *("--runtime=runc", "--cap-add=chown", "--memory=256m", "--cpus=0.5", "--user=1234"),
        *("--read-only", f"--volume={tmp_path}/fixed:/fixed/:ro", "--add-host=db.test:127.0.0.9"),
        code=f"{STATUS}; id -u; cd /sys/fs/cgroup; cat memory/*.limit_in_bytes | grep -m1 ^268;"
        "cat cpu/cpu.cfs_quota_us; grep -E ' /(fixed)? ' /proc/mounts | grep -c ' ro,'",
    )
    expected = ["0000000000000001", "1", "1234", str(256 << 20), "50000", "2"]
    assert result.get("output", "").split() == expected, result


@pytest.mark.parametrize("flag", ["--network=bridge", "--network=podman", "--cap-add=default"])
def test_what_it_reports_in_other_words_is_accepted(run, flag):
    result = run(flag)
    assert result.get("status") == "ok", result


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        (
            "--runtime=runsc",
            'did not apply --runtime: the container that it made has Runtime "runc"',
        ),
        ("--gpus=all", "did not apply --gpus"),
    ],
)
def test_what_it_ignores_is_refused(run, tmp_path, flag, words):
    assert words in run(flag)["fatal"]
    assert not Path(tmp_path, "ran").exists()
