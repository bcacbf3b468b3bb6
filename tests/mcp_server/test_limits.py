"""A call loosens nothing that the server was started with."""

import pytest

from .client import facts_of


def test_timeout_can_only_be_shortened(serve):
    client = serve("--timeout", "2", "--executor", "command")
    schema = client.ask("tools/list")["tools"][0]["inputSchema"]
    assert schema["properties"]["timeout"]["maximum"] == 2
    for seconds in 2.01, 0, -1, 10**30:
        assert "at most 2" in client.fail(
            "execute", code="touch ran", language="sh", timeout=seconds
        )
    assert not (client.work_dir / "ran").exists()
    assert "2 s" in client.fail("execute", code="sleep 600", language="sh")
    assert "0.25 s" in client.fail("execute", code="sleep 600", language="sh", timeout=0.25)


def test_any_timeout_goes_where_the_server_has_none(serve):
    client = serve("--timeout", "0", "--executor", "command")
    assert client.run("echo hi", language="sh", timeout=9999) == "hi\n"
    assert "0 or more" in client.fail("execute", code="1", timeout=-1)


@pytest.mark.parametrize("name", ["docker", "network", "volume", "work_dir", "env"])
def test_options_are_not_arguments(shared, name):
    assert f"no argument '{name}'" in shared.fail("execute", code="1", **{name: "x"})


def test_atomic_stays_on(serve):
    client = serve("--atomic")
    assert facts_of(client.call("execute", code="1 / 0", atomic=False))["state"] == "restored"


def test_container(serve, docker_image):
    client = serve("--docker", "--image", docker_image)
    assert "no network" in client.ask("tools/list")["tools"][0]["description"]
    code = "import os, socket; os.getcwd(), [name for _, name in socket.if_nameindex()]"
    for session in "ab":
        assert client.run(code, session=session) == "('/workspace', ['lo'])\n"
    outside = client.work_dir.parent
    client.run(f"os.symlink({str(outside)!r}, 'link')", session="a")
    assert "link" in client.fail("export_notebook", path="link/a.ipynb", session="a")
    client.succeed("export_notebook", path="a.ipynb", session="a")
    assert list(outside.rglob("*.ipynb")) == [client.work_dir / "a.ipynb"]
