"""What the tests of installing share."""

import json
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# After the example analysis, a crash: only the bundled kernel comes back from it.
REPLY = (ROOT / "examples/analysis.md").read_text() + (
    "\n```python\nimport os; os.abort()\n```\n\n```python\nprint(best)\n```\n"
)
# One block fails on purpose, and the command exits with its code.
RUN_REPLY = '"$0" run --json --keep-going -; [ $? = 1 ]'
PIP_OPTIONS = ["--quiet", "--disable-pip-version-check"]


def run(*command, **options):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, f"{shlex.join(words)}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def check_analysis(printed):
    results = [json.loads(line) for line in printed.splitlines()]
    statuses = [result["status"] for result in results]
    assert statuses == ["ok", "ok", "error", "ok", "ok", "ok", "died", "ok"], printed
    (plot,) = results[4]["files"]
    assert Path(plot).read_bytes().startswith(b"\x89PNG")
    assert results[5]["output"].startswith("MSFT grew most")
    assert (results[6]["state"], results[7]["output"]) == ("restored", "MSFT\n")
