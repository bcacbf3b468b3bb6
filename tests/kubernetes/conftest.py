"""These tests need the variables that `tests/beds/cluster up` prints."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest
from suites import PATIENCE, wait_until

ROLE = Path(__file__).resolve().parents[2] / "packaging/kubernetes/role.yaml"


class Namespace:
    """One test's own, with the shipped Role and "restricted" enforced."""

    def __init__(self, bed, cellkeep, folder):
        self.bed, self.cellkeep, self.folder = bed, cellkeep, folder
        self.name = "test-" + secrets.token_hex(4)
        self.clients = []
        self.env = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
        self.env["CELLKEEP_TEST_MARK"] = self.name
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        rbac = "rbac.authorization.k8s.io"
        objects = [
            {"kind": "Namespace", "metadata": {"name": self.name, "labels": labels}},
            {
                "apiVersion": f"{rbac}/v1",
                "kind": "RoleBinding",
                "metadata": {"name": "cellkeep"},
                "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "cellkeep"},
                "subjects": [{"apiGroup": rbac, "kind": "User", "name": "tester"}],
            },
        ]
        texts = [json.dumps({"apiVersion": "v1", **one}) for one in objects]
        texts.insert(1, ROLE.read_text())
        self.admin("create", "-f-", text="#\n" + "\n---\n".join(texts))

    def admin(self, *words, text=None):
        command = [self.bed / "admin", "--namespace", self.name, *words]
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def pods(self):
        """All but the listener of the network's check, which may be on its way out."""
        pods = json.loads(self.admin("get", "pods", "-ojson"))["items"]
        return [pod for pod in pods if pod["spec"]["containers"][0]["command"][-1] != "listen"]

    def helpers(self):
        """The command lines of this test's processes on the client's side."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if f"MARK={self.name}".encode() in (process / "environ").read_bytes():
                    found[int(process.name)] = (process / "cmdline").read_text().split("\0")
            except OSError:
                continue
        return found

    def await_nothing_left(self):
        def left():
            return self.admin("get", "jobs,pods", "-oname") or self.helpers()

        wait_until(lambda: not left(), left)

    def template(self, spec, **metadata):
        path = self.folder / "a, template.json"
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        path.write_text(json.dumps(pod))
        return f"--pod-template={path}"

    def spawn(self, *words):
        pipe = subprocess.PIPE
        client = subprocess.Popen(
            [self.cellkeep, *words, "--namespace", self.name],
            env=self.env,
            cwd=self.folder,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
        )
        self.clients.append(client)
        return client

    def begin(self, *words):
        return self.spawn("run", "--kubernetes", "--image=cellkeep-test", "--json", *words)

    def results(self, client):
        out, err = client.communicate(timeout=PATIENCE)
        assert out, err
        return [json.loads(line) for line in out.splitlines()]

    def begin_busy(self, *words, then=()):
        """Returns a client and its Pod's name, once a first block has run and a second sleeps."""
        blocks = ["x = 1", "import time; time.sleep(600)", *then]
        client = self.begin(*words, "--keep-going", *(f"--code={code}" for code in blocks))
        # Byte by byte, since communicate() would miss what a buffer held.
        while (byte := os.read(client.stdout.fileno(), 1)) != b"\n":
            assert byte, client.stderr.read()
        return client, self.pods()[0]["metadata"]["name"]

    def refusal(self, *words):
        client = self.begin(*words, "-c", "1")
        out, err = client.communicate(timeout=PATIENCE)
        assert client.returncode != 0, out
        return out + err


@pytest.fixture
def namespace(cellkeep, tmp_path):
    if "CELLKEEP_TEST_CLUSTER" not in os.environ:
        pytest.skip("no test cluster; `./dev test kubernetes` starts one")
    namespace = Namespace(Path(os.environ["CELLKEEP_TEST_CLUSTER"]), cellkeep, tmp_path)
    yield namespace
    for client in namespace.clients:
        client.kill()
        client.communicate()
    namespace.await_nothing_left()
