"""The log, the figures and the drain."""

import subprocess

from prometheus_client.parser import text_string_to_metric_families
from serving import finish, text_of
from suites import PATIENCE, wait_until

from .gate import Gate


def figures_of(server):
    families = text_string_to_metric_families(server.bob.request("GET", "/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_each_call_has_one_line_and_is_counted(serve):
    server, session = serve(), 'a "name"'
    server.alice.run("print('private' * 2)", session=session)
    server.alice.fail("execute", code="private", session=session)
    server.bob.request("PUT", "/sessions/b/files/private", b"private")
    server.caller("private-and-wrong").request("GET", "/metrics")
    server.await_log(refused="token", status=401, peer="127.0.0.1")
    fields = ("owner", "session", "tool", "outcome")
    assert [tuple(line[field] for field in fields) for line in server.log[:-1]] == [
        ("alice", session, "execute", "ok"),
        ("alice", session, "execute", "error"),
        ("bob", "b", "PUT", "ok"),
    ]
    assert set(server.log[0]) == {"time", "duration_ms", *fields}
    assert "private" not in str(server.log)
    figures = figures_of(server)
    assert figures["cellkeep_calls_total", "execute", "error"] == 1
    assert figures["cellkeep_call_duration_seconds_bucket", "+Inf"] == 3
    assert figures["cellkeep_refusals_total", "token"] == 1
    assert figures["cellkeep_in_use", "sessions"] == 2
    assert figures["cellkeep_limit", "sessions"] == 128


def test_a_log_that_nobody_reads_holds_up_no_call(serve):
    server = serve(stdout=subprocess.PIPE)
    client = server.caller("alice", None)
    call = {"name": "variables", "arguments": {"session": "é" * 64}}
    for _ in range(4):
        assert len(client.post([client.message("tools/call", **call)] * 1000).json()) == 1000
    assert figures_of(server)["cellkeep_log_lines_dropped_total",] > 0
    assert server.alice.run("1") == "1"
    server.process.stdout.close()


def begin_drain(server):
    server.process.terminate()
    wait_until(lambda: "stopping" in server.notices)


def test_a_drain_lets_work_end_and_takes_no_more(serve, tmp_path):
    server = serve("--drain-timeout=600")
    front, back = Gate(tmp_path, "front"), Gate(tmp_path, "back")
    running = server.alice.begin_call("execute", code=front.code + "42")
    server.bob.call("execute", code=back.code + "43", background=True)
    front.await_block()
    begin_drain(server)
    assert server.alice.request("GET", "/healthz").status == 503
    assert server.alice.request("PUT", "/sessions/a/files/a", b"").status == 503
    assert "stopping" in server.alice.fail("execute", code="1", session="new")
    front.open()
    assert text_of(finish(running).json()["result"]).startswith("42\n")
    waiting = server.bob.begin_call("wait")
    server.await_use("calls", 1)
    back.open()
    assert text_of(finish(waiting).json()["result"]).startswith("43\n")
    assert server.process.wait(PATIENCE) == 0


def test_what_outlasts_the_drain_is_stopped_and_answered(serve, tmp_path):
    server, gate = serve("--drain-timeout=0.1"), Gate(tmp_path)
    running = server.alice.begin_call("execute", code=gate.code)
    gate.await_block()
    queued = [
        server.alice.begin_call("variables"),
        server.alice.begin("GET", "/sessions/default/files/"),
    ]
    server.await_use("calls", 3)
    begin_drain(server)
    for connection in (running, *queued):
        assert "stopped" in finish(connection).text
    assert server.process.wait(PATIENCE) == 0
    server.await_log(tool="execute", outcome="stopped")
