"""The tools on files, while a block runs in the background."""

import re
import subprocess
from pathlib import Path

import pytest
from suites import PYTHON, wait_until

from .client import text_of, until_file
from .conftest import launch

PLACES = {
    "host": [],
    "undoing": ["--undo-files"],
    "sandbox": ["--sandbox"],
    "copied": ["--env=CELLKEEP_TEST_PLACE=unshared"],
    "copied, undoing": ["--env=CELLKEEP_TEST_PLACE=unshared", "--undo-files"],
    "container": ["--docker"],
}


def start_block(client, code):
    client.run(until_file("end") + code, background=True)
    wait_until(lambda: "began" in client.succeed("list_files"))


@pytest.mark.parametrize("place", PLACES)
def test_files_go_in_and_out_in_every_place(cellkeep, tmp_path, request, place):
    image = ["--image", request.getfixturevalue("docker_image")] if place == "container" else []
    if place.startswith("copied"):
        cellkeep = Path(cellkeep).parent / "tests/cellkeep-unshared"
    client = launch(cellkeep, tmp_path, ["--max-output=1000", *PLACES[place], *image])
    [saved] = re.findall(r"/\S+/cellkeep-1-\w+\.txt", client.run("print('long' * 1000)"))
    client.succeed("write_file", path="log", content="first")
    start_block(client, "print(open('in/given').read())")
    assert client.succeed("read_file", path="log") == "first"
    assert client.succeed("read_file", path=saved).startswith("longlong")
    assert "No such file" in client.fail("read_file", path="none")
    assert "not inside" in client.fail("read_file", path="../x")
    client.succeed("write_file", path="in/given", content="handed over")
    client.succeed("write_file", path="end", content="")
    assert client.succeed("wait", seconds=600).startswith("handed over\n")
    assert client.run("sorted(os.listdir())") == "['began', 'end', 'in', 'log']\n"
    assert client.close() == 0
    assert (client.work_dir / "in/given").read_text() == "handed over"


def test_beside_an_attached_kernel(serve, tmp_path):
    connection = tmp_path / "kernel.json"
    (tmp_path / "work").mkdir()
    command = [PYTHON, "-m", "ipykernel_launcher", "-f", connection]
    with subprocess.Popen(command, cwd=tmp_path / "work") as kernel:
        try:
            wait_until(lambda: connection.exists() and connection.read_text().endswith("}"))
            client = serve("--connection-file", connection)
            start_block(client, "print('ended')")
            client.succeed("write_file", path="end", content="")
            assert client.succeed("wait", seconds=600).startswith("ended\n")
        finally:
            kernel.kill()


def test_what_is_protected_stays_so(serve, tmp_path):
    (tmp_path / "work/.git").mkdir(parents=True)
    (tmp_path / "work/.git/config").touch()
    (tmp_path / "work/.env").write_text("KEY=private")
    client = serve("--sandbox")
    start_block(client, "")
    assert "private" not in text_of(client.call("read_file", path=".env"))
    client.fail("write_file", path=".git/config", content="changed")
    assert (tmp_path / "work/.git/config").read_text() == ""


def test_calls_keep_their_order_and_pass_blocks_that_wait(serve):
    client = serve()
    client.begin("execute", code=until_file("end"), background=True)
    client.begin("execute", code="print(open('n').read())", background=True)
    writes = [client.begin("write_file", path="n", content=str(n)) for n in range(5)]
    assert client.succeed("read_file", path="n").startswith("4")
    assert not any(client.result(number)["isError"] for number in writes)
    client.succeed("write_file", path="end", content="")
    client.succeed("wait", seconds=600)
    assert client.succeed("wait", seconds=600).startswith("4\n")


def test_a_close_amid_them_leaves_none_unanswered(serve):
    client = serve()
    start_block(client, "")
    calls = [client.begin("list_files") for _ in range(3)]
    client.succeed("close_session")
    for number in calls:
        assert "began" in text_of(client.result(number))
