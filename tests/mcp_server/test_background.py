import re

from suites import wait_until

from .client import facts_of, text_of, until_file


def state_of(result):
    return result["_meta"]["cellkeep/background"]


def start(client, code, **arguments):
    result = client.call("execute", code=code, background=True, **arguments)
    assert not result["isError"], text_of(result)
    assert state_of(result)["handle"] in text_of(result)
    return state_of(result)["handle"]


def output_until(client, ending):
    parts = []

    def has_come():
        result = client.call("wait", seconds=0.05)
        assert state_of(result)["ended"] is False
        parts.append(re.sub(r"\n?\[cellkeep: .*\]$", "", text_of(result)))
        return "".join(parts).rstrip().endswith(ending)

    wait_until(has_come, lambda: parts)
    return "".join(parts).rstrip()


def test_wait_gives_new_output_and_then_the_result_as_often_as_asked(serve):
    client = serve()
    first = r"print('\x1b[31m10%\r50%\rone\x1b[0m', end='', flush=True)" + "\n" + until_file("a")
    second = "print('two', flush=True)\n" + until_file("b")
    handle = start(client, f"{first}{second}x = 42\nx")
    assert output_until(client, "one") == "one"
    assert "with no new output" in client.succeed("wait", seconds=0)
    (client.work_dir / "a").touch()
    assert output_until(client, "two") == "two"
    waiting = client.begin("wait", handle=handle)
    (client.work_dir / "b").touch()
    result = client.result(waiting)
    assert text_of(result).startswith("onetwo\n42\n")
    assert state_of(result) == {"handle": handle, "ended": True}
    assert facts_of(result)["status"] == "ok"
    assert client.call("wait") == client.call("wait", handle=handle) == result
    assert client.run("x") == "42\n"


def test_a_flood_is_cut_to_its_end(serve):
    client = serve("--max-output", "100")
    start(client, "print('é' * 100_000 + 'end.', flush=True)\n" + until_file("a"))
    client.wait_for_file()
    text = output_until(client, "end.")
    kept = re.sub(r"\[\d+ bytes left out\]\n", "", text)
    assert set(kept) == set("éend.")
    left_out = sum(map(int, re.findall(r"\[(\d+) bytes left out\]", text)))
    assert left_out + len(kept.encode()) == 200_004
    assert left_out > 190_000


def test_other_calls_are_refused_until_it_is_interrupted(serve):
    client = serve()
    client.run("x = 1")
    running = start(client, "x = 2\n" + until_file("never"), atomic=True)
    queued = start(client, "x = 3")
    client.wait_for_file()
    assert f"busy with block {running}" in client.fail("execute", code="x")
    assert client.run("5", session="other") == "5\n"
    assert "has not begun" in client.succeed("wait", handle=queued, seconds=0)
    assert "before it began" in client.fail("interrupt", handle=queued)
    result = client.call("interrupt")
    assert not result["isError"]
    assert (facts_of(result)["status"], facts_of(result)["state"]) == ("cancelled", "restored")
    assert client.run("x") == "1\n"


def test_cancelling_a_wait_leaves_the_block(serve):
    client = serve()
    start(client, until_file("a") + "'whole'")
    client.wait_for_file()
    waiting = client.begin("wait", token="t", seconds=600)
    assert client.progress()["progressToken"] == "t"
    client.cancel(waiting)
    assert "still running" in client.succeed("wait", seconds=0.2)
    (client.work_dir / "a").touch()
    assert client.succeed("wait").startswith("'whole'\n")


def test_the_operator_sets_the_longest_time(serve):
    client = serve("--timeout", "0.2", "--background-timeout", "20")
    tools = client.ask("tools/list")["tools"]
    assert tools[0]["inputSchema"]["properties"]["timeout"]["maximum"] == 20
    assert "at most 0.2" in client.fail("execute", code="1", timeout=5)
    assert "20 s at most" in client.fail("execute", code="1", timeout=21, background=True)
    assert "above 0" in client.fail("execute", code="1", timeout=0, background=True)
    start(client, "import time; time.sleep(0.5)")
    assert facts_of(client.call("wait"))["status"] == "ok"
    start(client, "time.sleep(600)", timeout=0.3)
    assert facts_of(client.call("wait"))["status"] == "timeout"


def test_a_timeout_that_was_given_holds_in_the_background_too(serve):
    client = serve("--timeout", "0.3", "--executor", "command")
    start(client, "sleep 600", language="sh")
    assert facts_of(client.call("wait"))["status"] == "timeout"


def test_closing_the_session_ends_the_block_and_answers_who_waits(serve):
    client = serve()
    start(client, until_file("never"), session="s")
    client.wait_for_file()
    waiting = client.begin("wait", session="s", seconds=600)
    client.succeed("close_session", session="s")
    assert facts_of(client.result(waiting))["status"] == "cancelled"


def test_what_is_not_there_is_named(serve):
    client = serve("--executor", "command")
    assert "no session 'default'" in client.fail("wait")
    client.run("true", language="sh")
    assert "no block was started" in client.fail("interrupt")
    handle = start(client, "true", language="sh", session="other")
    assert f"no background block {handle}" in client.fail("wait", handle=handle)
    assert "not the handle" in client.fail("wait", handle=handle + "0", session="other")
    assert "0 to 600" in client.fail("wait", seconds=601, session="other")


def test_results_that_nobody_has_heard_outlast_those_that_were_given(serve):
    client = serve("--executor", "command")
    unheard = start(client, "echo unheard", language="sh")
    heard = []
    for _ in range(10):
        heard.append(start(client, "true", language="sh"))
        client.succeed("wait", handle=heard[-1])
    assert "forgotten" in client.fail("wait", handle=heard[0])
    assert state_of(client.call("wait")) == {"handle": unheard, "ended": True}


def test_a_session_that_cannot_start_says_so_in_place_of_a_handle(serve):
    client = serve("--python", "/nowhere/python")
    assert "/nowhere/python" in client.fail("execute", code="1", background=True)
