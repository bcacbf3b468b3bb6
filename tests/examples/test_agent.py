"""The agent loop, against a server that plays a model from a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        reply = self.server.script.pop(0)
        choices = [{"index": 0, "message": {"role": "assistant", "content": reply}}]
        status, answer = reply if isinstance(reply, tuple) else (200, {"choices": choices})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


@pytest.fixture
def converse(cellkeep, run_program):
    def run(script, *options, answers="y\n" * 9, **variables):
        with HTTPServer(("127.0.0.1", 0), Model) as server:
            server.script, server.requests = list(script), []
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            done = run_program(
                cellkeep.parent / "examples/agent",
                'Sum "é"',
                *options,
                answers=answers,
                OPENAI_BASE_URL=f"http://127.0.0.1:{server.server_port}/v1",
                OPENAI_MODEL="scripted",
                **variables,
            )
            server.shutdown()
        return done, server.requests

    return run


def fence(code, language="python"):
    return f"```{language}\n{code}\n```\n"


def feedback(requests):
    return [body["messages"][-1]["content"] for _, _, body in requests[1:]]


def test_error_is_fed_back_and_mended(converse):
    script = [
        fence("data = [1, 2, 3]") + fence("{}", "json") + fence("summ(data)") + fence("del data"),
        "A typo.\n" + fence("print(sum(data))"),
        "The sum is 6.",
    ]
    done, requests = converse(script, OPENAI_API_KEY="key")
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("The sum is 6.\n")
    failed, mended = feedback(requests)
    assert "Block 3: Status error, variables kept" in failed
    assert "NameError" in failed
    assert mended == "Block 1: Status ok, variables kept. Output:\n6\n"

    path, authorization, body = requests[-1]
    assert (path, authorization, body["model"]) == (
        "/v1/chat/completions",
        "Bearer key",
        "scripted",
    )
    assert [each["role"] for each in body["messages"]] == [
        "system",
        *["user", "assistant"] * 2,
        "user",
    ]
    assert [each["content"] for each in body["messages"][1:3]] == ['Sum "é"', script[0]]


@pytest.mark.parametrize("answers", ["n\n", "\n", ""])
def test_refused_block_does_not_run(converse, tmp_path, answers):
    script = [fence("touch ran # \033[2K", "sh"), "Fine."]
    done, requests = converse(script, "executor=command", answers=answers)
    assert feedback(requests) == ["Block 1: The user refused to run this block.\n"]
    assert not (tmp_path / "ran").exists()
    assert "touch ran # ?[2K\n---- Run this sh block?" in done.stdout
    assert requests[0][1] is None


def test_code_does_not_see_the_key_and_options_apply(converse):
    script = [fence('echo "key=$OPENAI_API_KEY"; sleep 600', "sh"), "Done."]
    _, requests = converse(script, "executor=command", "timeout=2", OPENAI_API_KEY="key")
    assert "Status timeout, variables none. Output:\nkey=\n" in feedback(requests)[0]


def test_reply_that_was_cut_off_does_not_run(converse):
    _, requests = converse(["```sh\ntouch ran", "Sorry."], "executor=command")
    assert feedback(requests)[0].startswith("Nothing was run")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([(401, {"error": {"message": "wrong key"}})], "wrong key"),
        ([(200, {"choices": []})], "no message"),
        ([None], "no message"),
        ([fence("true", "sh")] * 20, "too many turns"),
    ],
)
def test_failure_names_its_cause(converse, script, cause):
    done, _ = converse(script, "executor=command")
    assert done.returncode == 1
    assert cause in done.stderr
