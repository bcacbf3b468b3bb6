"""`cellkeep serve`, and a client that speaks plain HTTP, to see what a library would hide."""

import http.client
import itertools
import json
import os
import re
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from suites import PATIENCE, PYTHON, wait_until

STATELESS, HANDSHAKE = "2026-07-28", "2025-11-25"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
META = {VERSION_KEY: STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}
TOKENS = {"alice": "token-of-alice-0123456789", "bob": "token-of-bob-0123456789"}
ON_HOST = ["--unsafe-run-on-host", "--python", PYTHON]


def text_of(result):
    return "".join(item["text"] for item in result["content"] if item["type"] == "text")


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


def finish(connection):
    try:
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())
    finally:
        connection.close()


class Caller:
    """Each request has a connection of its own."""

    def __init__(self, server, token, version=STATELESS, headers=None):
        self.server, self.version = server, version
        self.headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        self.ids = itertools.count(1)

    def begin(self, method, path, body=None, headers=None):
        """A header that is None is left out."""
        connection = self.server.connect()
        given = self.headers | (headers or {})
        connection.request(method, path, body, {k: v for k, v in given.items() if v is not None})
        return connection

    def request(self, *arguments, **more):
        return finish(self.begin(*arguments, **more))

    def message(self, method, **params):
        if self.version == STATELESS:
            params["_meta"] = META | params.get("_meta", {})
        return {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}

    def begin_post(self, message, headers=None):
        usual = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": self.version,
        }
        if self.version == STATELESS and isinstance(message, dict):
            usual |= {"Mcp-Method": message["method"], "Mcp-Name": message["params"].get("name")}
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        return self.begin("POST", "/mcp", body, usual | (headers or {}))

    def post(self, message, headers=None):
        return finish(self.begin_post(message, headers))

    def initialize(self):
        about = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        message = self.message("initialize", protocolVersion=self.version, **about)
        response = self.post(message, {"MCP-Protocol-Version": None})
        self.headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
        return self

    def cancel(self, number):
        params = {"requestId": number}
        message = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}
        response = self.post(message)
        assert (response.status, response.body) == (202, b"")

    def begin_call(self, tool, meta=None, **arguments):
        message = self.message("tools/call", name=tool, arguments=arguments, _meta=meta or {})
        return self.begin_post(message)

    def call(self, tool, **arguments):
        response = finish(self.begin_call(tool, **arguments))
        assert response.status == 200, response.text
        return response.json()["result"]

    def run(self, code, **arguments):
        """What the block printed, without cellkeep's remarks."""
        result = self.call("execute", code=code, **arguments)
        assert not result["isError"], text_of(result)
        return re.sub(r"\[cellkeep: .*\]$", "", text_of(result)).strip()

    def fail(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result["isError"], text_of(result)
        return text_of(result)


class Server:
    def __init__(self, cellkeep, folder, flags, env=None, stdout=None):
        self.folder, self.tls = folder, None
        self.temporary = folder / "tmp"
        self.temporary.mkdir(exist_ok=True)
        self.write_tokens(TOKENS)
        with (folder / "log").open("wb") as log, (folder / "notices").open("wb") as notices:
            self.process = subprocess.Popen(
                [cellkeep, "serve", "--tokens=tokens", "--listen=127.0.0.1:0", *flags],
                cwd=folder,
                env=(env or os.environ) | {"TMPDIR": str(self.temporary)},
                stdout=stdout or log,
                stderr=notices,
            )
        wait_until(lambda: "listening on" in self.notices or self.process.poll() is not None)
        found = re.search(r"listening on (\w+://(.*):(\d+))/mcp", self.notices)
        assert found, self.notices
        self.url, self.port = found[1], int(found[3])
        self.alice, self.bob = self.caller("alice"), self.caller("bob")

    def caller(self, owner, *arguments, **more):
        return Caller(self, TOKENS.get(owner, owner), *arguments, **more)

    def access(self, owner="alice"):
        """The keywords of an executor."""
        return {"url": self.url, "token": TOKENS[owner]}

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=PATIENCE, context=self.tls
            )
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    @property
    def notices(self):
        return (self.folder / "notices").read_text()

    @property
    def log(self):
        whole_lines = (self.folder / "log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]

    def await_log(self, **wanted):
        wait_until(lambda: any(wanted.items() <= line.items() for line in self.log))

    def await_notice(self, text):
        wait_until(lambda: text in self.notices, lambda: self.notices)

    def write_tokens(self, tokens):
        (self.folder / "tokens").write_text("".join(f"{k} {v}\n" for k, v in tokens.items()))

    def reload(self):
        """Returns what the server says of it."""
        before = self.notices
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.notices != before and self.notices.endswith("\n"))
        return self.notices.removeprefix(before)

    def in_use(self, limit):
        """Seen by bob, whose own connection counts."""
        figures = self.bob.request("GET", "/metrics").text
        return int(re.search(rf'^cellkeep_in_use{{limit="{limit}"}} (\d+)', figures, re.M)[1])

    def await_use(self, limit, amount):
        wait_until(lambda: self.in_use(limit) == amount, lambda: self.in_use(limit))

    def memory(self, field):
        with open(f"/proc/{self.process.pid}/status") as status:
            return 1024 * int(re.search(rf"{field}:\s+(\d+)", status.read())[1])

    def stop(self):
        """Without a drain."""
        if self.process.poll() is None:
            self.process.terminate()
            wait_until(lambda: "stopping" in self.notices or self.process.poll() is not None)
            self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.notices
        assert not any(
            token in self.notices + (self.folder / "log").read_text() for token in TOKENS.values()
        )
        wait_until(lambda: not any(self.temporary.iterdir()), lambda: os.listdir(self.temporary))


@contextmanager
def running_server(cellkeep, flags, **more):
    # A short path, since the kernels' sockets are below it.
    with tempfile.TemporaryDirectory() as folder:
        server = Server(cellkeep, Path(folder), flags, **more)
        try:
            yield server
            server.stop()
        finally:
            server.process.kill()
            server.process.wait()


def serving(cellkeep, flags, **more):
    place = [] if {"--docker", "--sandbox"} & set(flags) else ON_HOST
    return running_server(cellkeep, [*place, *flags], **more)
