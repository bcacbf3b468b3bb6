"""The proxies that containers and builds are told of. Nothing here connects to one."""

import json
import os
import subprocess
import uuid

import pytest

PROXY = "http://me:secret@proxy.invalid:3128"
BARE = "http://proxy.invalid:3128"
LOCAL = "http://me:secret@127.0.0.1:3128"
ENGINE = "unix:///var/run/docker.sock"


def both_cases(**variables):
    return variables | {name.lower(): value for name, value in variables.items()}


def proxies_in(exported):
    """Reads what `export -p` prints."""
    pairs = (line.removeprefix("export ").partition("=") for line in exported.splitlines())
    return {name: value.strip("'") for name, _, value in pairs if name.lower().endswith("_proxy")}


@pytest.fixture
def configure(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", ENGINE)
    return lambda proxies: (tmp_path / "config.json").write_text(json.dumps({"proxies": proxies}))


@pytest.fixture
def container(run, shell_image):
    def start(*flags):
        done = run("--executor", "command", *flags, "-lsh", "-c", "export -p", image=shell_image)
        assert done.returncode == 0, done.stderr
        return proxies_in(done.outputs[0]), done.stderr

    return start


@pytest.fixture(scope="module")
def telltale_image(docker, shell_image, tmp_path_factory):
    """Its python3 prints the environment, and fails so that nothing is built."""
    folder = tmp_path_factory.mktemp("telltale")
    (folder / "python3").write_text("#!/bin/sh\nexport -p; exit 1\n")
    (folder / "python3").chmod(0o755)
    (folder / "Dockerfile").write_text(f"FROM {shell_image}\nCOPY python3 /bin/\n")
    image = f"cellkeep-check-{uuid.uuid4().hex[:8]}"
    docker("build", "--tag", image, folder)
    yield image
    docker("rmi", "--force", image)


@pytest.fixture
def build(cellkeep, telltale_image):
    def start(**env):
        words = [cellkeep, "image", "build", "--base", telltale_image, "--tag", "cellkeep-never"]
        done = subprocess.run(
            words, env=os.environ | env, capture_output=True, text=True, timeout=120
        )
        assert "export PATH=" in done.stderr, done.stderr
        notes = [line for line in done.stderr.splitlines() if "Leaving out" in line]
        return proxies_in(done.stderr.replace("cellkeep: ", "")), "\n".join(notes)

    return start


def test_only_a_container_with_a_network_gets_them(configure, container):
    settings = {"httpProxy": PROXY, "HttpsProxy": PROXY, "noProxy": "localhost", "ftpProxy": ""}
    configure({"default": settings, "tcp://elsewhere.invalid:2376": {"allProxy": PROXY}})
    expected = both_cases(HTTP_PROXY=BARE, HTTPS_PROXY=BARE, NO_PROXY="localhost")
    found, told = container("--network", "bridge")
    assert found == expected and "is kept from code" in told and PROXY not in told
    assert container() == ({}, "")


def test_the_engine_s_own_entry_and_then_env_take_precedence(configure, container):
    configure({"default": {"httpProxy": PROXY}, ENGINE: {"allProxy": PROXY, "httpsProxy": PROXY}})
    found, _ = container("--network", "bridge", "--env", "HTTPS_PROXY=")
    assert found == both_cases(ALL_PROXY=BARE) | {"HTTPS_PROXY": ""}


def test_a_loopback_proxy_is_only_for_the_host_s_network(configure, container):
    configure({"default": {"httpsProxy": LOCAL}})
    found, told = container("--network", "bridge")
    assert found == {} and "Leaving out httpsProxy" in told and "secret" not in told
    assert container("--network", "host")[0] == both_cases(HTTPS_PROXY="http://127.0.0.1:3128")


def test_a_setting_that_is_no_string_is_refused(configure, run):
    configure({"default": {"noProxy": ["a", "b"]}})
    done = run("--network", "bridge", "-c", "1")
    assert done.returncode == 126
    assert "noProxy in Docker's config.json must be a string" in done.stderr


def test_a_build_takes_config_json_and_then_the_environment(configure, build):
    configure({"default": {"httpsProxy": PROXY}})
    inherited = {
        "HTTP_PROXY": "http://localhost:secret@127.0.0.1.invalid",
        "http_proxy": "localhost.invalid:3128",
        "no_proxy": "localhost",
    }
    found = build(https_proxy=LOCAL, ALL_PROXY="socks5://proxy.invalid", **inherited)
    assert found == (both_cases(HTTPS_PROXY=PROXY) | inherited, "")


def test_a_build_gets_no_loopback_proxy(configure, build):
    settings = {
        "httpProxy": "http://0.0.0.0:3128",
        "ftpProxy": "http://proxy.localhost",
        "allProxy": "socks5h://localhost:1080",
    }
    inherited = {
        "HTTP_PROXY": LOCAL,
        "http_proxy": "LOCALHOST:3128",
        "HTTPS_PROXY": "http://[::1]:3128/",
        "https_proxy": "127.8.0.1:3128",
    }
    configure({"default": settings})
    found, told = build(**inherited)
    assert found == {} and "secret" not in told
    assert all(f"Leaving out {name}" in told for name in settings | inherited)
