"""Where a sandbox or a limit cannot be had, nothing runs."""

import json
import os

import pytest

UNAVAILABLE = 126


def sandbox_check(caller, *flags, code):
    return json.loads(caller.cellkeep("doctor", "--json", *flags, code=code).stdout)["sandbox"]


def test_without_bubblewrap(caller):
    caller.env["PATH"] = str(caller.home)
    assert "apt install bubblewrap" in caller.refusal(code=UNAVAILABLE)
    assert sandbox_check(caller, code=0)["optional"]
    assert "apt install bubblewrap" in sandbox_check(caller, "--sandbox", code=1)["detail"]


def test_where_user_namespaces_are_refused(caller):
    """In a namespace of the test's own, which allows no further one."""
    script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    words = ["unshare", "--map-root-user", "sh", "-c", script, "sh", caller.program, "run"]
    done = caller.execute(*words, "--sandbox", "-c", "print('ran')", code=UNAVAILABLE)
    assert done.stdout == ""
    assert "sysctl user.max_user_namespaces" in done.stderr


@pytest.mark.parametrize(
    ("complaint", "remedy"),
    [
        ("setting up uid map: Permission denied", "bwrap-userns-restrict"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "bwrap-userns-restrict"),
        ("Unknown option --perms", "0.5 or later"),
        ("something new", "--docker"),
    ],
)
def test_each_complaint_of_bubblewraps_has_its_remedy(caller, complaint, remedy):
    caller.write("bin/bwrap", f"#!/bin/sh\necho 'bwrap: {complaint}' >&2; exit 1", 0o755)
    caller.env["PATH"] = f"{caller.home}/bin:/usr/bin"
    message = caller.refusal(code=UNAVAILABLE)
    assert remedy in message
    assert complaint in message


def test_a_bubblewrap_that_code_could_have_planted_is_passed_over(caller):
    planted = caller.write("bin/bwrap", f"#!/bin/sh\n: > {caller.work}/escaped", 0o755)
    caller.write("project/bwrap", planted.read_text(), 0o755)
    (caller.work / "bin").symlink_to(planted.parent)
    caller.env["PATH"] = f".:{caller.work}:{caller.work}/bin:/usr/bin"
    assert caller.printed("print(os.listdir().count('escaped'))") == "0"


def test_a_folder_that_is_swapped_while_the_sandbox_is_made_is_noticed(any_caller):
    caller = any_caller
    caller.write("project/.git/config")
    swap = f"cd {caller.work} && mv .git old && mkdir .git"
    caller.write("bin/bwrap", f'#!/bin/sh\n{swap} && exec /usr/bin/bwrap "$@"', 0o755)
    caller.env["PATH"] = f"{caller.home}/bin:/usr/bin"
    assert f"{caller.work}/.git was replaced" in caller.refusal(code=UNAVAILABLE)


@pytest.mark.parametrize("flag", ["--cpus=1", "--gpus=all", "--network=bridge"])
def test_limits_that_it_cannot_hold_are_refused(caller, flag):
    assert "does not go with --sandbox; it needs --docker" in caller.refusal(flag)


def test_its_flags_need_it(caller):
    done = caller.cellkeep("run", "--allow-read=.", "-c", "1", code=2)
    assert "add --docker or --sandbox" in done.stderr
    assert "--docker does not go with --sandbox" in caller.refusal("--docker")


def test_the_limit_on_processes_holds_and_counts_the_sandboxs_alone(ordinary_caller):
    code = """
import contextlib, resource, time
most = resource.getrlimit(resource.RLIMIT_NPROC)[1]
with contextlib.suppress(ValueError):
    resource.setrlimit(resource.RLIMIT_NPROC, (most, most))
print(resource.getrlimit(resource.RLIMIT_NPROC)[0])
for count in range(100):
    try:
        if os.fork() == 0: time.sleep(600)
    except BlockingIOError: break
print(count)
"""
    assert ordinary_caller.printed(code, "--pids-limit=20").split() == ["20", "18"]
    check = sandbox_check(ordinary_caller, "--sandbox", code=0)
    assert (check["holds_pids_limit"], check["holds_memory"]) == (True, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root is exempt")
def test_for_root_a_limit_on_processes_is_refused(caller):
    assert "cannot hold --pids-limit" in caller.refusal("--pids-limit=20")
    assert caller.printed("print(1)", "--pids-limit=0") == "1"
    assert not sandbox_check(caller, "--sandbox", code=0)["holds_pids_limit"]
