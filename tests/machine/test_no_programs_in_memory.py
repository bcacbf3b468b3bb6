"""A machine with vm.memfd_noexec=2, set in a pid namespace, to which the setting is local."""

import os
import subprocess

import pytest
from suites import PYTHON

UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Only the first process of a new namespace has that pid.
HARDEN = "[ $$ = 1 ] && echo 2 >/proc/sys/vm/memfd_noexec"
THREAD = "import threading; t = threading.Thread(target=threading.Event().wait, daemon=True)"
NOEXEC = 'mount --rbind "{0}" "{0}" && mount -o remount,bind,noexec "{0}"'


@pytest.fixture
def hardened(cellkeep, tmp_path):
    if subprocess.run([*UNSHARE, "sh", "-c", HARDEN], capture_output=True).returncode:
        pytest.skip("this user, or Linux before 6.3, cannot set vm.memfd_noexec in a namespace")
    folders = {name: tmp_path / name for name in ("TMPDIR", "XDG_RUNTIME_DIR", "HOME")}
    for folder in folders.values():
        folder.mkdir()

    def run(*words, noexec):
        script = " && ".join([HARDEN, *map(NOEXEC.format, noexec), '"$@"'])
        done = subprocess.run(
            [*UNSHARE, "sh", "-c", script, "sh", program, "run", "--python", PYTHON, *words],
            pass_fds=[command.fileno()],
            env=os.environ | folders,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not [path for folder in folders.values() for path in folder.glob("cellkeep-*")]
        return done

    # By its descriptor, the command runs even if it was built below one of those folders.
    with cellkeep.open() as command:
        program = f"/proc/self/fd/{command.fileno()}"
        yield run


def test_a_session_starts_and_its_checkpoints_keep_threads(hardened):
    blocks = [f"{THREAD}; t.start()", "import os; os.abort()", "t.is_alive()"]
    where = "!readlink /proc/[0-9]*/exe"
    done = hardened("--keep-going", *(f"-c{code}" for code in [*blocks, where]), noexec=[])
    assert "]\nTrue\n" in done.stdout, done.stderr
    assert "/TMPDIR/cellkeep-super-" in done.stdout


def test_a_folder_that_is_mounted_noexec_is_passed_over(hardened):
    block = ["--executor", "command", "-lsh", "-c", "readlink /proc/$PPID/exe"]
    done = hardened(*block, noexec=["$TMPDIR"])
    assert done.stdout.endswith(" (deleted)\n") and "/TMPDIR/" not in done.stdout, done.stderr


def test_with_nowhere_to_run_from_the_cause_is_named(hardened):
    done = hardened("-c1", noexec=["$TMPDIR", "$XDG_RUNTIME_DIR", "$HOME", "/tmp", "/var/tmp"])
    assert done.returncode == 126
    for words in ("vm.memfd_noexec", "/var/tmp (Permission denied)", "set TMPDIR"):
        assert words in done.stderr
