"""JSON-RPC, the two eras, and bad input."""

import json
import subprocess

import pytest
from suites import PATIENCE

from .client import HANDSHAKES, META, STATELESS, VERSION_KEY, text_of

TOOLS = [
    "execute",
    "variables",
    "history",
    "checkpoint",
    "rollback",
    "fork",
    "drop_checkpoint",
    "restart",
    "export_notebook",
    "close_session",
    "write_file",
    "read_file",
    "list_files",
    "wait",
    "interrupt",
]


def test_discover_names_every_version(shared):
    result = shared.ask("server/discover")
    assert result["supportedVersions"] == [STATELESS, *HANDSHAKES]
    assert result["capabilities"] == {"tools": {}}
    assert result["resultType"] == "complete"
    assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "cellkeep"


@pytest.mark.parametrize("version", HANDSHAKES)
def test_handshake(serve, version):
    client = serve("--executor", "command")
    assert client.initialize(version)["protocolVersion"] == version
    assert client.ask("ping") == {}
    assert client.ask("tools/list").keys() == {"tools"}
    result = client.call("execute", code="print(6 * 7)")
    assert text_of(result) == "42\n[cellkeep: began the new session 'default']"
    assert "resultType" not in result
    client.write(b"hello\n")
    assert client.receive().get("id", "none") == ("none" if version >= "2025-11-25" else None)


@pytest.mark.parametrize("version", ["1999-01-01", STATELESS])
def test_handshake_offers_its_newest_for_another_version(serve, version):
    assert serve().initialize(version)["protocolVersion"] == HANDSHAKES[0]


def test_one_process_serves_both_eras(serve):
    client = serve()
    client.initialize("2025-06-18")
    client.version = STATELESS
    assert [tool["name"] for tool in client.ask("tools/list")["tools"]] == TOOLS
    client.version = "2025-06-18"
    assert "resultType" not in client.ask("tools/list")


def test_unknown_version(shared):
    error = shared.refusal("tools/list", _meta={VERSION_KEY: "2099-01-01"})
    assert error["code"] == -32022
    assert error["data"] == {"supported": [STATELESS, *HANDSHAKES], "requested": "2099-01-01"}


@pytest.mark.parametrize("missing", META)
@pytest.mark.parametrize("method", ["server/discover", "tools/list"])
def test_stateless_request_needs_its_meta(shared, method, missing):
    request = shared.request(method)
    del request["params"]["_meta"][missing]
    shared.send(request)
    error = shared.answer(request["id"])["error"]
    assert error["code"] == -32602
    assert missing in error["message"]


@pytest.mark.parametrize("method", ["ping", "resources/list", "é" * 1000])
def test_unknown_method(shared, method):
    assert shared.refusal(method)["code"] == -32601


@pytest.mark.parametrize("params", [{}, {"name": "shell"}, {"name": "execute", "arguments": [1]}])
def test_malformed_call(shared, params):
    assert shared.refusal("tools/call", **params)["code"] == -32602


@pytest.mark.parametrize("number", [0, -1, "", "é\n\0", 2**63, 10**30])
def test_id_comes_back_as_it_went(shared, number):
    shared.send(shared.request("server/discover") | {"id": number})
    assert shared.receive()["id"] == number


@pytest.mark.parametrize(
    ("line", "code", "number"),
    [
        (b"hello", -32700, None),
        (b'{"jsonrpc":"2.0","id":1,"method":"ping"', -32700, None),
        (b'{"params":{"a":"}\\"",oops},"id":7}', -32700, 7),
        (b'{"id":"a","params":{"code":"caf\xe9"}}', -32700, "a"),
        (b"\0", -32700, None),
        (b"[" * 100_000, -32700, None),
        (b"7", -32600, None),
        (b"[]", -32600, None),
        (b'[{"jsonrpc":"2.0","id":1,"method":"ping"}]', -32600, None),
        (b'{"id":1,"method":"ping"}', -32600, 1),
        (b'{"jsonrpc":"2.0","id":1}', -32600, 1),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}', -32602, 1),
        (b'{"jsonrpc":"2.0","id":1,"method":"initialize"}', -32602, 1),
    ],
    ids=lambda value: str(value)[:50],
)
def test_bad_line_gets_an_error_and_the_server_goes_on(shared, line, code, number):
    shared.write(line + b"\n")
    answer = shared.receive()
    assert (answer["error"]["code"], answer.get("id")) == (code, number)
    assert ("id" in answer) == (number is not None)
    assert shared.ask("tools/list")["tools"]


def test_what_needs_no_answer_gets_none(shared):
    shared.write(b"\n \r\n")
    shared.send({"jsonrpc": "2.0", "method": "notifications/unheard_of"})
    shared.send({"jsonrpc": "2.0", "method": "notifications/cancelled"})
    shared.send({"jsonrpc": "2.0", "id": 1, "result": {}})
    shared.cancel("nothing")
    shared.ask("server/discover")
    assert shared.unclaimed == []


def test_byte_order_mark_and_crlf(shared):
    shared.write(json.dumps(shared.request("tools/list")).encode("utf-8-sig") + b"\r\n")
    assert shared.result(shared.last_id, "tools/list")["tools"]


def test_oversized_request_is_refused_by_its_id(shared):
    shared.write(b'{"method":"tools/call","params":{"arguments":{"code":"')
    for _ in range(101):
        shared.write(b'\\"}}' * 2**18)
    shared.write(b'"}},"jsonrpc":"2.0","id":"huge"}\n')
    assert "100 MiB" in shared.answer("huge")["error"]["message"]
    assert shared.ask("tools/list")["tools"]


def test_batch_is_answered_at_once_without_its_cancelled_call(serve):
    client = serve("--executor", "command")
    client.initialize("2025-03-26")
    quick, endless = (
        client.request("tools/call", name="execute", arguments={"code": code, "language": "sh"})
        for code in ("echo hi", "touch began; sleep 600")
    )
    ping = client.request("ping")
    client.send([quick, endless, {"jsonrpc": "2.0", "method": "notifications/x"}, 1, ping])
    client.wait_for_file()
    client.cancel(endless["id"])
    answers = {each["id"]: each for each in client.receive()}
    assert answers.keys() == {quick["id"], ping["id"], None}
    assert text_of(answers[quick["id"]]["result"]).startswith("hi\n")


def test_last_line_needs_no_newline(cellkeep):
    line = b'{"jsonrpc":"2.0","id":1,"method":"ping"}'
    output = subprocess.check_output([cellkeep, "mcp"], input=line, timeout=PATIENCE)
    assert output == b'{"jsonrpc":"2.0","id":1,"result":{}}\n'


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--max-sessions 0", "1 to 256"),
        ("--max-sessions 2x", "1 to 256"),
        ("--max-sessions 2 --unsafe-run-on-host --connection-file k.json", "only one session"),
        ("--pool -1", "0 to 256"),
        ("--pool 1 --unsafe-run-on-host --connection-file k.json", "no pool"),
        ("--network bridge", "--docker"),
        ("--allow-input", "--allow-input"),
        ("file.py", "file.py"),
    ],
)
def test_bad_usage(cellkeep, flags, cause):
    done = subprocess.run(
        [cellkeep, "mcp", *flags.split()], input="", capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
