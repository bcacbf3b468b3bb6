"""Isolated forks through the command, and for a caller who is not root."""

import json

import pytest

SPAWN = """
import os, time
count = 0
try:
    while count < 200:
        if os.fork() == 0: time.sleep(600)
        count += 1
except BlockingIOError:
    print(count)
"""


def run(caller, name, code):
    return caller.cellkeep("run", f"--session={name}", "-c", code).stdout.strip()


def start(caller, *flags):
    caller.cellkeep("session", "start", "source", "--python=/usr/bin/python3", *flags)


@pytest.mark.parametrize("flags", [["--sandbox"], []], ids=["sandbox", "host"])
def test_an_ordinary_user_forks_a_project(ordinary_caller, flags):
    caller = ordinary_caller
    caller.write("project/large", "x" * (2 << 20))
    data = caller.write("project/folder/data")
    start(caller, "--work-dir=.", *flags)
    told = json.loads(
        caller.cellkeep("session", "fork", "source", "a", "--isolated", "--json").stdout
    )
    assert "its own copy of the files" in told["note"]
    run(caller, "a", f"import os, shutil; shutil.rmtree('{data.parent}'); os.mkdir('folder')")
    caller.cellkeep("session", "fork", "a", "b", "--isolated")
    assert run(caller, "b", "os.listdir('folder'), os.path.getsize('large')") == f"([], {2 << 20})"
    assert data.read_text() == "precious"


def test_each_has_a_limit_on_processes_of_its_own(ordinary_caller):
    caller = ordinary_caller
    start(caller, "--sandbox", "--pids-limit=30")
    for name in "a", "b":
        caller.cellkeep("session", "fork", "source", name, "--isolated")
    for name in "a", "b":
        assert 15 < int(run(caller, name, SPAWN)) < 30
    caller.cellkeep("session", "fork", "source", "c", "--isolated")
    for name in "source", "c":
        assert run(caller, name, "__import__('os').system('true')") == "0"


def test_past_the_limit_of_namespaces_a_fork_is_refused_and_the_source_goes_on(caller):
    script = """
echo 1 > /proc/sys/user/max_net_namespaces
cellkeep session start source --python=/usr/bin/python3 >&2
cellkeep run --session=source -c 'x = 42'
cellkeep session fork source a --isolated >&2
cellkeep session fork source b --isolated 2>&1
cellkeep run --session=source -c x
cellkeep run --session=a -c x
cellkeep session stop a >&2
cellkeep session stop source >&2
"""
    caller.env["PATH"] += f":{caller.root}"
    refusal, *answers = caller.execute("unshare", "-Ur", "sh", "-c", script).stdout.splitlines()
    assert "user.max_net_namespaces" in refusal
    assert answers == ["42", "42"]


def test_a_file_that_an_editor_replaces_stays_hidden_in_forks(any_caller):
    caller = any_caller
    key = caller.write("data/key")
    start(caller, "--sandbox", f"--allow-read={key.parent}", f"--hide={key}")
    caller.cellkeep("session", "fork", "source", "a", "--isolated")
    caller.cellkeep("session", "fork", "a", "b", "--isolated")
    caller.write("data/new").replace(key)
    # The protector has caught up before a block of the source's.
    run(caller, "source", "pass")
    for name in "a", "b":
        assert "precious" not in run(caller, name, f"!cat {key}")
