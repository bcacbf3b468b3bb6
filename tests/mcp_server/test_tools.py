"""What each tool does and says."""

import base64
import re

import pytest

from .client import facts_of, text_of

PNG = b"\x89PNG\r\n\x1a\n"


def show(data, kind="image/png"):
    return f"display({{{kind!r}: {data}}}, raw=True)\n"


def tools_of(client):
    return {tool["name"]: tool for tool in client.ask("tools/list")["tools"]}


def test_error_keeps_the_variables(shared):
    shared.run("x = 5")
    assert shared.succeed("execute", code="x = 6").endswith("; x 5→6]")
    result = shared.call("execute", code="x += 1\n{}['key']")
    assert result["isError"]
    assert "KeyError: 'key'\n[cellkeep: failed with exit code 1; variables are as" in text_of(
        result
    )
    assert facts_of(result)["error"] == {"name": "KeyError", "value": "'key'"}
    assert facts_of(result)["state"] == "kept"
    assert shared.run("x") == "7\n"


def test_atomic(shared):
    shared.run("x = 1")
    result = shared.call("execute", code="x = 2; 1 / 0", atomic=True)
    assert facts_of(result)["state"] == "restored"
    assert "as the code left them" not in text_of(result)
    assert shared.run("x") == "1\n"


def test_crash_is_told_and_survived(shared):
    shared.run("x = 3")
    assert "SIGSEGV" in shared.fail("execute", code="import ctypes; ctypes.string_at(0)")
    assert shared.run("x") == "3\n"


def test_shell_block_and_its_files(shared):
    text = shared.fail("execute", code="echo hi | tee a.txt; exit 3", language="Bash")
    assert text.startswith("hi\n[cellkeep: ")
    assert text.endswith(
        "failed with exit code 3; variables are as the code left them; wrote a.txt]"
    )


def test_unknown_language(shared):
    assert "cobol" in shared.fail("execute", code="1", language="cobol")


def test_code_reaches_neither_stream_of_the_server(shared):
    code = "import os; os.write(1, b'\\xff\\0{\"id\": 1}\\n'); print(os.read(0, 9))"
    assert shared.run(code) == "\ufffd\0{\"id\": 1}\nb''\n"


def test_blank_optional_arguments_are_left_out(shared):
    shared.run("x = 4")
    assert shared.run("x", session="", language="", timeout=None, atomic=None) == "4\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "needs the argument 'code'"),
        ({"code": ["1"]}, "code must be a string"),
        ({"code": 1.5}, "code must be a string"),
        ({"code": float("nan")}, "code must be a string"),
        ({"code": "#" * (2**24 + 1)}, "16 MiB"),
        ({"code": "1", "timeout": "soon"}, "timeout must be a number"),
        ({"code": "1", "timeout": float("inf")}, "timeout must be a number"),
        ({"code": "1", "atomic": 1}, "atomic must be a boolean"),
        ({"code": "1", "session": "default\0b"}, "printable"),
        ({"code": "1", "session": "s" * 65}, "1 to 64"),
    ],
)
def test_bad_arguments(shared, arguments, cause):
    assert cause in shared.fail("execute", **arguments)


def test_image_comes_as_one_line_of_base64(shared):
    image = PNG + bytes(range(256))
    result = shared.call("execute", code=show(repr(base64.encodebytes(image).decode())))
    data = base64.b64encode(image).decode()
    assert result["content"][1:] == [{"type": "image", "mimeType": "image/png", "data": data}]


def test_images_that_a_model_would_refuse_are_left_out(shared):
    encoded = f"base64.b64encode({PNG!r} + bytes(%d)).decode()"
    bad = show(encoded % 4_000_000) + show("'no base64'") + show(encoded % 1, "image/jpeg")
    good = "".join(show(encoded % size) for size in range(11))
    result = shared.call("execute", code="import base64\n" + bad + good)
    assert [item["type"] for item in result["content"]] == ["text"] + ["image"] * 10
    assert "4 of the images left out" in text_of(result)


def test_variables(shared):
    shared.run(
        "import pandas as pd\nt = pd.DataFrame({'a': [1, 2], 'b': [0.5, 1]}); s = 'é'",
        session="listed",
    )
    listing = shared.succeed("variables", session="listed")
    assert re.search(r"^t +DataFrame +\[2, 2\] +\d+ +a: int64, b: float64$", listing, re.MULTILINE)
    assert re.search(r"^s +str +1 +\d+ +'é'$", listing, re.MULTILINE)


def test_checkpoint_rollback_and_restart(serve):
    client = serve()
    assert client.succeed("variables").startswith("There are no variables.\n[cellkeep: began")
    client.run("numbers = iter(range(9)); log = open('log', 'w')")
    client.succeed("checkpoint", label="loaded")
    for _ in range(2):
        assert client.run("next(numbers), next(numbers)") == "(0, 1)\n"
        client.run("echo more >> log", language="sh")
        assert "Not restored: file log" in client.succeed("rollback", label="loaded")
    assert "missing" in client.fail("rollback", label="missing")
    client.succeed("restart")
    assert "NameError" in client.fail("execute", code="numbers")
    assert "loaded" in client.fail("rollback", label="loaded")
    assert client.run("ls", language="sh") == "log\n"


def test_command_executor_offers_only_what_it_can_do(serve):
    client = serve("--executor", "command")
    tools = tools_of(client)
    assert list(tools) == [
        "execute",
        "export_notebook",
        "close_session",
        "write_file",
        "read_file",
        "list_files",
        "wait",
        "interrupt",
    ]
    assert "variables do not" in tools["execute"]["description"]
    assert "atomic" not in tools["execute"]["inputSchema"]["properties"]
    assert client.refusal("tools/call", name="restart")["code"] == -32602


def test_stock_kernel(serve):
    client = serve("--kernel", "python3")
    assert "checkpoint" not in tools_of(client)
    client.run("x = 2")
    assert client.run("x * 21") == "42\n"
    assert "atomic" in client.fail("execute", code="x = 3", atomic=True)
    assert client.run("x") == "2\n"


def test_failed_start_is_told_and_holds_no_session(serve):
    client = serve("--python", "/no/such/python", "--max-sessions", "1")
    for session in "ab":
        assert "/no/such/python" in client.fail("execute", code="1", session=session)


def test_a_model_lists_the_steps_and_goes_back_to_one(serve):
    client = serve()
    for number in (1, 2, 3):
        client.run(f"n = {number}")
    assert "A rollback to step 3 undoes this." in client.succeed("rollback", step="1")
    assert client.run("n") == "1\n"
    rows = [line.split()[:4] for line in client.succeed("history").split("\n")]
    assert rows[3:6] == [["2", "1", "ok", "yes"], ["3", "2", "ok", "yes"], ["4*", "1", "ok", "yes"]]
    assert "either" in client.fail("rollback")
    assert "either" in client.fail("rollback", step=1, label="a")
