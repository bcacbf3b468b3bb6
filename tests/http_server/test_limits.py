"""Each limit, for one owner and for all; and clients that are slow."""

import socket
from contextlib import ExitStack, closing

import pytest
from serving import HANDSHAKE, finish, text_of
from suites import PATIENCE

from .gate import Gate

FILE = "/sessions/default/files/a"


def test_sessions(serve):
    server = serve("--max-sessions=2", "--max-total-sessions=3", "--executor=command")
    alice, bob = server.alice, server.bob
    for caller, session in ((alice, "a"), (alice, "b"), (bob, "c")):
        caller.run("1", session=session)
    assert "limit on sessions is 2" in alice.fail("execute", code="1")
    assert "limit on all owners' sessions is 3" in bob.fail("execute", code="1")
    assert alice.request("PUT", FILE, b"").status == 429
    alice.call("close_session", session="a")
    assert bob.run("print(1)") == "1"


def test_calls(serve, tmp_path):
    server, gate = serve("--max-calls=2", "--max-total-calls=3"), Gate(tmp_path)
    alice, bob = server.alice, server.bob
    running = [each.begin_call("execute", code=gate.code) for each in (alice, alice, bob)]
    server.await_use("calls", 3)
    assert "--max-calls" in alice.fail("list_files")
    assert "--max-total-calls" in bob.fail("list_files")
    assert (alice.request("GET", FILE).status, bob.request("GET", FILE).status) == (429, 503)
    assert "no block" in alice.fail("interrupt")
    gate.open()
    assert not any(finish(each).json()["result"]["isError"] for each in running)
    assert alice.run("1") == "1"
    server.await_log(tool="list_files", outcome="refused")


def stall(caller, method, path, size):
    """A request that has been let in, and whose body does not come."""
    headers = {"Content-Length": str(size), "Expect": "100-continue"}
    connection = caller.begin(method, path, headers=headers)
    assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
    return closing(connection)


@pytest.mark.parametrize(
    ("limit", "each", "total", "method", "path"),
    [
        ("connections", "2", "3", "POST", "/mcp"),
        ("request-size", "200k", "300k", "POST", "/mcp"),
        ("upload-size", "200k", "300k", "PUT", FILE),
    ],
)
def test_requests_under_way(serve, limit, each, total, method, path):
    server, size = serve(f"--max-{limit}={each}", f"--max-total-{limit}={total}"), 100 << 10
    alice, bob = server.alice, server.bob
    with stall(alice, method, path, size), stall(alice, method, path, size):
        response = alice.request(method, path, b" " * size)
        assert (response.status, response.headers["Retry-After"]) == (429, "1")
        assert f"--max-{limit}" in response.text
        with stall(bob, method, path, size):
            response = bob.request(method, path, b" " * size)
            assert response.status == 503
            assert f"--max-total-{limit}" in response.text
            assert bob.request("GET", "/healthz").status == 200


@pytest.mark.parametrize(
    ("limit", "method", "path"), [("request-size", "POST", "/mcp"), ("upload-size", "PUT", FILE)]
)
def test_a_body_that_can_never_fit(serve, limit, method, path):
    alice = serve(f"--max-{limit}=1m").alice
    # Before any of it is sent; while it is being sent; and without a stated length.
    for body, headers in (
        (None, {"Content-Length": str(1 << 50)}),
        (b" " * (20 << 20), {}),
        (iter([b" " * (1 << 20), b" "]), {}),
    ):
        response = alice.request(method, path, body, headers)
        assert response.status == 413
        assert f"1048576 bytes (the server's --max-{limit})" in response.text
    assert alice.request(method, path, b" " * (1 << 20)).status != 413


def test_a_request_that_would_swell_when_parsed(server):
    response = server.alice.post(b"[" + b"{}," * 5_000_000 + b"{}]")
    assert (response.status, "JSON values" in response.text) == (413, True)
    assert server.memory("VmHWM") < 100 << 20
    assert server.alice.run(f"len({[[]] * 20_000})") == "20000"


def test_downloads(serve):
    server = serve("--max-download-size=40m", "--max-total-download-size=50m")
    for caller in (server.alice, server.bob):
        caller.run("truncate -s 30M a; truncate -s 1T huge", language="sh")
    response = server.alice.request("GET", "/sessions/default/files/huge")
    assert (response.status, "--max-download-size" in response.text) == (403, True)
    with closing(server.alice.begin("GET", FILE)):
        server.await_use("download-size", 30 << 20)
        assert server.alice.request("GET", FILE).status == 429
        assert server.bob.request("GET", FILE).status == 503
    server.await_use("download-size", 0)


def test_an_idle_session_is_saved_and_gives_up_its_room(serve):
    server = serve("--idle-timeout=0.2")
    server.alice.run("x = 1")
    server.await_use("sessions", 0)
    assert server.alice.run("x").startswith("1")
    assert "not used for 0.2 s" in server.alice.post(server.alice.message("tools/list")).text


def test_a_connection_that_stalls_is_closed(serve):
    server = serve("--connection-timeout=2")
    server.alice.run("truncate -s 30M a", language="sh")
    with (
        socket.create_connection(("127.0.0.1", server.port), PATIENCE) as silent,
        stall(server.alice, "PUT", FILE, 5) as sender,
        closing(server.alice.begin("GET", FILE)),
    ):
        server.await_log(tool="GET")
        assert silent.recv(1) == sender.sock.recv(1) == b""
        server.await_use("connections", 1)


def test_strangers_who_only_connect_keep_nobody_out(serve, tmp_path):
    server, gate = serve("--max-total-connections=2"), Gate(tmp_path)
    running = server.alice.begin_call("execute", code=gate.code)
    gate.await_block()
    with ExitStack() as stack:
        for _ in range(6):
            for _ in range(60):
                stranger = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
                stack.enter_context(stranger).sendall(b"POST /mcp HTTP/1.1\r\nHost: loc")
            assert server.bob.request("GET", "/healthz").status == 200
        assert server.bob.run("1") == "1"
    gate.open()
    assert not finish(running).json()["result"]["isError"]


def test_readers_that_take_nothing_hold_up_nobody_and_little_memory(serve):
    server, count = serve("--max-output=0"), 16
    alice = server.caller("alice", HANDSHAKE)
    alice.run("open('a', 'w').write('x' * 8_000_000)")
    with ExitStack() as stack:
        for _ in range(count):
            unread = stack.enter_context(closing(alice.begin_call("read_file", path="a")))
        assert (alice.run("6 * 7"), server.bob.run("6 * 7")) == ("42", "42")
        server.await_use("calls", 0)
        assert server.in_use("connections") > count
        assert server.memory("VmRSS") < count * 8_000_000 / 2
        assert "x" * 8_000_000 in text_of(finish(unread).json()["result"])
    server.await_use("connections", 1)
