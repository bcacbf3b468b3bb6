"""Finding the engine, and an engine that is missing, odd or stuck."""

import contextlib
import hashlib
import http.server
import json
import os
import select
import socket
import socketserver
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from suites import wait_until

REAL = "/var/run/docker.sock"


@pytest.fixture
def serve():
    """Serves a handler class on a Unix socket, and returns the DOCKER_HOST for it."""
    with contextlib.ExitStack() as stack:

        def start(handler):
            path = f"{stack.enter_context(tempfile.TemporaryDirectory())}/engine"
            server = stack.enter_context(socketserver.ThreadingUnixStreamServer(path, handler))
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            return {"DOCKER_HOST": f"unix://{path}"}

        yield start


def relay(flowing):
    """Passes everything on to the real engine while the event is set."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as engine, contextlib.suppress(OSError):
                engine.connect(REAL)
                other = {engine: self.request, self.request: engine}
                while source := select.select(list(other), [], [])[0][0]:
                    flowing.wait()
                    if not (data := source.recv(65536)):
                        return
                    other[source].sendall(data)

    return Relay


def scripted(version, info, stream=""):
    """An engine with no images, whose pulls give `stream`."""

    class Engine(http.server.BaseHTTPRequestHandler):
        requests = []  # noqa: RUF012

        def do_GET(self):
            self.requests.append(self.path)
            body = (stream if "/create" in self.path else json.dumps(info)).encode()
            self.send_response_only(404 if self.path.endswith("/json") else 200)
            self.send_header("Api-Version", version)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    return Engine


@pytest.mark.parametrize(
    ("host", "words"),
    [
        ("unix:///nonexistent/docker.sock", "no Docker engine is running"),
        ("npipe:////./pipe/docker_engine", "address is unix://PATH"),
        ("ssh://", "address is unix://PATH"),
    ],
)
def test_an_engine_out_of_reach_gets_one_line(run, host, words):
    done = run("-c", "1", env={"DOCKER_HOST": host})
    assert done.returncode == 126
    assert words in done.stderr
    assert host in done.stderr
    assert done.stderr.count("\n") == 1


def test_no_permission_on_the_socket(command, serve):
    env = serve(scripted("1.41", {}))
    path = Path(env["DOCKER_HOST"].removeprefix("unix://"))
    path.chmod(0)
    powerless = [] if os.getuid() else ["setpriv", "--bounding-set=-all"]
    done = subprocess.run(
        [*powerless, *command("-c", "1")], env=os.environ | env, capture_output=True
    )
    assert b"no permission to use the Docker engine" in done.stderr


@pytest.mark.parametrize(
    ("offered", "used"), [("1.40", "1.40"), ("1.44", "1.44"), ("1.99", "1.47")]
)
def test_the_version_is_negotiated_and_errors_in_a_stream_count(run, serve, offered, used):
    stream = '{"status": "Waiting"}\r\n{"errorDetail": {"message": "disk is full"}}'
    engine = scripted(offered, {}, stream)
    done = run("-c", "1", env=serve(engine), image="some/image")
    assert "cannot pull the image some/image: disk is full" in done.stderr
    assert engine.requests[-1] == f"/v{used}/images/create?fromImage=some%2Fimage%3Alatest"


def test_the_default_images(run, serve):
    engine = scripted("1.41", {}, '{"error": "no"}')
    done = run("--executor", "command", "-c", "1", env=serve(engine), image=None)
    assert "cannot pull the image python:3.14-slim" in done.stderr
    done = run("-c", "1", env=serve(engine), image=None)
    assert "Building the image cellkeep-data on python:3.14-slim" in done.stderr
    images = Path(__file__).parents[2] / "images"
    recipes = [images / "data.Dockerfile", images / "minimal.Dockerfile"]
    assert {"ARG BASE=python:3.14-slim\n" in path.read_text() for path in recipes} == {True}


@pytest.mark.parametrize(
    ("status", "amounts", "shown"),
    [
        ("Downloading", {"current": 2_000_000, "total": 9_000_000}, "2 of 9 MB"),
        ("Downloading", {"current": 2_000_000}, "2 MB"),
        ("Extracting", {"current": 3, "units": "s"}, "3 s"),
    ],
)
def test_a_pull_tells_every_step_but_few_amounts(run, serve, status, amounts, shown):
    steps = [{"status": status, "id": layer, "progressDetail": amounts} for layer in "ab" * 250]
    done = {"status": "Pull complete", "progressDetail": {"hidecounts": True}}
    steps += [done | {"id": layer} for layer in "ab"]
    engine = scripted("1.47", {}, "".join(json.dumps(step) + "\r\n" for step in steps))
    told = run("-c", "1", env=serve(engine), image="some/image").stderr
    assert f"a: {status}, {shown}\n" in told and told.count(status) < 50
    assert "a: Pull complete\n" in told and "b: Pull complete\n" in told


@pytest.mark.parametrize(
    ("info", "words"),
    [({"Architecture": "s390x"}, "runs linux on s390x"), ({"OSType": "windows"}, "runs windows")],
)
def test_another_processor_or_system_is_refused_at_once(run, serve, info, words):
    engine = scripted("1.45", info)
    assert words in run("-c", "1", env=serve(engine)).stderr
    assert engine.requests == ["/_ping", "/v1.45/info"]


def refusing_to_attach(info, otherwise=None):
    """An engine that has the image, and keeps the description of the container.

    It makes that as asked, but for `otherwise`: members of HostConfig, Config or the whole.
    """

    class Engine(scripted("1.41", info)):
        def answer(self, status, value):
            body = json.dumps(value)
            head = f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n\r\n"
            self.wfile.write((head + body).encode())

        def describe(self):
            host, changes = Engine.container["HostConfig"], otherwise or {}
            mounts = [{"Destination": mount["Target"], "RW": True} for mount in host["Mounts"]]
            return {
                "HostConfig": host | changes,
                "Config": Engine.container | changes,
                "Mounts": mounts + changes.get("Mounts", []),
            }

        def do_GET(self):
            if self.path.endswith("/containers/c0ffee/json"):
                return self.answer(200, self.describe())
            return self.answer(200, {}) if "/images/" in self.path else super().do_GET()

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "/containers/create" in self.path:
                Engine.container = json.loads(body)
            if "/attach" in self.path:
                return self.answer(409, {"message": "the runtime is missing"})
            return self.answer(200, {"Id": "c0ffee"})

        do_PUT = do_DELETE = do_POST

    return Engine


@pytest.mark.parametrize("sign", [{"SecurityOptions": ["name=rootless"]}, {"Rootless": True}])
def test_a_rootless_engine_is_known_by_either_sign(run, serve, sign):
    engine = refusing_to_attach({**sign, "CgroupVersion": "1", "MemTotal": 2**30})
    assert "attach to the container: the runtime is missing" in run("-c1", env=serve(engine)).stderr
    assert (engine.container["User"], engine.container["HostConfig"]["Memory"]) == ("0:0", 0)
    assert "cannot apply --memory" in run("--memory=1g", "-c1", env=serve(engine)).stderr


@pytest.mark.parametrize(
    ("flags", "otherwise", "words"),
    [
        (["--runtime=runsc"], {"Runtime": "runc"}, "apply --runtime"),
        (["--gpus=all"], {"DeviceRequests": None}, "apply --gpus"),
        ([], {"NetworkMode": "bridge"}, "apply --network"),
        (["--network=inner"], {"NetworkMode": "bridge"}, "apply --network"),
        ([], {"PortBindings": {"80/tcp": [{"HostPort": "80"}]}}, "publish only"),
        (["--add-host=a.test:127.0.0.9"], {"ExtraHosts": []}, "apply --add-host"),
        ([], {"Privileged": True}, "keep the container unprivileged"),
        ([], {"CapDrop": ["CHOWN"]}, "drop all capabilities"),
        ([], {"CapAdd": ["CAP_SYS_ADMIN"]}, "give just the capabilities"),
        (["--cap-add=chown"], {"CapAdd": None}, "give just the capabilities"),
        ([], {"SecurityOpt": ["no-new-privileges:false"]}, "apply no-new-privileges"),
        ([], {"PidMode": "host"}, "keep the host's processes"),
        ([], {"IpcMode": "host"}, "keep the host's shared memory"),
        ([], {"Devices": [{"PathOnHost": "/dev/fuse"}]}, "keep the host's devices"),
        (["--read-only"], {"ReadonlyRootfs": False}, "apply --read-only"),
        ([], {"Memory": 0}, "apply --memory:"),
        ([], {"MemorySwap": -1}, "apply --memory to swap"),
        (["--cpus=1"], {"NanoCpus": 0}, "apply --cpus"),
        ([], {"PidsLimit": None}, "apply --pids-limit"),
        ([], {"Init": None}, "apply --docker-init"),
        ([], {"AutoRemove": False}, "arrange to remove"),
        ([], {"LogConfig": {"Type": "journald"}}, "turn off its log"),
        (["--user=7"], {"User": "root"}, "apply --user"),
        (["--volume=/tmp:/fixed:ro"], {}, "mount /fixed as asked"),
        (["--volume=/tmp:/labelled:z"], {}, "mount /labelled as asked"),
        ([], {"Mounts": [{"Type": "bind", "Destination": "/home"}]}, "keep the host's files"),
    ],
)
def test_a_container_that_is_not_as_asked_never_starts(run, serve, flags, otherwise, words):
    engine = refusing_to_attach({"MemTotal": 2**30, "SwapLimit": True}, otherwise)
    assert f"did not {words}" in run(*flags, "-c1", env=serve(engine)).stderr


def test_an_engine_that_refuses_no_new_privileges_is_named(run, serve):
    said = b"exec /sbin/docker-init: operation not permitted\n"

    class Snap(refusing_to_attach({})):
        def do_POST(self):
            if "/attach" not in self.path:
                return super().do_POST()
            frame = b"\2\0\0\0" + len(said).to_bytes(4, "big") + said
            return self.wfile.write(b"HTTP/1.1 101 UPGRADED\r\n\r\n" + frame)

    told = run("-c1", env=serve(Snap)).stderr
    assert "snap" in told and "--new-privileges" in told and said.decode() in told
    assert "snap" not in run("--new-privileges", "-c1", env=serve(Snap)).stderr


def test_contexts_choose_the_engine(run, serve, tmp_path):
    engine = scripted("1.10", {})
    meta = tmp_path / "contexts/meta" / hashlib.sha256(b"mine").hexdigest() / "meta.json"
    meta.parent.mkdir(parents=True)
    meta.write_text(json.dumps({"Endpoints": {"docker": {"Host": serve(engine)["DOCKER_HOST"]}}}))
    (tmp_path / "config.json").write_text('\ufeff{"currentContext": "mine"}\r\n')
    env = {"DOCKER_CONFIG": str(tmp_path), "DOCKER_HOST": ""}
    assert "API 1.40 or later" in run("-c", "1", env=env).stderr
    assert "no Docker context named 'b'" in run("-c", "1", env=env | {"DOCKER_CONTEXT": "b"}).stderr
    assert run("-c", "1", env=env | {"DOCKER_CONTEXT": "default"}).outputs == ["1"]


def test_an_engine_that_stops_answering_mid_block(running, serve, name, exists):
    flowing = threading.Event()
    flowing.set()
    limits = ["--timeout", "2", "--grace", "0.2", "--start-timeout", "20"]
    blocks = ["-l", "sh", "-c", "true", "-c", "sleep 60", "-c", "true"]
    flags = ["--executor", "command", "--container-name", name]
    process = running(*flags, *limits, *blocks, env=serve(relay(flowing)))
    wait_until(lambda: "sleep 60" in subprocess.check_output(["docker", "top", name], text=True))
    flowing.clear()
    try:
        assert process.next()["status"] == "timeout"
        assert "does not answer" in process.next()["fatal"]
        assert process.wait(60) == 126
    finally:
        flowing.set()
    wait_until(lambda: not exists(name))


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--volume", "/nonexistent/cellkeep:/x"], 126, "/nonexistent/cellkeep"),
        (["--volume", "./nonexistent:/x"], 2, "cannot use the volume ./nonexistent"),
        (["--volume", "/tmp"], 2, "SOURCE:/TARGET"),
        (["--volume", "/tmp:/x:fast"], 2, "SOURCE:/TARGET"),
        (["--gpus", "some"], 2, "gpus is all"),
        (["--gpus", "device=nonexistent"], 126, "device"),
        (["--transport", "tcp"], 2, "add --network bridge"),
        (["--network", "nonexistent"], 126, "nonexistent"),
        (["--runtime", "nonexistent"], 126, "nonexistent"),
        (["--user", "nonexistent"], 126, "nonexistent"),
        (["--image", "../containers"], 2, "not an image's name"),
        (["--init", "echo oh; exit 4"], 126, "exited with code 4"),
    ],
)
def test_bad_options_leave_nothing(run, name, exists, flags, code, words):
    done = run("--container-name", name, *flags, "-c", "1")
    assert (done.returncode, words in done.stderr) == (code, True), done.stderr
    assert not exists(name)


def test_an_image_without_python_runs_shell_blocks_only(run, shell_image):
    assert "has no Python with ipykernel" in run("-c", "1", image=shell_image).stderr
    blocks = ["-l", "shell", "-c", "echo hi", "-l", "python", "-c", "1"]
    done = run("--executor", "command", *blocks, image=shell_image)
    assert [result["status"] for result in done.results] == ["ok", "unsupported"]
    assert done.outputs[0] == "hi"
