import io
import json
import os
import re
import subprocess
import tarfile
import uuid

import pytest


@pytest.fixture(scope="session")
def docker(docker_image):
    """Runs the docker command, to see from outside what cellkeep did."""

    def run(*words, check=True, stdin=None):
        done = subprocess.run(["docker", *words], input=stdin, capture_output=True, timeout=300)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    return run


@pytest.fixture
def name(docker):
    """A name for a container, which is removed afterwards."""
    chosen = f"cellkeep-check-{uuid.uuid4().hex[:8]}"
    yield chosen
    docker("rm", "--force", "--volumes", chosen, check=False)


@pytest.fixture
def exists(docker):
    return lambda name: bool(docker("ps", "--all", "--quiet", "--filter", f"name=^{name}$"))


@pytest.fixture
def command(cellkeep, docker_image, tmp_path):
    def make(*words, image=docker_image):
        chosen = ["--image", image] if image else []
        output = ["--output-dir", tmp_path / "out"]
        return [cellkeep, "run", "--json", "--keep-going", "--docker", *chosen, *output, *words]

    return make


@pytest.fixture
def run(command):
    """Runs blocks in a container. The process that it returns has their `results`."""

    def run(*words, env=None, **image):
        done = subprocess.run(
            command(*words, **image),
            capture_output=True,
            text=True,
            timeout=180,
            env=os.environ | (env or {}),
        )
        done.results = [json.loads(line) for line in done.stdout.splitlines()]
        done.outputs = [
            result.get("output", result.get("fatal")).strip() for result in done.results
        ]
        return done

    return run


@pytest.fixture
def running(command):
    """Starts blocks, and returns the process once the first has given its result."""
    processes = []

    def start(*words, env=None):
        process = subprocess.Popen(
            command(*words), stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})
        )
        processes.append(process)
        process.next = lambda: json.loads(process.stdout.readline())
        assert process.next().get("status") == "ok"
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def shell_image(docker):
    """An image with sh and nothing else."""
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/sh"], text=True))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        for path in ["/bin/sh", *libraries]:
            tar.add(path)
    image = f"cellkeep-check-shell-{uuid.uuid4().hex[:8]}"
    docker("import", "-", image, stdin=archive.getvalue())
    yield image
    docker("rmi", "--force", image)
