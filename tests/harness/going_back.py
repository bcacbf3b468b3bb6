"""History, a fork of each kind and a report, through the command, for places that need a bed."""

import json
import subprocess

from suites import PATIENCE


def go_back_fork_and_report(cellkeep, place, env, folder):
    """`place` has the flags for `session start`."""
    env = {**env, "CELLKEEP_SESSION_DIR": str(folder / "sessions")}

    def command(*words):
        words = [cellkeep, *words, "--json"]
        done = subprocess.run(words, env=env, capture_output=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def run(name, code):
        return command("run", "--session", name, "-c", code)

    (work := folder / "work").mkdir()
    (work / "data").write_text("a b c")
    read = "print(len(rows), open('data').read())"
    command("session", "start", "first", *place, "--work-dir", work)
    try:
        run("first", "rows = open('data').read().split()")
        assert run("first", "del rows[0]")["changes_summary"] == "rows length 3→2"
        command("session", "rollback", "first", "--step", "1")
        assert run("first", read)["output"] == "3 a b c\n"

        command("session", "fork", "first", "earlier", "--step", "2")
        assert run("earlier", read)["output"] == "2 a b c\n"
        command("session", "fork", "first", "apart", "--isolated")
        run("apart", "rows.clear(); open('data', 'w', 1).write('changed\\n')")
        assert run("apart", read)["output"] == "0 changed\n\n"
        assert run("first", read)["output"] == "3 a b c\n"

        report = command("session", "export", "first", folder / "report.html", "--verify")
        assert (report["steps"], report["verified"]) == ([1, 3, 4], True)
        assert [each["path"] for each in report["inputs"]] == ["data"]
    finally:
        for name in ("apart", "earlier", "first"):
            subprocess.run([cellkeep, "session", "stop", name], env=env, timeout=PATIENCE)
