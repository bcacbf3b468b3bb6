"""The examples, against a server that plays a model from a script, in OpenAI's Responses API."""

import io
import json
import os
import runpy
import sys
import threading
from contextlib import redirect_stdout
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
STEPS = [
    ["sales = [3, 4]"],
    ["sales.clear(); import os; os.abort()"],
    ["sales[2]"],
    ["print('total', sum(sales))", "print('count', len(sales))"],
]


def reply_to(step):
    if step == len(STEPS):
        text = {"type": "output_text", "text": "It is 7.", "annotations": []}
        return [{"type": "message", "id": "end", "role": "assistant", "content": [text]}]
    return [
        {
            "type": "function_call",
            "id": f"item-{step}-{index}",
            "call_id": f"call-{step}-{index}",
            "name": "execute",
            "arguments": json.dumps({"code": code}),
        }
        for index, code in enumerate(STEPS[step])
    ]


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        for item in request["input"]:
            if item.get("type") == "function_call_output":
                self.server.answers[item["call_id"]] = json.dumps(item["output"])
        step = self.server.step
        self.server.step += 1
        response = {
            "id": f"response-{step}",
            "object": "response",
            "created_at": 0,
            "model": request["model"],
            "status": "completed",
            "output": reply_to(step),
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())


@pytest.mark.parametrize("example", ["openai_agents_mcp.py", "agent_framework_mcp.py"])
def test_an_agent_goes_on_after_a_crash(example, cellkeep, monkeypatch, nothing_left):
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        server.step, server.answers = 0, {}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("OPENAI_MODEL", "scripted")
        monkeypatch.setenv("PATH", str(cellkeep.parent), prepend=os.pathsep)
        python = os.environ["CELLKEEP_TEST_PYTHON"]
        monkeypatch.setattr(sys, "argv", [example, "Add up the sales.", "--python", python])
        try:
            with redirect_stdout(io.StringIO()) as printed:
                runpy.run_path(EXAMPLES / example, run_name="__main__")
        finally:
            server.shutdown()
    _, crash, error, total, count = server.answers.values()
    assert "SIGABRT" in crash and "restored" in crash
    assert "IndexError" in error
    assert "total 7" in total and "count 2" in count
    assert printed.getvalue() == "It is 7.\n"
