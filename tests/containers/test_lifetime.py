"""A container goes when it should, and only ours do."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from suites import wait_until

SLEEP = ["-c", "pass", "-c", "import time; time.sleep(600)"]


def test_a_stop_leaves_no_container_or_volume(run, docker, name, exists):
    where = "print([l.split()[3] for l in open('/proc/self/mountinfo') if ' /.cellkeep ' in l][0])"
    volume = Path(run("--container-name", name, "--read-only", "-c", where).outputs[0]).parent.name
    assert len(volume) == 64
    assert not exists(name)
    assert volume not in docker("volume", "ls", "--quiet")


@pytest.mark.parametrize("paused", [False, True])
def test_killing_the_client_removes_all(running, docker, name, exists, paused):
    with tempfile.TemporaryDirectory() as folder:
        process = running("--container-name", name, *SLEEP, env={"TMPDIR": folder})
        assert os.listdir(folder)
        if paused:
            docker("pause", name)
        process.kill()
        wait_until(lambda: not exists(name) and not os.listdir(folder))


def test_a_container_can_be_kept(run, docker, name, cellkeep):
    write = "echo one > /tmp/a; echo two > b"
    with tempfile.TemporaryDirectory() as folder:
        keep = ["--container-name", name, "--keep-container"]
        run(*keep, "-l", "sh", "-c", write, env={"TMPDIR": folder})
        assert docker("inspect", "--format", "{{.State.Running}}", name) == "false"
        assert "one" in docker("cp", f"{name}:/tmp/a", "-")
        assert "two" in docker("cp", f"{name}:/workspace/b", "-")
    assert name not in subprocess.check_output([cellkeep, "doctor"], text=True)


@pytest.mark.parametrize("verb", ["kill", "pause"])
def test_a_lost_container_is_replaced(running, docker, name, verb):
    wait = "import time; time.sleep(60)"
    check = "print('x' in dir(), open('f').read())"
    first = "x = open('f', 'w').write('kept')"
    limits = ["--timeout", "4", "--grace", "0.2", "--container-name", name]
    process = running(*limits, "-c", first, "-c", wait, "-c", check)
    docker(verb, name)
    lost = process.next()
    assert (lost["status"], lost["state"]) == ({"kill": "died", "pause": "timeout"}[verb], "lost")
    assert process.next()["output"] == "False kept\n"


def test_a_name_in_use_is_refused_and_its_container_spared(run, docker, name, exists, shell_image):
    docker("create", "--name", name, shell_image, "sh")
    done = run("--container-name", name, "--executor", "command", "-c", "1", image=shell_image)
    assert done.returncode == 126
    assert f"{name} is in use" in done.stderr
    assert exists(name)
    assert docker("ps", "-a", "--format", "{{.Names}}", "-f", f"ancestor={shell_image}") == name


def test_a_new_container_is_removed_though_the_supervisor_on_the_host_was_killed(
    running, docker, name, exists
):
    blocks = ["-l", "sh", "-c", ":", "-c", "sleep 600", "-c", ":", "-c", "sleep 600"]
    process = running("--executor", "command", "--container-name", name, *blocks)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    (supervisor,) = children.read_text().split()
    os.kill(int(supervisor), signal.SIGKILL)
    wait_until(lambda: "sleep 600" in docker("top", name))
    docker("kill", name)
    assert [process.next()["status"] for _ in range(2)] == ["died", "ok"]
    # A paused container does not end by itself when its client does.
    docker("pause", name)
    process.kill()
    wait_until(lambda: not exists(name))


def test_doctor_clears_leftovers_but_not_strangers(
    running, docker, name, exists, cellkeep, shell_image
):
    def doctor(*words):
        report = subprocess.check_output([cellkeep, "doctor", "--json", *words])
        return [entry["name"] for entry in json.loads(report)["docker"]["leftovers"]]

    process = running("--container-name", name, *SLEEP)
    assert name not in doctor("--clear")
    labels = json.loads(docker("inspect", "--format", "{{json .Config.Labels}}", name))
    stranger = f"{name}-stranger"
    flags = [f"--label={key}={value}" for key, value in labels.items()]
    docker("create", "--name", stranger, *flags, shell_image, "sh")
    try:
        # Only a paused container that has lost its client and that one's supervisor stays.
        docker("pause", name)
        process.send_signal(signal.SIGSTOP)
        for children in Path(f"/proc/{process.pid}/task").glob("*/children"):
            for supervisor in children.read_text().split():
                os.kill(int(supervisor), signal.SIGKILL)
        folders = docker("inspect", "--format", "{{range .Mounts}}{{.Source}} {{end}}", name)
        process.kill()
        process.wait()
        subprocess.run(["rm", "-r", Path(folders.split()[0]).parent], check=True)
        assert name in doctor()
        assert exists(name)
        assert stranger not in doctor("--clear")
        assert not exists(name)
        assert exists(stranger)
    finally:
        docker("rm", stranger)
