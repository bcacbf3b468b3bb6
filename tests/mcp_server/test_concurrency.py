"""Sessions side by side, cancellation, progress and the server's end."""

import signal
import time
from pathlib import Path

import pytest
from suites import PATIENCE, PYTHON, wait_until

from .client import Client, facts_of, text_of, until_file


def test_sessions_run_side_by_side_and_calls_in_order(serve):
    client = serve()
    waiting = client.begin("execute", code=until_file("go") + "x = 'a'", session="a")
    queued = client.begin("execute", code="x", session="a")
    client.wait_for_file()
    assert client.ask("tools/list")["tools"]
    assert client.run("'os' in dir()", session="b") == "False\n"
    assert client.unclaimed == []
    client.run("touch go", language="sh", session="b")
    assert [client.receive()["id"], (last := client.receive())["id"]] == [waiting, queued]
    # The folder is shared, so a line about the other session's file may follow.
    assert text_of(last["result"]).splitlines()[0] == "'a'"


def test_pool_starts_sessions_ahead_in_the_usual_folder(cellkeep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Only the first writes, or a block that runs while the pool refills is told of that file.
    preload = "import os, time; loaded_at = time.time()\n"
    preload += "if not os.path.exists('began'): open('began', 'w').close()"
    flags = ["--python", PYTHON, "--pool", "1", "--preload", preload]
    client = Client([cellkeep, "mcp", *flags], tmp_path)
    try:
        client.wait_for_file()
        # A session that finds none ready starts its own, so one of the first few is from the pool.
        for session in "abcdefgh":
            asked_at = time.time()
            code = f"print(os.getcwd(), 'x' in dir(), loaded_at < {asked_at}); x = 1"
            folder, shared, ahead = client.run(code, session=session).split()
            assert (folder, shared) == (str(tmp_path), "False")
            if ahead == "True" and session != "a":
                break
        assert ahead == "True"
    finally:
        assert client.close() == 0


def test_session_limit(serve):
    client = serve("--max-sessions", "2", "--executor", "command")
    assert "Up to 2 " in client.ask("tools/list")["tools"][0]["description"]
    for session in "aba":
        client.run("true", language="sh", session=session)
    assert "2; use or close one that is open: 'a', 'b'" in client.fail(
        "execute", code="1", session="c"
    )
    assert "no session 'c'" in client.fail("export_notebook", path="c.ipynb", session="c")


def test_closing_ends_a_session_and_makes_room(serve):
    client = serve("--max-sessions", "1")
    pid = int(client.run("import os; x = 1; os.getpid()", session="a"))
    assert client.succeed("close_session", session="a") == "Closed session 'a'."
    assert not Path(f"/proc/{pid}").exists()
    assert "no session 'a'" in client.fail("close_session", session="a")
    client.succeed("close_session")

    client.begin("execute", code="x = 2", session="b")
    client.begin("close_session", session="b")
    assert client.run("'x' in dir()", session="b") == "False\n"
    assert "Blocks: 1." in client.succeed("export_notebook", path="b.ipynb", session="b")


def test_queue_limit(serve):
    client = serve("--executor", "command")
    first = client.begin("execute", code=until_file("go"))
    queued = [client.begin("execute", code="touch ran", language="sh") for _ in range(63)]
    assert "64 calls waiting" in client.fail("execute", code="1")
    for number in queued:
        client.cancel(number)
    client.ask("tools/list")
    (client.work_dir / "go").touch()
    assert not client.result(first)["isError"]
    assert client.run("test -e ran || echo no", language="sh") == "no\n"
    assert client.unclaimed == []


def test_cancelled_block_gets_no_answer_and_the_next_tells_of_it(serve):
    client = serve()
    number = client.begin("execute", code="x = 1\n" + until_file("never"))
    client.wait_for_file()
    client.cancel(number)
    own, told = client.run("x").split("\n")
    assert "a cancelled execute: The block was cancelled" in told
    assert own == "1"
    assert client.run("x") == "1\n"
    assert client.unclaimed == []


def test_state_lost_to_a_cancel_is_told(serve):
    client = serve("--checkpoints", "off", "--grace", "0.2")
    deaf = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
    number = client.begin("execute", code=deaf + until_file("never"))
    client.wait_for_file()
    client.cancel(number)
    own, told = client.succeed("variables").split("\n")
    assert "lost" in told
    assert own == "There are no variables."


def test_cancel_during_the_start_runs_nothing(serve):
    client = serve("--init", "touch began; until [ -e go ]; do sleep 0.01; done")
    number = client.begin("execute", code="x = 1")
    client.wait_for_file()
    client.cancel(number)
    client.ask("tools/list")
    (client.work_dir / "go").touch()
    assert client.run("'x' in dir()") == "False\n"
    assert client.unclaimed == []


def test_progress(serve):
    client = serve()
    bar = "print('first\\n 10%\\r\\033[32m 50% é\\033[0m\\r', end='', flush=True)\n"
    number = client.begin("execute", token="t", code=bar + until_file("go"))
    seen = [client.progress()]
    while seen[-1].get("message") != "50% é":
        seen.append(client.progress())
    # Silence does not stop it.
    seen.append(client.progress())
    (client.work_dir / "go").touch()
    client.result(number)
    seen += [message["params"] for message in client.unclaimed]
    client.unclaimed.clear()
    assert {each["progressToken"] for each in seen} == {"t"}
    amounts = [each["progress"] for each in seen]
    assert amounts == sorted(set(amounts))

    client.run("print('no token', flush=True); time.sleep(0.5)")
    assert client.unclaimed == []


def test_client_that_does_not_read_holds_up_no_deadline(serve):
    client = serve("--max-output", "0", "--executor", "command")
    client.reading.clear()
    large = client.begin("execute", code="print('x' * 3_000_000)")
    endless = client.begin("execute", code="sleep 600", language="sh", timeout=0.2)
    client.begin("execute", code="touch after", language="sh")
    client.wait_for_file("after")
    client.reading.set()
    assert text_of(client.result(large)).startswith("x" * 3_000_000 + "\n")
    assert facts_of(client.result(endless))["status"] == "timeout"


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_server(serve, ending):
    client = serve()
    code = "import os, subprocess as s; print(os.getpid(), s.Popen(['sleep', '600']).pid)"
    processes = [Path("/proc", pid) for pid in client.run(code).split()]
    client.begin("execute", code=until_file("never"))
    client.wait_for_file()
    assert [each.exists() for each in processes] == [True, True]
    if ending:
        client.process.send_signal(ending)
        assert client.process.wait(PATIENCE) in (-ending, 128 + ending)
    else:
        assert client.close() == 0
    wait_until(lambda: not any(each.exists() for each in processes))
