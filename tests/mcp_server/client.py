"""An MCP client that speaks raw lines, to see what a library would hide."""

import json
import queue
import re
import subprocess
import threading

from mcp_types.methods import parse_server_notification, validate_server_result
from suites import PATIENCE, wait_until

STATELESS = "2026-07-28"
HANDSHAKES = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
META = {VERSION_KEY: STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}
BEGAN = r"began the new session [^;.]*(; other conversations[^;.]*)?"
ROUTINE = re.compile(rf"\[cellkeep: ({BEGAN}|({BEGAN}; )?step \d+; (?!.*; (wrote|deleted) ).*)\]$")


def until_file(name):
    """Code that says it has begun, by the file `began`, and then waits for another file."""
    return (
        "import os, time\nopen('began', 'w').close()\n"
        f"while not os.path.exists({name!r}): time.sleep(0.01)\n"
    )


def text_of(result):
    return "".join(item["text"] for item in result["content"] if item["type"] == "text")


def facts_of(result):
    return result["_meta"]["cellkeep/result"]


class Client:
    def __init__(self, command, work_dir, stderr=None):
        self.work_dir = work_dir
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr
        )
        self.version = STATELESS
        self.last_id = 0
        self.unclaimed = []
        self.reading = threading.Event()
        self.reading.set()
        self.lines = queue.Queue()
        threading.Thread(target=self.read_lines, daemon=True).start()

    def read_lines(self):
        with self.process.stdout as stream:
            while self.reading.wait() and (chunk := stream.read(1)):
                self.reading.wait()
                self.lines.put(chunk + stream.readline())
        self.lines.put(b"")

    def close(self):
        self.reading.set()
        self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, message):
        self.write(json.dumps(message).encode() + b"\n")

    def receive(self, wanted=lambda message: True):
        while not (found := [each for each in self.unclaimed if wanted(each)]):
            line = self.lines.get(timeout=PATIENCE)
            assert line.endswith(b"\n"), "the server ended"
            self.unclaimed.append(json.loads(line))
        self.unclaimed.remove(found[0])
        return found[0]

    def request(self, method, **params):
        self.last_id += 1
        if self.version == STATELESS:
            params["_meta"] = META | params.get("_meta", {})
        return {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}

    def answer(self, number):
        return self.receive(lambda message: message.get("id") == number)

    def result(self, number, method="tools/call"):
        result = self.answer(number)["result"]
        validate_server_result(method, self.version, result)
        return result

    def ask(self, method, **params):
        self.send(self.request(method, **params))
        return self.result(self.last_id, method)

    def refusal(self, method, **params):
        self.send(self.request(method, **params))
        return self.answer(self.last_id)["error"]

    def initialize(self, version):
        self.version = HANDSHAKES[0]
        about = {"name": "test", "version": "1"}
        result = self.ask("initialize", protocolVersion=version, capabilities={}, clientInfo=about)
        self.version = result["protocolVersion"]
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return result

    def begin(self, tool, token=None, **arguments):
        meta = {} if token is None else {"progressToken": token}
        self.send(self.request("tools/call", name=tool, arguments=arguments, _meta=meta))
        return self.last_id

    def call(self, tool, **arguments):
        return self.result(self.begin(tool, **arguments))

    def succeed(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result["isError"], text_of(result)
        return text_of(result)

    def fail(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result["isError"], text_of(result)
        return text_of(result)

    def run(self, code, **arguments):
        """The block's text, without a line that only tells of a new session or of changes."""
        return ROUTINE.sub("", self.succeed("execute", code=code, **arguments))

    def cancel(self, number):
        params = {"requestId": number}
        self.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})

    def progress(self):
        message = self.receive(lambda message: "method" in message)
        parse_server_notification(message["method"], self.version, message["params"])
        return message["params"]

    def wait_for_file(self, name="began"):
        wait_until((self.work_dir / name).exists)
