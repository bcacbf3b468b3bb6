"""The command runs with a hosts file of its own and no DNS, so every name leads to loopback."""

import json
import os
import ssl
import subprocess

import pytest
import trustme
import web
from suites import PATIENCE, PYTHON

NAMES = ["site.test", "files.site.test", "other.test"]
NOT_INHERITED = ("PIP_", "UV_", "XDG_CONFIG_", "VIRTUAL_ENV", "CONDA_PREFIX")


class Caller:
    def __init__(self, command, place, folder):
        self.command, self.place, self.folder = command, place, folder
        self.hosts = folder / "hosts"
        self.hosts.write_text(f"127.0.0.1 localhost {' '.join(NAMES)}\n")
        (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(NOT_INHERITED) and not name.lower().endswith("_proxy")
        }
        self.env["XDG_CONFIG_HOME"] = str(folder / "config")

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)
        return str(self.folder / path)

    def line(self, *words):
        wrapper = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent"]
        for name in ("hosts", "nsswitch.conf"):
            wrapper += ["--ro-bind", self.folder / name, f"/etc/{name}"]
        output = ["--output-dir", self.folder / "out"]
        return [*wrapper, self.command, *words, *self.place, *output]

    def run(self, hosts, *blocks, flags=()):
        """Returns each block's output. A block that begins with ! is the shell's."""
        words = [*flags, *(f"--allow-host={host}" for host in hosts)]
        for block in blocks:
            words += ["-l", "sh" if block.startswith("!") else "python", "-c", block.lstrip("!")]
        self.done = subprocess.run(
            self.line("run", "--json", "--keep-going", *words),
            env=self.env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
        )
        self.results = [json.loads(line) for line in self.done.stdout.splitlines()]
        assert self.results, self.done.stderr
        return [result.get("output", result.get("fatal")).strip() for result in self.results]


@pytest.fixture
def place():
    """Tests of what differs from place to place override this."""
    return "sandbox"


@pytest.fixture
def caller(request, place, cellkeep, tmp_path, authority):
    if place == "docker":
        flags = ["--docker", "--image", request.getfixturevalue("docker_image")]
    elif place == "link":
        cellkeep = cellkeep.parent / "tests/cellkeep-unshared"
        flags = ["--docker", "--env=CELLKEEP_TEST_PLACE=unshared", "--python", PYTHON]
    else:
        flags = ["--sandbox", "--python", PYTHON]
    caller = Caller(cellkeep, flags, tmp_path)
    caller.env["SSL_CERT_FILE"] = caller.write("authority.pem", authority.cert_pem.bytes().decode())
    return caller


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*NAMES, "behind-proxy.test", "127.0.0.1").configure_cert(context)
    return context


@pytest.fixture(scope="session")
def content(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    web.write_index(folder)
    (folder / "hello").write_text("hello")
    return folder


@pytest.fixture
def site(content):
    with web.Server(web.Site, content) as server:
        yield server


@pytest.fixture
def secure_site(content, tls):
    with web.Server(web.Site, content, tls) as server:
        yield server
