"""What clusters, engines and runtimes do, but a real one will not do on demand."""

import http.server
import json
import os
import socketserver
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from suites import PATIENCE

KUBECTL = Path(__file__).with_name("scripted_kubectl.py")
IN_POD = Path(__file__).parents[2] / "executors/places/container/kubernetes"


def failed_start(cellkeep, *flags, **env):
    words = [cellkeep, "run", "--image=some/image", *flags, "-c", "1"]
    done = subprocess.run(
        words, env=os.environ | env, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 126, done.stderr
    return done.stderr


@pytest.fixture
def start_pod(cellkeep, tmp_path):
    (tmp_path / "kubectl").write_text(f"#!{sys.executable}\n{KUBECTL.read_text()}")
    (tmp_path / "kubectl").chmod(0o755)

    def start(busy_for="", retry_after="1"):
        env = {"PATH": str(tmp_path), "BUSY_FOR": busy_for, "RETRY_AFTER": retry_after}
        return failed_start(cellkeep, "--kubernetes", "--network=open", **env)

    return start


def test_a_busy_cluster_is_asked_again(start_pod):
    kinds = "events exec jobs pods watch"
    assert f"got here after {kinds}." in start_pod(kinds)


@pytest.mark.parametrize("kind", ["jobs", "exec"])
def test_a_cluster_that_is_busy_for_long_fails_the_start(start_pod, kind):
    assert "the cluster has too many requests" in start_pod(kind, retry_after="3600")


def test_a_sidecars_image_does_not_end_the_wait_for_ours(start_pod):
    assert "Pulling the image of cellkeep" in start_pod()


OLDER_GVISOR = """
import os, runpy, socket, struct, sys
socket.socket.getsockopt = lambda *_: struct.pack("3i", os.getpid(), os.getuid(), os.getgid())
runpy.run_path(sys.argv.pop(1))
"""


def test_a_pod_ends_with_its_supervisor_where_peers_are_not_known():
    with tempfile.TemporaryDirectory() as folder:
        hold = [sys.executable, "-c", OLDER_GVISOR, IN_POD / "hold.py", folder, "600"]
        with subprocess.Popen(hold) as main:
            try:
                boot = [sys.executable, IN_POD / "boot.py", folder, "600"]
                subprocess.run(boot, input=b"", capture_output=True, timeout=PATIENCE)
                assert main.wait(PATIENCE) == 0
            finally:
                main.kill()


@pytest.mark.parametrize(
    ("info", "options"),
    [({}, "exec,uid=1234,mode=755"), ({"BuildahVersion": "1.28"}, "exec,U,notmpcopyup,mode=755")],
    ids=["docker", "podman"],
)
def test_an_engine_is_asked_for_a_tmpfs_in_its_own_words(cellkeep, info, options):
    asked = []

    class Engine(http.server.BaseHTTPRequestHandler):
        def answer(self, status, body):
            self.send_response_only(status)
            self.send_header("Api-Version", "1.41")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            self.answer(200, info)

        def do_DELETE(self):
            self.answer(404, {})

        def do_POST(self):
            """It names the folders that it cannot mount, as an engine on another machine does."""
            host = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["HostConfig"]
            asked.append(host["Tmpfs"])
            self.answer(500, {"message": f"cannot mount {host['Mounts']} {host['Binds']}"})

    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/engine", Engine) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            flags = ["--docker", "--read-only", "--user=1234"]
            failed_start(cellkeep, *flags, DOCKER_HOST=f"unix://{folder}/engine")
        finally:
            server.shutdown()
    assert asked[-1]["/workspace"] == options
