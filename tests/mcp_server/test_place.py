"""Where a model's code runs when the server is given no place."""

import subprocess
from contextlib import contextmanager

import pytest
from suites import PATIENCE, PYTHON

from .client import Client, text_of


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "home/project").mkdir(parents=True)
    (tmp_path / "home/note").write_text("private words")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def serving_in(cellkeep, monkeypatch):
    @contextmanager
    def serve(folder, *flags):
        monkeypatch.chdir(folder)
        client = Client([cellkeep, "mcp", "--python", PYTHON, *flags], folder, subprocess.PIPE)
        client.description = client.ask("tools/list")["tools"][0]["description"]
        yield client
        assert client.close() == 0
        with client.process.stderr as log:
            client.log = log.read().decode()

    return serve


def read_note(client, home):
    return text_of(client.call("execute", code=f"open('{home}/note').read()"))


def test_code_has_the_current_folder_and_no_more(serving_in, home):
    with serving_in(home / "project") as client:
        assert "FileNotFoundError" in read_note(client, home)
        client.run("open('made', 'w').close()")
    assert (home / "project/made").exists()
    for told in (client.description, client.log):
        assert "sandbox" in told and f"the current folder, {home}/project" in told


@pytest.mark.parametrize("folder", [".", "..", "/", "/tmp"])
def test_a_folder_that_holds_too_much_gives_way_to_a_temporary_one(serving_in, home, folder):
    with serving_in(home / folder) as client:
        answer = read_note(client, home)
        assert "FileNotFoundError" in answer
        assert client.run("import os; os.listdir()") == "[]\n"
    for told in (answer, client.description, client.log):
        assert "a temporary one and not the current folder" in told


@pytest.mark.parametrize("flag", ["--sandbox", "--temporary-work-dir"])
def test_these_flags_ask_for_a_temporary_folder(serving_in, home, flag):
    (home / "project/file").touch()
    with serving_in(home / "project", flag) as client:
        assert "FileNotFoundError" in read_note(client, home)
        assert client.run("import os; os.listdir()") == "[]\n"


def test_the_host_has_to_be_asked_for(serving_in, home):
    with serving_in(home, "--unsafe-run-on-host") as client:
        assert "private words" in read_note(client, home)
    assert "no sandbox" in client.description


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ([], 126, "apt install bubblewrap"),
        (["--work-dir=."], 126, "apt install bubblewrap"),
        (["--sandbox=off"], 2, "--docker"),
        (["--connection-file=k.json"], 2, "already running"),
    ],
)
def test_without_a_sandbox_it_refuses_with_the_remedy(cellkeep, home, flags, code, cause):
    done = subprocess.run(
        [cellkeep, "mcp", *flags],
        cwd=home / "project",
        env={"PATH": str(home), "HOME": str(home)},
        input="",
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr and "--unsafe-run-on-host" in done.stderr
