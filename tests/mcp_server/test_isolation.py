"""What is large or slow in one session holds up no other, and each keeps its order."""

import json

from .client import text_of

# Quick to find the end of, and slow to parse.
PADDING = "\u00e9" * 8_000_000


def line_for(client, code, session):
    request = client.request(
        "tools/call", name="execute", arguments={"code": code, "language": "sh", "session": session}
    )
    return request["id"], json.dumps(request).encode() + b"\n"


def test_large_request_is_overtaken_only_by_other_sessions(serve):
    client = serve("--executor", "command", "--max-sessions", "2")
    client.run("true", language="sh", session="a")
    large, large_line = line_for(client, f"echo first > log; exit\n{PADDING}", "a")
    behind, behind_line = line_for(client, "cat log", "a")
    refused = client.request("tools/call", name="close_session", arguments={"session": "b"})
    client.write(large_line + behind_line + json.dumps(refused).encode() + b"\n")
    answers = [client.receive() for _ in range(3)]
    assert [answer["id"] for answer in answers] == [refused["id"], large, behind]
    assert text_of(answers[2]["result"]) == "first\n"


def test_answer_does_not_wait_for_a_large_request_to_be_parsed(serve):
    client = serve("--executor", "command")
    large = client.request("tools/call", name="execute", arguments={"unknown": PADDING})
    small = client.request("tools/call", name="close_session", arguments={"session": "b"})
    client.write(f"{json.dumps(large)}\n{json.dumps(small)}\n".encode())
    # Each is refused as soon as it has been parsed.
    assert [client.receive()["id"] for _ in range(2)] == [small["id"], large["id"]]


def test_cancel_does_not_overtake_its_large_request(serve):
    client = serve("--executor", "command", "--timeout", "0")
    large, line = line_for(client, f"sleep 600; exit\n{PADDING}", "default")
    client.write(line)
    client.cancel(large)
    assert client.run("echo next", language="sh").endswith("next\n")
    assert client.unclaimed == []


def test_large_last_request_is_answered_before_the_end(serve):
    client = serve("--executor", "command")
    client.send(client.request("tools/list", padding=PADDING))
    assert client.close() == 0
    assert client.result(client.last_id, "tools/list")["tools"]


def test_session_answers_while_another_exports(serve):
    client = serve()
    for _ in range(2):
        client.run("display({'application/x-filler': ['x'] * 1_000_000}, raw=True)", session="a")
    client.run("1", session="b")
    export = client.begin("export_notebook", path="made/a.ipynb", session="a")
    # Requests are read in order, and the notebook is there only when the export ends.
    look = "import os; os.path.exists('made/a.ipynb')"
    assert client.run(look, session="b").startswith("False\n")
    assert client.unclaimed == []
    assert not client.result(export)["isError"]
