import signal

from suites import wait_until

DETACH = ("run", "--session", "s", "--detach")
WAIT = ("session", "wait", "s")


def test_a_detached_block_outlives_its_caller_and_those_who_wait(command):
    command("session", "start", "s", "--idle-timeout", "30")
    code = "print('early', flush=True)\n" + command.gate("go") + "n = 7; print('late')"
    handle = command(*DETACH, "-c", code).stdout.strip()
    command.reached("go")
    [second] = command.json(*DETACH, "-c", "n * 6")
    seen = []

    def has_printed():
        [state] = command.json(*WAIT, "--at-most", "0.05", code=75)
        assert (state["handle"], state["status"]) == (handle, "running")
        seen.append(state["output"])
        return "".join(seen) == "early\n"

    wait_until(has_printed, lambda: seen)
    assert "still waiting" in command(*WAIT, second["handle"], "--at-most", "0", code=75).stderr
    for ending in (signal.SIGINT, signal.SIGKILL):
        waiter = command.spawn(*WAIT)
        command(*WAIT, "--at-most", "0.1", code=75)
        waiter.send_signal(ending)
        waiter.communicate()
    command.open_gate("go")
    assert command(*WAIT).stdout == "early\nlate\n42\n"
    [again] = command.json(*WAIT, handle)
    assert (again["handle"], again["status"], again["output"]) == (handle, "ok", "early\nlate\n")
    command("session", "export", "s", "all.ipynb")
    assert command.notebook("all.ipynb").cells[1].outputs[0].data["text/plain"] == "42"


def test_blocks_after_a_failure_are_not_run(command):
    command("session", "start", "s", "--executor", "command")
    blocks = ("-l", "sh", "-c", "exit 3", "-c", "echo second", "-c", "echo third")
    command(*DETACH, *blocks)
    assert [each["status"] for each in command.json(*WAIT, code=3)] == ["error", *["not_run"] * 2]
    command(*DETACH, "--keep-going", *blocks)
    assert command(*WAIT, code=3).stdout == "second\nthird\n"


def test_interrupt_and_the_longest_time(command):
    command("session", "start", "s", "--background-timeout", "100")
    assert "100 s at most" in command.refuses(*DETACH, "--timeout", "101", "-c", "1")
    command(*DETACH, "-c", command.gate("never"))
    command.reached("never")
    command("session", "interrupt", "s")
    assert command.json(*WAIT, code=125)[0]["status"] == "cancelled"
    command(*DETACH, "--timeout", "0.2", "-c", command.gate("never"))
    assert command.json(*WAIT, code=124)[0]["status"] == "timeout"


def test_what_does_not_go_with_it(command):
    assert "needs --session" in command.refuses("run", "--detach", "-c", "1")
    assert "session export" in command.refuses(*DETACH, "-o", "a.ipynb", "-c", "1")
    bad = command.refuses("session", "start", "s", "--background-timeout", "soon")
    assert "--background-timeout takes" in bad
    command("session", "start", "s", "--executor", "command")
    assert "no block was started" in command.refuses(*WAIT)
