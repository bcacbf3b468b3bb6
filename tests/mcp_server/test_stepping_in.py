"""A person reaches the model's sessions with the `session` verbs, and the model hears of it."""

import json
import subprocess

import pytest
from suites import PATIENCE, wait_until

from .client import facts_of, text_of, until_file

TOLD = "Meanwhile the person who watches this session "


@pytest.fixture
def person(cellkeep, tmp_path, monkeypatch):
    monkeypatch.setenv("CELLKEEP_SESSION_DIR", str(tmp_path / "sessions"))

    def run(*arguments, code=0):
        done = subprocess.run(
            [cellkeep, *arguments], capture_output=True, text=True, timeout=PATIENCE, cwd=tmp_path
        )
        assert done.returncode == code, done.stderr
        return done.stdout

    return run


def listed(person):
    return [json.loads(line)["name"] for line in person("session", "list", "--json").splitlines()]


def test_sessions_are_listed_for_as_long_as_they_live(person, serve):
    first, second = serve(), serve()
    first.run("1")
    first.run("1", session="sales 2024/é")
    second.run("1")
    assert listed(person) == ["mcp-default", "mcp-default-2", "mcp-sales_2024___"]
    first.succeed("close_session", session="sales 2024/é")
    assert second.close() == 0
    wait_until(lambda: listed(person) == ["mcp-default"])


def test_the_model_hears_once_what_the_person_did(person, serve, tmp_path):
    model = serve()
    model.run("x = 1")
    model.run("x = 2")
    person("session", "rollback", "mcp-default", "--step", "1")
    assert person("run", "--session", "mcp-default", "-c", "y = x + 10\nprint(y)") == "11\n"
    (tmp_path / "notes.txt").write_text("hello")
    person("session", "put", "mcp-default", "notes.txt")
    person("session", "set-value", "mcp-default", "z", "5")
    person("session", "vars", "mcp-default")
    text = model.run("print(x, y, z)")
    assert text.startswith(f"1 11 5\n[cellkeep: {TOLD}rolled back from step 2 to step 1")
    assert 'then ran step 3, "y = x + 10\\nprint(y)"' in text
    assert 'then wrote the file "notes.txt"; then set the variable "z".' in text
    assert text.count("[cellkeep:") == 1
    assert model.run("print(x)") == "1\n"

    person("session", "restart", "mcp-default")
    assert TOLD + "restarted the kernel" in model.succeed("variables")


def test_what_the_model_has_yet_to_hear_outlasts_the_server(person, serve, tmp_path):
    flags = ("--state-dir", str(tmp_path / "state"))
    first = serve(*flags)
    first.run("rows = [1, 2]")
    person("session", "get-value", "mcp-default", "rows.pop() / 0", code=2)
    assert first.close() == 0
    second = serve(*flags)
    assert TOLD + 'evaluated "rows.pop() / 0".' in second.run("rows")
    assert second.close() == 0
    assert TOLD not in serve(*flags).run("rows")


def test_an_interrupted_or_stopped_call_is_answered(person, serve):
    model = serve()
    call = model.begin("execute", code=until_file("never"))
    model.wait_for_file()
    person("session", "interrupt", "mcp-default")
    result = model.result(call)
    assert facts_of(result)["status"] == "cancelled"
    assert TOLD + "interrupted your block" in text_of(result)

    (model.work_dir / "began").unlink()
    call = model.begin("execute", code=until_file("never"))
    model.wait_for_file()
    person("session", "stop", "mcp-default")
    assert "has stopped it" in text_of(model.result(call))
    text = model.succeed("execute", code="1")
    assert "began the new session" in text
    assert TOLD + "stopped it." in text
    assert listed(person) == ["mcp-default"]


def test_news_does_not_wait_in_a_result_that_is_never_collected(person, serve):
    model = serve()
    for tool in ("variables", "wait"):
        model.succeed("execute", code=until_file("never"), background=True)
        model.wait_for_file()
        (model.work_dir / "began").unlink()
        person("session", "interrupt", "mcp-default")
        person("session", "vars", "mcp-default")
        assert text_of(model.call(tool)).count(TOLD + "interrupted your block") == 1


def test_a_fork_has_the_name_that_the_person_gave_it(person, serve):
    model = serve()
    model.run("x = 1")
    person("session", "fork", "mcp-default", "mine")
    person("run", "--session", "mine", "-c", "x += 1")
    assert listed(person) == ["mcp-default", "mine"]
    assert person("session", "get-value", "mine", "x") == "2\n"
    assert model.run("print(x)") == "1\n"
