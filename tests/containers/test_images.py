"""Pulling from a real registry, and building the shipped Dockerfiles."""

import base64
import json
import os
import socket
import subprocess
import uuid
from pathlib import Path

import pytest
from suites import wait_until

PASSWORD = "p?ss:w>rd~"
ECHO = ["--executor", "command", "-l", "sh", "-c", "echo hi"]


def stored_login(registry, password):
    return {"auths": {registry: {"auth": base64.b64encode(f"me:{password}".encode()).decode()}}}


@pytest.fixture
def private_image(docker, shell_image, tmp_path):
    """An image that only a registry with a password has."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    registry = f"127.0.0.1:{port}"
    (tmp_path / "users").write_bytes(subprocess.check_output(["htpasswd", "-Bbn", "me", PASSWORD]))
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "blobs")}},
        "http": {"addr": registry},
        "auth": {"htpasswd": {"realm": "tests", "path": str(tmp_path / "users")}},
    }
    (tmp_path / "registry.yml").write_text(json.dumps(settings))
    (tmp_path / "config.json").write_text(json.dumps(stored_login(registry, PASSWORD)))
    server = subprocess.Popen(["docker-registry", "serve", tmp_path / "registry.yml"])

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    image = f"{registry}/team/shell"
    try:
        wait_until(listening)
        for tag in (image, f"{image}:other"):
            docker("tag", shell_image, tag)
            docker("--config", tmp_path, "push", tag)
            docker("rmi", tag)
        yield image
    finally:
        server.kill()
        server.wait()
        docker("rmi", image, check=False)


def test_a_pull_uses_the_stored_login_and_takes_one_tag(run, docker, private_image, tmp_path):
    done = run(*ECHO, image=private_image, env={"DOCKER_CONFIG": str(tmp_path)})
    assert done.outputs == ["hi"]
    assert f"Pulling the image {private_image}" in done.stderr
    assert "Digest: sha256:" in done.stderr
    assert docker("images", "--format", "{{.Tag}}", private_image) == "latest"


def test_a_pull_asks_the_credential_helper(run, private_image, tmp_path):
    registry = private_image.split("/")[0]
    answer = json.dumps({"Username": "me", "Secret": PASSWORD})
    helper = tmp_path / "docker-credential-mine"
    helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {registry}' ] && echo '{answer}'\n")
    helper.chmod(0o755)
    (tmp_path / "config.json").write_text(json.dumps({"credHelpers": {registry: "mine"}}))
    env = {"DOCKER_CONFIG": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert run(*ECHO, image=private_image, env=env).outputs == ["hi"]


def test_docker_auth_config_comes_before_the_stored_login(run, private_image, tmp_path):
    registry = private_image.split("/")[0]

    def pull(variable):
        env = {"DOCKER_CONFIG": str(tmp_path), "DOCKER_AUTH_CONFIG": variable}
        return run(*ECHO, image=f"{private_image}:absent", env=env).stderr

    # Only one who is let in learns that the tag is absent.
    assert "unauthorized" in pull(json.dumps(stored_login(registry, "wrong")))
    for variable, warning in [
        (json.dumps(stored_login("elsewhere.invalid", "wrong")), None),
        ("{'auths': 'secret'}", "DOCKER_AUTH_CONFIG: it is not a JSON object"),
        (json.dumps({"auths": {registry: {"auth": "me:secret"}}}), "USER:PASSWORD in base64"),
    ]:
        told = pull(variable)
        assert "manifest unknown" in told and "secret" not in told
        assert warning in told if warning else "Ignoring" not in told
    (tmp_path / "config.json").unlink()
    assert "manifest unknown" in pull(json.dumps(stored_login(registry, PASSWORD)))


def test_a_failed_pull_names_its_cause(run, private_image, tmp_path):
    env = {"DOCKER_CONFIG": str(tmp_path)}
    done = run(*ECHO, image=f"{private_image}:absent", env=env)
    assert (done.returncode, "manifest unknown" in done.stderr) == (126, True)
    login = stored_login(private_image.split("/")[0], "wrong")
    (tmp_path / "config.json").write_text(json.dumps(login))
    assert "unauthorized" in run(*ECHO, image=private_image, env=env).stderr


@pytest.fixture
def tag(docker):
    chosen = f"cellkeep-check-{uuid.uuid4().hex[:8]}"
    yield chosen
    docker("rmi", chosen, check=False)


@pytest.fixture
def build(cellkeep, docker_image, tag):
    """Builds a shipped Dockerfile as `tag`, with pip and apt kept off the network."""
    subprocess.run([Path(__file__).parents[2] / "tools/test-image", "wheels"], check=True)

    def build(recipe):
        base = f"{docker_image}-offline"
        words = [cellkeep, "image", "build", recipe, "--base", base, "--tag", tag]
        done = subprocess.run(words, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return build


def test_the_minimal_image_builds(build, run, tag):
    assert "pip install --no-cache-dir ipykernel " in build("minimal")
    assert run("-c", "import ipykernel; 6 * 7", image=tag).outputs == ["42"]


def test_the_data_image_builds_and_draws_charts_without_a_network(build, run, tag):
    assert "pip install --no-cache-dir ipykernel numpy pandas matplotlib scipy " in build("data")
    code = """import altair, matplotlib, numpy, pandas, pyarrow, scipy
pyarrow.table(pandas.DataFrame({'n': numpy.arange(2)}))
altair.Chart(pandas.DataFrame({'n': [1, 2]})).mark_bar().encode(x='n')"""
    [line] = run("-c", code, image=tag).outputs
    assert line.startswith("[Vega chart (bar), saved ") and ".png and " in line
    title = "from matplotlib.figure import Figure; f = Figure(); f.suptitle('销售 売上げ 매출')"
    strict = "import io, warnings; warnings.filterwarnings('error', 'Glyph')"
    code = f"{strict}\n{title}\nf.savefig(io.BytesIO()); print('drawn')"
    assert run("-c", code, image=tag).outputs[-1].endswith("drawn")


def test_a_failed_build_is_an_error_and_leaves_no_container(cellkeep, docker, shell_image, tag):
    words = [cellkeep, "image", "build", "--base", shell_image, "--tag", tag]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.returncode == 126
    assert f"cannot build the image {tag}" in done.stderr
    assert "python3: not found" in done.stderr.split("cannot build")[1]
    assert not docker("ps", "--all", "--quiet", "--filter", f"ancestor={shell_image}")
