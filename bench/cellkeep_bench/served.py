"""Servers that take calls: `cellkeep serve`, `cellkeep mcp` and Jupyter Kernel Gateway."""

import http.client
import itertools
import json
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing

import websocket

from .clients import ANSWER_SECONDS, EXIT_SECONDS, Answer, Wrong, expect
from .stage import COMMAND, Stage

STATELESS, HANDSHAKE = "2026-07-28", "2025-11-25"
META = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
}
START_SECONDS = 60


def start(stage: Stage, command: list[str], ready: str) -> tuple[int, re.Match[str]]:
    """The process's id, and the first match of `ready` in its stderr."""
    folder = stage.folder()
    notices = folder / "notices"
    with (folder / "log").open("wb") as log, notices.open("wb") as errors:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=errors)
    stage.callback(process.wait, EXIT_SECONDS)
    stage.callback(process.terminate)
    deadline = time.monotonic() + START_SECONDS
    while not (found := re.search(ready, notices.read_text())):
        if process.poll() is not None or time.monotonic() > deadline:
            raise Wrong(f"{command[0]} did not start: {notices.read_text()[-2000:]}")
        time.sleep(0.02)
    return process.pid, found


def tool_call(number: int, version: str, tool: str, arguments: Answer) -> bytes:
    params = {"name": tool, "arguments": arguments, "_meta": META if version == STATELESS else {}}
    message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
    return json.dumps(message).encode()


def printed(result: Answer) -> str:
    return str(result["content"][0]["text"]).partition("[cellkeep:")[0].strip()


class Server:
    def __init__(self, stage: Stage, owners: int, flags: list[str]) -> None:
        self.tokens = [secrets.token_hex(16) for _ in range(owners)]
        file = stage.folder() / "tokens"
        file.write_text("".join(f"owner{at} {token}\n" for at, token in enumerate(self.tokens)))
        usual = [f"--tokens={file}", "--listen=127.0.0.1:0", "--unsafe-run-on-host"]
        self.pid, found = start(stage, [COMMAND, "serve", *usual, *flags], r":(\d+)/mcp")
        self.port = int(found[1])


class Caller:
    """One connection, which opens again after it has been closed."""

    def __init__(self, server: Server, owner: int, version: str = STATELESS) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port, ANSWER_SECONDS)
        self.headers = {
            "Authorization": f"Bearer {server.tokens[owner]}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": version,
            "Mcp-Method": "tools/call",
        }
        self.version, self.number = version, 0

    def close(self) -> None:
        self.connection.close()

    def receive(self) -> tuple[int, bytes]:
        response = self.connection.getresponse()
        return response.status, response.read()

    def request(self, method: str, path: str, body: bytes, **headers: str) -> tuple[int, bytes]:
        self.connection.request(method, path, body, self.headers | headers)
        return self.receive()

    def begin(self, tool: str, **arguments: object) -> None:
        self.number += 1
        body = tool_call(self.number, self.version, tool, arguments)
        self.connection.request("POST", "/mcp", body, self.headers | {"Mcp-Name": tool})

    def call(self, tool: str, **arguments: object) -> Answer:
        self.begin(tool, **arguments)
        status, body = self.receive()
        answer = json.loads(body)
        expect("the server", f"the answer {body!r}", (status, answer["id"]), (200, self.number))
        return dict(answer["result"])


# Each of these gives a function that runs code and returns what it printed.
Run = Callable[[str], str]


def over_http(stage: Stage, flags: list[str]) -> Run:
    caller = stage.enter_context(closing(Caller(Server(stage, 1, flags), 0)))
    return lambda code: printed(caller.call("execute", code=code))


def over_stdio(stage: Stage, flags: list[str]) -> Run:
    pipe, numbers = subprocess.PIPE, itertools.count()
    command = [COMMAND, "mcp", "--unsafe-run-on-host", *flags]
    process = stage.enter_context(
        subprocess.Popen(command, cwd=stage.folder(), stdin=pipe, stdout=pipe)
    )

    def run(code: str) -> str:
        assert process.stdin
        assert process.stdout
        process.stdin.write(tool_call(next(numbers), STATELESS, "execute", {"code": code}) + b"\n")
        process.stdin.flush()
        return printed(json.loads(process.stdout.readline())["result"])

    return run


def over_gateway(stage: Stage) -> Run:
    """By its WebSocket, which stays open."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    headers = {"Authorization": f"token {(token := secrets.token_hex(16))}"}
    settings = [f"--KernelGatewayApp.{each}" for each in (f"port={port}", f"auth_token={token}")]
    _, found = start(stage, [sys.executable, "-m", "kernel_gateway", *settings], r"at http://(\S+)")
    with closing(http.client.HTTPConnection(found[1], timeout=START_SECONDS)) as connection:
        connection.request("POST", "/api/kernels", b"{}", headers)
        kernel = json.load(connection.getresponse())["id"]
    url = f"ws://{found[1]}/api/kernels/{kernel}/channels"
    channel = websocket.create_connection(
        url, ANSWER_SECONDS, header=headers, http_no_proxy=["*"], skip_utf8_validation=True
    )
    stage.callback(channel.close)

    def run(code: str) -> str:
        header = {"msg_id": secrets.token_hex(8), "msg_type": "execute_request", "version": "5.3"}
        parts = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
        channel.send(json.dumps({**parts, "content": {"code": code, "silent": False}}))
        text, awaited = "", {"execute_reply", "idle"}
        while awaited:
            message = json.loads(channel.recv())
            if message["parent_header"].get("msg_id") == header["msg_id"]:
                text += message["content"].get("text", "")
                awaited -= {message["msg_type"], message["content"].get("execution_state")}
        return text.strip()

    return run
