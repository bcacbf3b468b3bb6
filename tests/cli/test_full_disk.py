"""A disk that really is full: the work, output and temporary folders share a small one."""

import json
import subprocess

import pytest

MOUNT = 'mount -t tmpfs -o size=2m tmpfs "$TMPDIR" && cd "$TMPDIR" && exec "$@"'
UNSHARE = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh"]
FILL = "with open('fill', 'wb', 0) as f:\n    while True: f.write(bytes(4096))"
FULL = "No space left on device"


@pytest.fixture
def run_on_small_disk(command, tmp_path_factory):
    env = command.env | {"TMPDIR": str(tmp_path_factory.mktemp("d"))}
    if subprocess.run([*UNSHARE, "true"], env=env).returncode:
        pytest.skip("this user cannot mount a file system in a namespace")

    def run(*words):
        flags = ["--json", "--keep-going", "--output-dir", "out"]
        argv = [*UNSHARE, command.program, "run", *flags, *words]
        done = subprocess.run(argv, env=env, stdout=subprocess.PIPE, timeout=120)
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.mark.parametrize("kind", [[], ["--kernel", "python3"], ["--executor", "command"]])
def test_blocks_still_run_and_can_make_room(run_on_small_disk, kind):
    flood = ["-c", "print('z' * 10**5)"]
    shell = ["-l", "bash", "-c", 'ls out; echo "it\'s $((6 * 7))"; rm fill', "-l", "python"]
    filled, unsaved, exited, freed, saved = run_on_small_disk(
        *kind, "-c", FILL, *flood, "-c", "raise SystemExit(256)", *shell, *flood
    )
    assert FULL in filled["error"]["value"]
    assert (unsaved["status"], unsaved["truncated"]) == ("ok", True)
    assert f"left out; no file has them: {FULL}]" in unsaved["output"]
    assert exited["exit_code"] == 1
    assert freed["output"] == "it's 42\n"
    assert "the whole output is in" in saved["output"]


def test_a_crash_is_survived_and_an_unsaved_display_is_told(run_on_small_disk):
    display = "display({'image/svg+xml': '<svg/>'}, raw=True)"
    *_, shown, crashed, after = run_on_small_disk(
        "-c", "x = 7", "-c", FILL, "-c", display, "-c", "import os; os.abort()", "-c", "x"
    )
    assert (shown["files"], shown["truncated"]) == ([], True)
    assert FULL in shown["output"]
    assert shown["outputs"][0]["data"] == {"image/svg+xml": "<svg/>"}
    assert (crashed["state"], after["output"]) == ("restored", "7\n")
