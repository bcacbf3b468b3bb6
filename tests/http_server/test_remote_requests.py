"""/executors, by requests that the Python package would not make."""

import itertools
import json
from pathlib import Path

import pytest

NUMBERS = itertools.count(1)


def post(caller, kind, data=None, **fields):
    """Gives the link, and the last frame's header and body."""
    request = {"protocol": 1, "type": kind, "session": "s", "number": next(NUMBERS), **fields}
    headers = {"Cellkeep-Data-Size": None if data is None else str(len(data))}
    response = caller.request(
        "POST", "/executors", (data or b"") + json.dumps(request).encode(), headers
    )
    assert response.status == 200, response.text
    rest = response.body
    while rest := rest.lstrip(b"\n"):
        line, _, rest = rest.partition(b"\n")
        header = json.loads(line)
        body, rest = rest[: header["size"]], rest[header["size"] :]
    return response.headers["Cellkeep-Link"], header, body


@pytest.fixture(scope="module")
def link(server):
    return post(server.alice, "start")[0]


def test_an_operation_that_is_sent_twice_runs_once(server, link):
    block = {"link": link, "number": next(NUMBERS), "text": "n = globals().get('n', 0) + 1; n"}
    first = post(server.alice, "execute", **block)
    assert post(server.alice, "execute", **block) == first
    assert json.loads(first[2])["output"] == "1\n"

    # One that was asked after before it came has lost its turn.
    late = block | {"number": next(NUMBERS)}
    for kind in ("follow", "execute"):
        assert post(server.alice, kind, **late)[1]["type"] == "unbegun"
    assert post(server.alice, "get-value", link=link, text="n")[2] == b"1"


@pytest.mark.parametrize("kind", ["execute", "follow", "cancel", "input", "answer-call"])
def test_a_link_is_of_no_use_to_another_owner(server, link, kind):
    assert post(server.bob, kind, link=link, text="1")[1]["type"] == "gone"
    assert post(server.alice, kind, link="0" * 32, text="1")[1]["type"] == "gone"


def test_a_stop_reaches_only_the_owners_own(server, link):
    assert b"no session 's'" in post(server.bob, "stop")[2]
    assert post(server.alice, "files", link=link)[1]["type"] == "done"


def test_chats_are_kept_apart(serve):
    server = serve("--session-header=X-Chat", "--executor=command")
    one, other = (server.caller("alice", headers={"X-Chat": name}) for name in "12")
    link = post(one, "start")[0]
    assert post(other, "files", link=link)[1]["type"] == "gone"
    assert post(one, "files", link=link)[1]["type"] == "done"
    server.await_log(chat="1", tool="files", outcome="ok")


def test_no_request_names_a_file_of_the_server(server, link):
    tokens, target = server.folder / "tokens", server.folder / "written"
    for kind, text in [("put", f"a\0{tokens}"), ("get", f"a\0{target}"), ("save", f"\0{target}")]:
        assert b"without a NUL" in post(server.alice, kind, b"x", link=link, text=text)[2]
    post(server.alice, "put", b"mine", link=link, text="a", source=str(tokens))
    assert post(server.alice, "get", link=link, text="a", target=str(target))[2] == b"mine"
    assert not Path(target).exists()


@pytest.mark.parametrize(
    ("kind", "fields", "problem"),
    [
        ("execute", {"protocol": 2}, "install that version"),
        ("execute", {"session": ""}, "1 to 64 printable"),
        ("execute", {"text": 5}, "must be text"),
        ("execute", {"timeout": -1}, "0 or more"),
        ("execute", {"more": [0] * 10_000}, "10000 JSON values"),
        ("detach", {}, "has no 'detach'"),
        ("put", {"text": "a"}, "lacks its file"),
        ("set-value", {"text": "a"}, "lacks its value"),
        ("fork", {"text": "s"}, "there is a session 's' already"),
        ("fork", {"text": "\n"}, "1 to 64 printable"),
        ("start", {"session": "t", "options": {"env": ["HOME"]}}, "needs a value"),
        ("start", {"session": "t", "options": {"resume": ["/etc/passwd"]}}, "server's to set"),
    ],
)
def test_a_bad_request_is_refused(server, link, kind, fields, problem):
    _, header, body = post(server.alice, kind, link=link, **fields)
    assert header["type"] == "error" and problem in body.decode()


@pytest.mark.parametrize("size", ["", "-1", "2", "x"])
def test_the_size_of_the_data_must_fit(server, size):
    response = server.alice.request("POST", "/executors", b"{}", {"Cellkeep-Data-Size": size})
    assert response.status == 400


def test_it_needs_a_token(server):
    assert server.caller("nobody-0123456789").request("POST", "/executors", b"{}").status == 401
