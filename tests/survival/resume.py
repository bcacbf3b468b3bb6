"""resume.py CASES CELLKEEP FLAG...: each survival case must resume right, or have its losses named.

A session runs `setup` and `use`, and is saved. It then runs `use` twice more, and so does a new
session from the file. Where those differ, the save and the resume must both have named something:
a variable that `use` needs, or else a thread or an open file.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

cases, cellkeep, *flags = sys.argv[1:]
flags += ["--temporary-work-dir", "--env", "ORT_DISABLE_TELEMETRY=1", "--timeout", "240"]


def command(*words):
    done = subprocess.run([cellkeep, *words, "--json"], capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def endings(name, code):
    results = [command("run", "--session", name, "-c", code) for _ in range(2)]
    texts = [re.sub(r"(?m)^\[cellkeep:.*", "", each["output"]).strip() for each in results]
    pairs = zip(results, texts, strict=True)
    return [(each["status"], text.splitlines()[-1:]) for each, text in pairs]


def check(case, file):
    command("session", "start", "saved", *flags)
    for code in (case["setup"], case["use"]):
        assert command("run", "--session", "saved", "-c", code)["status"] == "ok"
    not_saved = command("session", "save", "saved", file)["not_saved"]
    wanted = endings("saved", case["use"])
    assert {status for status, _ in wanted} == {"ok"}, f"after the save: {wanted}"
    resumed = command("session", "start", "resumed", "--resume", file, *flags)["resumed"]
    assert resumed["not_restored"] == not_saved, resumed["note"]
    found = endings("resumed", case["use"])
    if found == wanted:
        return "right"
    names = [each["name"] for each in not_saved]
    needed = set(re.findall(r"\w+", case["use"]))
    assert any(name in needed or name.startswith("the ") for name in names), f"{found} {names}"
    return f"named {', '.join(names)}"


failed = passed = 0
for name, case in tomllib.loads(Path(cases).read_text()).items():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CELLKEEP_SESSION_DIR"] = f"{folder}/sessions"
        try:
            print(f"{name}: {check(case, f'{folder}/file')}", flush=True)
            passed += 1
        except AssertionError as error:
            print(f"FAIL {name}: {error}", flush=True)
            failed += 1
        finally:
            for session in ("saved", "resumed"):
                subprocess.run([cellkeep, "session", "stop", session], capture_output=True)
print(f"{passed} passed, {failed} failed")
sys.exit(bool(failed))
