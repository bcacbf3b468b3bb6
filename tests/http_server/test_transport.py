"""Streamable HTTP, in both eras."""

import asyncio
import base64
import json
import random
import socket

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from serving import HANDSHAKE, META, STATELESS, TOKENS, VERSION_KEY, finish, text_of
from suites import PATIENCE, PYTHON

from .gate import Gate


def with_official_client(server, mode, converse, token=TOKENS["alice"]):
    async def run():
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http,
            Client(streamable_http_client(server.url + "/mcp", http_client=http), mode=mode) as mcp,
        ):
            return await converse(mcp)

    return asyncio.run(asyncio.wait_for(run(), PATIENCE))


async def list_tools(client):
    tools = (await client.list_tools()).tools
    return {tool.name: list(tool.input_schema["properties"]) for tool in tools}


@pytest.mark.parametrize(("mode", "version"), [("auto", STATELESS), ("legacy", HANDSHAKE)])
def test_official_client(server, tmp_path, mode, version):
    # Larger than the client takes in an event.
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.randbytes(2_000_000)).decode()

    async def converse(client):
        async def call(tool, on_progress=None, **arguments):
            arguments["session"] = mode
            return await client.call_tool(tool, arguments, progress_callback=on_progress)

        assert client.protocol_version == version
        assert not (await call("execute", code="data = [1, 4, 9]")).is_error
        await call("write_file", path="a.png", content=picture, encoding="base64")
        assert (await call("read_file", path="a.png")).content[1].data == picture

        heard = asyncio.Event()

        async def on_progress(progress, total, message):
            if message == "working":
                heard.set()

        code = "print('working', flush=True)\n" + Gate(tmp_path).code
        running = asyncio.create_task(call("execute", on_progress, code=code))
        await heard.wait()
        running.cancel()
        await asyncio.wait([running])
        [answer] = (await call("execute", code="sum(data)")).content
        assert answer.text.startswith("14\n[cellkeep: Before this call, a cancelled execute")

    with_official_client(server, mode, converse)


def test_the_tools_are_those_of_stdio(server, cellkeep):
    async def over_stdio():
        words = ["mcp", "--unsafe-run-on-host", "--python", PYTHON]
        command = StdioServerParameters(command=str(cellkeep), args=words)
        async with Client(command) as client:
            return await list_tools(client)

    assert with_official_client(server, "auto", list_tools) == asyncio.run(over_stdio())


def test_the_official_client_hears_why_it_is_refused(server):
    with pytest.raises(BaseException) as caught:
        with_official_client(server, "auto", list_tools, token="a-token-of-nobody-at-all")
    assert "does not know this token" in repr(caught.value)


@pytest.mark.parametrize(
    ("change", "headers", "status", "code"),
    [
        ({}, {"Mcp-Name": "=?base64?bGlzdF9maWxlcw==?="}, 200, None),
        ({}, {"Mcp-Name": "execute"}, 400, -32020),
        ({}, {"Mcp-Name": None}, 400, -32020),
        ({}, {"Mcp-Method": "tools/list"}, 400, -32020),
        ({}, {"MCP-Protocol-Version": None}, 400, -32020),
        ({}, {"MCP-Protocol-Version": HANDSHAKE}, 400, -32020),
        ({"_meta": {}}, {}, 400, -32602),
        ({"_meta": {}}, {"MCP-Protocol-Version": "1999"}, 400, -32602),
        ({"_meta": META | {VERSION_KEY: "2099"}}, {"MCP-Protocol-Version": "2099"}, 400, -32022),
        ({"name": "nothing"}, {}, 200, -32602),
    ],
)
def test_headers_must_say_what_the_body_does(server, change, headers, status, code):
    message = server.alice.message("tools/call", name="list_files", arguments={"session": "none"})
    message["params"] |= change
    response = server.alice.post(message, headers)
    assert (response.status, response.json().get("error", {}).get("code")) == (status, code)
    assert response.json()["id"] == message["id"]


def test_statuses(server):
    new, old = server.alice, server.caller("alice", HANDSHAKE).initialize()
    assert new.post(new.message("prompts/list")).status == 404
    assert old.post(old.message("prompts/list")).status == 200
    assert "Mcp-Session-Id" not in new.post(new.message("server/discover")).headers
    for method in ("GET", "DELETE"):
        response = old.request(method, "/mcp")
        assert (response.status, response.headers["Allow"]) == (405, "POST")
    for body in (b"", b"{", b'"\xff"', b"[]", b"{}"):
        response = old.post(body)
        assert response.status == 400
        assert response.json()["error"]["code"] in (-32700, -32600)
    assert old.post({"jsonrpc": "2.0", "id": 1, "result": {}}).status == 202


def test_a_client_that_names_no_version_may_send_a_batch(server):
    client = server.caller("alice", None)
    calls = [
        client.message("tools/call", name="execute", arguments={"code": code, "session": "batch"})
        for code in ("x = 6", "x * 7")
    ]
    answers = {each["id"]: each for each in client.post([*calls, client.message("ping")]).json()}
    assert sorted(answers) == [1, 2, 3]
    assert text_of(answers[2]["result"]) == "42\n"


def test_progress_comes_as_events_and_a_large_answer_after_it(serve, tmp_path):
    gate = Gate(tmp_path)
    code = f"print('working', flush=True)\n{gate.code}print('x' * 200_000)"
    connection = serve("--max-output=0").alice.begin_call(
        "execute", {"progressToken": "mine"}, code=code
    )
    response = connection.getresponse()
    assert response.headers["Content-Type"] == "text/event-stream"
    events = (json.loads(line[6:]) for line in response if line.startswith(b"data: "))
    heard = next(each["params"] for each in events if each["params"].get("message") == "working")
    assert heard["progressToken"] == "mine"
    gate.open()
    assert text_of(list(events)[-1]["result"]).startswith("working\n" + "x" * 200_000 + "\n")
    connection.close()


def test_a_silent_call_outlasts_the_timeout_of_connections_and_stays_json(serve, tmp_path):
    gate = Gate(tmp_path)
    connection = serve("--connection-timeout=3").alice.begin_call("execute", code=gate.code + "42")
    response = connection.getresponse()
    assert response.headers["Content-Type"] == "application/json"
    assert response.read(4) == b"\n" * 4
    gate.open()
    assert text_of(json.loads(response.read())["result"]).startswith("42\n")
    connection.close()


def test_a_cancel_reaches_only_the_call_of_its_own_client_and_owner(server, tmp_path):
    spared, cancelled = Gate(tmp_path, "spared"), Gate(tmp_path, "cancelled")
    one, other = (server.caller("alice", HANDSHAKE).initialize() for _ in range(2))
    first = one.begin_call("execute", code=spared.code, session="spared")
    second = other.begin_call("execute", code=cancelled.code, session="cancelled")
    spared.await_block()
    cancelled.await_block()
    stolen = {"Mcp-Session-Id": one.headers["Mcp-Session-Id"]}
    server.caller("bob", HANDSHAKE, stolen).cancel(2)
    other.cancel(2)
    assert b'"result"' not in finish(second).body
    spared.open()
    assert not finish(first).json()["result"]["isError"]
    server.await_log(session="cancelled", outcome="cancelled")


@pytest.mark.parametrize(("version", "outcome"), [(STATELESS, "cancelled"), (HANDSHAKE, "ok")])
def test_a_dropped_connection_cancels_only_without_a_handshake(server, tmp_path, version, outcome):
    gate, client = Gate(tmp_path), server.caller("bob", version)
    connection = client.begin_call("execute", code=gate.code, session=version)
    gate.await_block()
    connection.close()
    if outcome == "ok":
        # Time for a cancel, if there were one.
        client.run("import time; time.sleep(0.2)", session="other")
        gate.open()
    server.await_log(session=version, outcome=outcome)


@pytest.mark.parametrize(
    ("version", "headers"),
    [(STATELESS, {}), (HANDSHAKE, {}), (HANDSHAKE, {"Mcp-Session-Id": "of-both"})],
)
def test_a_dropped_connection_spares_another_call_with_the_same_id(
    serve, tmp_path, version, headers
):
    server, gate = serve(), Gate(tmp_path)
    stays, leaves = (server.caller("alice", version, headers) for _ in range(2))
    running = stays.begin_call("execute", code=gate.code + "6 * 7")
    gate.await_block()
    waiting = leaves.begin_call("variables")
    server.await_use("calls", 2)
    waiting.close()
    server.await_log(tool="variables", outcome="cancelled")
    gate.open()
    assert text_of(finish(running).json()["result"]).startswith("42")


@pytest.mark.parametrize("version", [STATELESS, HANDSHAKE])
def test_a_dropped_connection_loses_no_background_block(serve, tmp_path, version):
    server, gate = serve(), Gate(tmp_path)
    client = server.caller("alice", version)
    starting = client.begin_call("execute", code=gate.code + "6 * 7", background=True)
    gate.await_block()
    starting.close()
    server.await_log(tool="execute")
    waiting = client.begin_call("wait")
    server.await_use("calls", 1)
    waiting.close()
    server.await_log(tool="wait", outcome="cancelled")
    assert client.request("GET", "/sessions/default/files/").status == 200
    assert "no session" in server.bob.fail("interrupt")
    gate.open()
    unread = client.begin_call("wait")
    server.await_log(tool="wait", outcome="ok")
    unread.close()
    assert text_of(client.call("wait")).startswith("42\n")


def test_a_slash_may_follow_a_route(server):
    client = server.caller("alice", HANDSHAKE)
    ping = json.dumps(client.message("ping"))
    assert client.request("POST", "/mcp/", ping).json()["result"] == {}
    assert client.request("GET", "/healthz/").status == 200
    for path in "/mcp//", "/mcp/x", "/mcpx":
        assert client.request("POST", path, ping).status == 404


@pytest.mark.parametrize(
    ("body", "answered"),
    [
        (b'{"id": 7}', 7),
        (b'{"id": "a"}', "a"),
        (b'{"id": {}}', None),
        (b"{", None),
        (b"", None),
        (b'{"id": 7}' + b" " * 20_000, None),
    ],
    ids=["number", "string", "object", "cut", "empty", "large"],
)
def test_a_refusal_has_a_standard_code_and_the_requests_id(server, body, answered):
    response = server.caller(None).request("POST", "/mcp", body)
    assert response.status == 401
    assert (response.json()["id"], response.json()["error"]["code"]) == (answered, -32600)


def test_mangled_requests_leave_the_server_whole(serve):
    server = serve("--max-sessions=1", "--max-request-size=1k", "--executor=command")
    head = f"HTTP/1.1\r\nHost: localhost:1\r\nAuthorization: Bearer {TOKENS['alice']}\r\n"
    body = json.dumps(server.alice.message("tools/list"))
    samples = [
        f"POST /mcp {head}MCP-Protocol-Version: {STATELESS}\r\nMcp-Method: tools/list\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}",
        f"POST /mcp {head}Transfer-Encoding: chunked\r\n\r\n800\r\n{' ' * 2048}\r\n0\r\n\r\n",
        f"PUT /sessions/a/files/b%20c {head}Expect: 100-continue\r\nContent-Length: 2\r\n\r\nhi",
        f"GET /sessions/a/files/b%20c?d=%00 {head}\r\nGET /metrics {head}\r\n",
    ]
    pieces = [b"", b"\0", b"\r\n", b"%", b"/../", b"\xff", b": ", b"9" * 30, b"-1", b"x" * 40_000]
    choice = random.Random(17)
    for _ in range(600):
        data = bytearray(choice.choice(samples).encode())
        for _ in range(choice.randint(1, 3)):
            at = choice.randrange(min(len(data), 400))
            data[at : at + choice.randint(0, 3)] = choice.choice(pieces)
        with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as connection:
            try:
                connection.sendall(data)
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(65536):
                    pass
            except OSError as error:
                assert not isinstance(error, TimeoutError), bytes(data)
    for limit in ("calls", "request-size", "upload-size", "download-size"):
        server.await_use(limit, 0)
    server.await_use("connections", 1)
    assert server.bob.run("print(6 * 7)") == "42"
