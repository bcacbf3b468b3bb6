"""session set-value and get-value."""

import json
import signal

import pytest


@pytest.fixture
def session(command):
    command("session", "start", "s")


def get(command, expression):
    return json.loads(command("session", "get-value", "s", expression).stdout)


def test_json_goes_in_and_out_and_into_an_export(command, session):
    value = {"text": 'é "quoted" \\ \n 😀', "list": [1.5, None, 2**70]}
    assert command("session", "set-value", "s", "a", json.dumps(value)).stdout == ""
    command("session", "set-value", "s", "b", input="\ufeff[\r\n-1\r\n]\r\n")
    command("session", "set-value", "s", "c", '{"$cellkeep": "tuple", "value": [1]}')
    assert get(command, "[a, b, type(c).__name__]") == [value, [-1], "tuple"]

    command("session", "export", "s", "out.ipynb")
    first, second, remark = command.notebook("out.ipynb").cells
    replayed = {}
    exec(f"{first.source}\n{second.source}", replayed)
    assert (replayed["a"], replayed["b"]) == (value, [-1])
    assert remark.source.startswith("`c` was set from outside")


def test_binary_parts_go_to_a_file_and_back_but_not_to_a_terminal(command, session):
    path = command.folder / "value"
    with path.open("wb") as file:
        command("session", "get-value", "s", "{1: bytes(range(256)) * 9999}", stdout=file)
    with path.open("rb") as file:
        command("session", "set-value", "s", "back", stdin=file, input=None)
    assert get(command, "back == {1: bytes(range(256)) * 9999}") is True
    terminal = command.terminal("session", "get-value", "s", "back")
    assert terminal.finish() == 2
    assert "binary parts" in terminal.lines()[0]


def test_failures_name_the_cause_and_leave_the_session(command, session):
    assert "NameError" in command.refuses("session", "get-value", "s", "missing")
    assert "type module" in command.refuses("session", "get-value", "s", "__import__('os')")
    assert "not valid JSON" in command.refuses("session", "set-value", "s", "x", "words")
    slow = ("session", "get-value", "s", "open('slow.reached', 'w'), __import__('time').sleep(99)")
    process = command.spawn(*slow)
    command.reached("slow")
    process.send_signal(signal.SIGINT)
    assert process.wait() != 0
    assert "timed out" in command.refuses(*slow, "--timeout=0.2", code=1)
    assert get(command, "1") == 1
