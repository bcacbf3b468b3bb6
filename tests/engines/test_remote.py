"""An engine across a network: the ways to it, what goes wrong, and what is left."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import web
from going_back import go_back_fork_and_report
from suites import wait_until

ADDRESS = "10.249.0.2"
TLS = {"DOCKER_HOST": f"tcp://{ADDRESS}:2376", "DOCKER_TLS_VERIFY": "1"}
PLAIN = {"DOCKER_HOST": f"tcp://{ADDRESS}"}
SSH = {"DOCKER_HOST": "ssh://remote"}
SHELL = ["--executor", "command", "-l", "sh"]
BOTH_WAYS = pytest.mark.parametrize("way", [TLS, SSH], ids=["tls", "ssh"])


def reaches_engine(run, env):
    return run(env, *SHELL, "-c", "echo here").outputs == ["here"]


@pytest.mark.parametrize("way", [TLS, SSH, PLAIN], ids=["tls", "ssh", "plain"])
def test_files_cross_and_a_stop_leaves_nothing(run, bed, tmp_path, on_engine, helpers, way):
    work = tmp_path / "work"
    work.mkdir()
    (work / "in").write_bytes(content := bytes(range(256)) * 40_000)
    logins = (bed / "log/sshd").read_text().count("Accepted publickey")
    code = "import shutil, socket; shutil.copy('in', 'out'); print(socket.if_nameindex())"
    done = run(way, "--work-dir", work, "--user", "1234", "--read-only", "-c", code)
    assert done.outputs == ["[(1, 'lo')]"], done.told
    assert (work / "out").read_bytes() == content
    assert on_engine() == helpers() == []
    assert (bed / "log/sshd").read_text().count("Accepted publickey") - logins == 2 * (way == SSH)


@pytest.mark.parametrize("flags", [["--user=1234"], ["--user=nobody", "--read-only"]])
def test_any_user_can_write_in_the_work_directory(run, flags):
    assert run(TLS, *SHELL, *flags, "-c", "touch a && pwd").outputs == ["/workspace"]


def test_a_session_goes_back_forks_and_gives_a_report(cellkeep, on_engine, tmp_path):
    place = ("--docker", "--image", "cellkeep-test")
    go_back_fork_and_report(cellkeep, place, os.environ | TLS, tmp_path)
    wait_until(lambda: not on_engine(), on_engine)


def test_a_wheel_comes_over_the_link_from_the_callers_index(run, tmp_path):
    web.write_index(tmp_path)
    with web.Server(web.Site, tmp_path) as site:
        env = TLS | {"PIP_INDEX_URL": f"http://127.0.0.1:{site.port}/simple"}
        blocks = ["-c", "%pip install -q tiny", "-c", "import tiny; tiny.value"]
        assert run(env, "--allow-host=pypi", *blocks).outputs[1] == "7"


def test_a_bind_dir_is_a_mount_there_and_is_not_copied(run, tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    for folder in here, there:
        folder.mkdir()
        (folder / folder.name).touch()
    done = run(TLS, *SHELL, "--work-dir", here, "--bind-dir", there, "-c", "ls *here; touch made")
    assert done.outputs == ["there"]
    assert (there / "made").exists() and not (here / "made").exists()


def test_a_context_brings_its_own_certificates(run, bed, tmp_path):
    env = {"DOCKER_CONFIG": str(tmp_path), "DOCKER_HOST": "", "DOCKER_CERT_PATH": "/nonexistent"}
    files = ",".join(f"{name}={bed}/pki/{name}.pem" for name in ("ca", "cert", "key"))
    create = ["docker", "--config", tmp_path, "context", "create", "far", "--docker"]
    subprocess.run([*create, f"host={TLS['DOCKER_HOST']},{files}"], check=True)
    assert reaches_engine(run, env | {"DOCKER_CONTEXT": "far"})


def test_doctor_asks_the_same_engine(run):
    report = json.loads(run(SSH, verb=["doctor", "--json"]).printed)["docker"]
    assert (report["endpoint"], report["leftovers"]) == (SSH["DOCKER_HOST"], [])


def test_an_image_is_built_over_ssh(start):
    """The bed has no package index, so this goes no further than the recipe's first step."""
    process = start(SSH, "minimal", "--base", "cellkeep-test", verb=["image", "build"])
    assert any("FROM" in line for line in process.stderr)


def test_a_sockets_path_stays_text_in_the_far_shell(run, bed):
    link = bed / "home" / 'it\'s $(id) `id`;\\ "so"'
    link.symlink_to("/run/docker.sock")
    try:
        host = f"ssh://remote@{ADDRESS}:22" + str(link).replace(" ", "%20")
        assert reaches_engine(run, {"DOCKER_HOST": host})
    finally:
        link.unlink()


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"DOCKER_HOST": "ssh://unknown"}, "Host key verification failed"),
        ({"DOCKER_HOST": "ssh://nobody@remote"}, "use a key or an agent"),
        ({"DOCKER_HOST": "ssh://bare@remote"}, "needs the docker command"),
        ({"DOCKER_HOST": "ssh://remote/nonexistent"}, "needs a running engine"),
        ({"DOCKER_HOST": "ssh://remote:1"}, "Connection refused"),
        ({"DOCKER_HOST": "ssh://me:secret@remote"}, "cannot have a password"),
        (SSH | {"PATH": "/nonexistent"}, "cannot run the ssh program"),
        ({"DOCKER_HOST": f"tcp://{ADDRESS}:1"}, "cannot reach the Docker engine"),
        (TLS | {"DOCKER_TLS_VERIFY": ""}, "wants TLS"),
        (TLS | PLAIN, "does not answer in TLS"),
        (TLS | {"DOCKER_CERT_PATH": "/nonexistent"}, "no ca.pem in /nonexistent"),
    ],
)
def test_a_failure_names_its_cause_in_one_line(run, env, words):
    done = run(env, "-c", "1")
    assert (done.returncode, words in done.told, done.told.count("\n")) == (126, True, 1), done.told
    assert "secret" not in done.told


@pytest.mark.parametrize(
    ("replaced", "words"),
    [
        ({"ca.pem": "cert.pem"}, "cannot verify the certificate"),
        ({"cert.pem": None}, "wants a certificate"),
        ({"cert.pem": "server.pem", "key.pem": "server.key"}, "does not accept the certificate"),
        ({"key.pem": "server.key"}, "cannot use the certificate"),
    ],
)
def test_a_wrong_certificate_is_named(run, bed, tmp_path, replaced, words):
    for name in "ca.pem", "cert.pem", "key.pem":
        if source := replaced.get(name, name):
            shutil.copy(bed / "pki" / source, tmp_path / name)
    assert words in run(TLS | {"DOCKER_CERT_PATH": str(tmp_path)}, "-c", "1").told


@BOTH_WAYS
def test_a_client_killed_before_the_start_leaves_nothing(start, on_engine, helpers, way):
    # In whole seconds, it would take in the container of the test before.
    since = f"--since={time.time():.6f}"
    watch = ["docker", "events", since, "--filter=type=container", "--filter=event=create"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE) as events:
        process = start(way, *SHELL, "-c", "sleep 600")
        events.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        events.kill()
    assert on_engine()
    process.kill()
    wait_until(lambda: not on_engine() and not helpers())


@BOTH_WAYS
def test_after_a_silent_cut_nothing_is_left_on_either_side(start, bed, on_engine, helpers, way):
    process = start(way, *SHELL, "--link-timeout", "2", "-c", ":", "-c", "sleep 600")
    assert process.next()["status"] == "ok"
    subprocess.run([bed / "cut"], check=True)
    assert on_engine()
    before = set(Path(f"/proc/{process.pid}/task").glob("*/children"))
    children = [pid for listing in before for pid in listing.read_text().split()]
    ssh = [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "ssh\n"]
    assert len(ssh) == 2 * (way == SSH)
    process.kill()
    wait_until(lambda: not on_engine() and not any(map(is_running, ssh)))


def is_running(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


def test_a_block_ends_at_a_cut_and_the_next_gets_a_new_container(start, bed, on_engine):
    blocks = ["-c", "touch /tmp/a", "-c", "sleep 600", "-c", "ls /tmp"]
    process = start(TLS, *SHELL, "--link-timeout", "2", "--container-name", "same", *blocks)
    assert process.next()["status"] == "ok"
    wait_until(lambda: b"sleep 600" in subprocess.check_output(["docker", "top", "same"]))
    subprocess.run([bed / "cut"], check=True)
    assert process.next()["status"] == "died"
    subprocess.run([bed / "mend"], check=True)
    last = process.next()
    assert (last["status"], last["output"]) == ("ok", "")


@pytest.mark.parametrize("hidden", [None, "TMPDIR", "work"])
def test_a_local_engine_shares_only_what_is_the_same_on_both_sides(run, tmp_path, hidden):
    """As from inside a container: the engine lacks a folder, or has another at that path."""
    with tempfile.TemporaryDirectory() as temporary:
        folders = {"TMPDIR": temporary, "work": tmp_path / "work"}
        folders["work"].mkdir()
        mount = f"mount -t tmpfs none {folders[hidden]}" if hidden else ":"
        script = f'{mount} && echo given >work/in && "$@" && cat work/out >&2'
        under = ["unshare", "--mount", "sh", "-c", script, "-"]
        code = "print(open('in').read(), file=open('out', 'w'), flush=True)"
        done = run({"TMPDIR": temporary}, "--work-dir", "work", "-c", code, under=under)
    assert "given" in done.told
    assert ("Copying the work directory" in done.told) == bool(hidden)
