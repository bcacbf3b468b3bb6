import json
import subprocess

from saved_session import CHECKS, DEFINITIONS
from suites import PATIENCE, PYTHON

# No NumPy: the image's is older than the host's, and cannot load its arrays.
LARGE = "bytearray(range(256)) * 100_000"


def test_saved_on_the_host_resumed_in_a_pod_and_back(namespace, cellkeep, tmp_path):
    env = {**namespace.env, "CELLKEEP_SESSION_DIR": str(tmp_path / "sessions")}

    def command(*words):
        printed = subprocess.check_output([cellkeep, *words, "--json"], env=env, timeout=PATIENCE)
        return json.loads(printed)

    host = ("--python", PYTHON, "--temporary-work-dir")
    pod = ("--kubernetes", "--image=cellkeep-test", "--namespace", namespace.name)
    first, second = tmp_path / "first", tmp_path / "second"
    command("session", "start", "host", *host)
    try:
        command("run", "--session", "host", "-c", f"{DEFINITIONS}large = {LARGE}")
        command("session", "save", "host", first)
        command("session", "start", "pod", *pod, "--resume", first)
        assert command("session", "save", "pod", second)["not_saved"] == []
        command("run", "--session", "pod", "-c", CHECKS)
    finally:
        for name in ("host", "pod"):
            subprocess.run([cellkeep, "session", "stop", name], env=env)
    command("run", *host, "--resume", second, "-c", f"{CHECKS}assert large == {LARGE}")
    namespace.await_nothing_left()


def test_a_pod_resumes_exactly_in_another(namespace, cellkeep, tmp_path):
    env = {**namespace.env, "CELLKEEP_SESSION_DIR": str(tmp_path / "sessions")}

    def command(*words):
        return subprocess.check_output([cellkeep, *words], env=env, timeout=PATIENCE, text=True)

    pod = ("--kubernetes", "--image=cellkeep-test", "--namespace", namespace.name)
    setup = "numbers = (n for n in range(9)); log = open('log', 'w'); log.write('a'); log.flush()"
    command("session", "start", "pod", *pod)
    try:
        command("run", "--session", "pod", "-c", setup)
        command("session", "save", "pod", tmp_path / "file")
    finally:
        command("session", "stop", "pod")
    use = "log.write('b'); log.close(); print(next(numbers), open('log').read())"
    assert command("run", *pod, "--resume", tmp_path / "file", "-c", use).startswith("0 ab\n")
    namespace.await_nothing_left()
