"""What a deployed server must do, asked with curl from wherever it can be reached."""

import json
import os
import secrets

import pytest
from installing import run

IMAGE = os.environ.get("CELLKEEP_TEST_SERVER_IMAGE")
needs_image = pytest.mark.skipif(not IMAGE, reason="`./dev test deploy` builds the server's image")
TOKENS = {owner: secrets.token_hex(16) for owner in ("ann", "bob")}
TOKENS_TEXT = "".join(f"{owner} {token}\n" for owner, token in TOKENS.items())


class Visitor:
    def __init__(self, owner, prefix, address):
        self.curl = [*prefix, "curl", "--silent", "--noproxy", "*", "--fail-with-body"]
        self.curl += ["--header", f"Authorization: Bearer {TOKENS[owner]}"]
        self.url = f"http://{address}:8765"

    def file(self, name, *options, **more):
        return run(*self.curl, *options, f"{self.url}/sessions/default/files/{name}", **more)

    def status(self):
        quiet = ["--no-fail-with-body", "--output", "/dev/null", "--write-out", "%{http_code}"]
        return self.file("absent", *quiet)

    def execute(self, code):
        params = {"name": "execute", "arguments": {"code": code}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        version = ["--header", "MCP-Protocol-Version: 2025-11-25"]
        accepted = ["--header", "Accept: application/json, text/event-stream"]
        text = run(
            *self.curl, *version, *accepted, "--json", json.dumps(message), f"{self.url}/mcp"
        )
        return json.loads(text)["result"]["content"][0]["text"]


def work(reach):
    ann, bob = Visitor("ann", *reach), Visitor("bob", *reach)
    ann.file("in.txt", "--upload-file", "-", input="41")
    assert ann.execute("import os; x = int(open('in.txt').read()); os.getuid()").startswith(
        "1000\n"
    )
    assert "restored" in ann.execute("x = 0; os.abort()")
    ann.execute("open('out.txt', 'w').write(str(x + 1))")
    assert ann.file("out.txt") == "42"
    assert bob.execute("import os; os.listdir(), 'x' in dir()").startswith("([], False)\n")


def find_the_work_again(reach):
    answer = Visitor("ann", *reach).execute("x, open('out.txt').read()")
    assert answer.startswith("(41, '42')\n") and "resumed" in answer.lower()
