"""What a container is like, by default and with each option."""

import functools
import http.server
import json
import os
import shutil
import subprocess
import tempfile
import threading
import zipfile
from pathlib import Path

import pytest

WAIT = ["-c", "pass", "-c", "import time; time.sleep(60)"]
OTHER_UID = 54321


def inspect(docker, name):
    return json.loads(docker("inspect", name))[0]


def test_the_defaults_are_closed(running, docker, name):
    running("--container-name", name, *WAIT, env={"SECRET_TOKEN": "x", "TZ": "Asia/Tokyo"})
    container = inspect(docker, name)
    host = container["HostConfig"]
    assert (host["NetworkMode"], host["CapDrop"], host["Init"]) == ("none", ["ALL"], True)
    assert host["SecurityOpt"] == ["no-new-privileges"]
    assert host["PidsLimit"] == 1024
    half = int(docker("info", "--format", "{{.MemTotal}}")) // 2
    assert host["Memory"] == half
    assert host["MemorySwap"] in (half, -1)
    assert container["Config"]["User"] == f"{os.getuid()}:{os.getgid()}"
    assert "TZ=Asia/Tokyo" in container["Config"]["Env"]
    assert "SECRET_TOKEN" not in str(container)


def test_limits_and_privileges_can_be_changed(running, docker, name):
    limits = ["--memory", "512m", "--cpus", "1.5", "--pids-limit", "99", "--runtime", "runc"]
    privileges = ["--cap-add", "default", "--cap-add", "SYS_PTRACE", "--new-privileges"]
    running("--container-name", name, *limits, *privileges, *WAIT)
    host = inspect(docker, name)["HostConfig"]
    assert (host["Memory"], host["NanoCpus"], host["PidsLimit"]) == (512 << 20, 1.5e9, 99)
    assert not host["CapDrop"]
    assert not host["SecurityOpt"]
    assert host["CapAdd"] in (["SYS_PTRACE"], ["CAP_SYS_PTRACE"])


def test_volumes_hosts_variables_and_the_init_command(run, tmp_path):
    for folder in ("fixed", "open"):
        (tmp_path / folder).mkdir()
    (tmp_path / "fixed/a").write_text("given")
    done = run(
        *("--volume", f"{tmp_path}/fixed:/fixed:ro", "--volume", f"{tmp_path}/open:/open"),
        *("--add-host", "db.test:127.0.0.9", "--env", "A=$(b) 'c'", "--init", "echo x >> /tmp/i"),
        *("-l", "sh", "-c", "cat /fixed/a; echo made > /open/b", "-c", "touch /fixed/b"),
        *("-c", 'grep db.test /etc/hosts | cut -f1; echo "$A"; cat /tmp/i'),
    )
    assert done.outputs[0] == "given"
    assert "Read-only" in done.outputs[1]
    assert done.outputs[2] == "127.0.0.9\n$(b) 'c'\nx"
    assert (tmp_path / "open/b").read_text() == "made\n"


def test_a_read_only_root_still_plots(run):
    plot = "import matplotlib.pyplot as plt; plt.plot([1]); plt.show()"
    done = run("--read-only", "-c", "open('/etc/x', 'w')", "-c", plot)
    assert "Read-only" in done.outputs[0]
    assert [Path(path).suffix for path in done.results[1]["files"]] == [".png"]


def test_the_bind_dir_is_what_gets_mounted(run, tmp_path):
    (tmp_path / "theirs").mkdir()
    run("--work-dir", tmp_path / "ours", "--bind-dir", tmp_path / "theirs", "-c", "open('f', 'w')")
    assert (tmp_path / "theirs/f").exists()


@pytest.mark.parametrize("kernel", [[], ["--kernel", "python3"]])
def test_tcp_is_published_on_loopback_alone(running, docker, name, kernel):
    tcp = ["--transport", "tcp", "--network", "bridge", "--container-name", name]
    process = running(*tcp, *kernel, "-c", "1", "-c", "import os; os._exit(3)", "-c", "2", *WAIT)
    assert [process.next()["status"] for _ in range(2)] == ["died", "ok"]
    bindings = inspect(docker, name)["NetworkSettings"]["Ports"].values()
    assert [port["HostIp"] for ports in bindings for port in ports] == ["127.0.0.1"] * 5


@pytest.mark.parametrize("kind", [[], ["--kernel", "python3"], ["--executor", "command"]])
def test_running_out_of_memory_is_named(run, kind):
    hog = "a = [b'x' * 2**24 for _ in range(200)]"
    kill = "import os; os.kill(os.getpid(), 9)"
    done = run(*kind, "--memory", "200m", "-c", hog, "-c", kill, "-c", "print('on')")
    assert (done.results[0]["status"], done.results[0]["exit_code"]) == ("died", 137)
    assert "out of memory (the limit is 200 MiB" in done.outputs[0]
    assert "out of memory" not in done.outputs[1]
    assert done.outputs[2] == "on"


def test_another_kernelspec_is_found_in_the_image(run, tmp_path):
    argv = ["python", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "language": "python", "env": {"MARK": "mine"}}
    (tmp_path / "kernel.json").write_text(json.dumps(spec))
    volume = f"{tmp_path}:/usr/local/share/jupyter/kernels/mine:ro"
    code = "import os; print(os.environ['MARK'], os.getcwd())"
    assert run("--kernel", "mine", "--volume", volume, "-c", code).outputs == ["mine /workspace"]
    assert "no kernel named 'mine'" in run("--kernel", "mine", "-c", "1").stderr


@pytest.fixture
def run_as_user(cellkeep, docker_image):
    """Runs blocks as a user other than root, in a work directory of that user's."""
    uid = os.getuid() or OTHER_UID
    groups = [os.stat("/var/run/docker.sock").st_gid]
    who = {} if os.getuid() else {"user": uid, "group": uid, "extra_groups": groups}
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, uid, -1)
        program = shutil.copy(cellkeep, home)

        def run(*words, work_dir=("--work-dir", f"{home}/work")):
            place = ["--docker", "--image", docker_image, *work_dir]
            done = subprocess.run(
                [program, "run", *place, *words],
                env={"HOME": home, "TMPDIR": home},
                capture_output=True,
                text=True,
                timeout=120,
                **who,
            )
            assert done.returncode == 0, done
            return done.stdout

        run.uid, run.work = uid, Path(home, "work")
        yield run


@pytest.mark.parametrize("kind", [[], ["--kernel", "python3"], ["--executor", "command"]])
def test_files_belong_to_a_caller_who_is_not_root(run_as_user, kind):
    run_as_user(*kind, "-c", "open('a', 'w').close()", "-l", "sh", "-c", "mkdir d; touch d/b")
    made = {path.name: path.stat().st_uid for path in run_as_user.work.rglob("*")}
    assert made == dict.fromkeys("adb", run_as_user.uid)


@pytest.mark.parametrize("user", ["0", "nobody"])
def test_a_kernel_of_another_user_is_reached(run_as_user, user):
    code = "import os; print(os.getuid() == 0, oct(os.umask(0)))"
    assert run_as_user("--user", user, "-c", code) == f"{user == '0'} 0o22\n"


@pytest.mark.parametrize("user", ["0", "nobody"])
def test_what_another_user_made_goes_with_a_temporary_work_directory(run_as_user, user):
    code = "mkdir -p a/b && touch a/b/c"
    run_as_user("--user", user, "--executor", "command", "-l", "sh", "-c", code, work_dir=())
    assert [path.name for path in run_as_user.work.parent.iterdir()] == ["cellkeep"]


@pytest.fixture
def wheel_url(tmp_path):
    files = {
        "tiny.py": "value = 7",
        "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(tmp_path / "tiny-1-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("kernel", [[], ["--kernel", "python3"]])
def test_pip_installs_for_a_user_who_is_not_root(run_as_user, wheel_url, kernel):
    install = f"pip install -q --no-index --find-links {wheel_url} tiny"
    blocks = ["-l", "sh", "-c", install, "-l", "python", "-c", "import tiny; tiny.value"]
    assert run_as_user(*kernel, "--network", "host", *blocks).endswith("7\n")


def test_pip_without_a_network_names_the_flag(run, wheel_url):
    done = run("-l", "sh", "-c", f"pip install --no-index --find-links {wheel_url} tiny")
    assert done.results[0]["status"] == "error"
    assert "--network bridge" in done.outputs[0].splitlines()[-1]


def test_a_restart_keeps_the_containers_files(cellkeep, docker_image):
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"CELLKEEP_SESSION_DIR": f"{folder}/s"}

        def call(*words):
            return subprocess.check_output([cellkeep, *words], env=env, text=True, timeout=120)

        call("session", "start", "a", "--docker", "--image", docker_image)
        try:
            call("run", "--session", "a", "-c", "x = open('/tmp/f', 'w').write('here')")
            call("session", "restart", "a")
            code = "print('x' in dir(), open('/tmp/f').read())"
            assert call("run", "--session", "a", "-c", code) == "False here\n"
        finally:
            call("session", "stop", "a")


@pytest.mark.parametrize("folder", ["/workspace", "/var/tmp"])
def test_running_out_of_disk_is_named(run, folder):
    fill = f"""
import time
for n in range(4000):
    open(f'{folder}/{{n}}', 'wb').write(bytes(2**19))
    time.sleep(0.005)
time.sleep(30)"""
    done = run("--disk=20m", "-c", "x = 42", "-c", fill, "-c", "x")
    assert "ran out of disk space (the limit is 20 MiB; see --disk)" in done.outputs[1]
    assert done.outputs[2].startswith("42")
