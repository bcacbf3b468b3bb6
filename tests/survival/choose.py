"""choose.py CASES CELLKEEP FLAG...: prints the survival cases whose packages are installed."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

cases, cellkeep, *flags = sys.argv[1:]
command = [cellkeep, "run", "--json", "--temporary-work-dir", "--env", "ORT_DISABLE_TELEMETRY=1"]
for name, case in tomllib.loads(Path(cases).read_text()).items():
    done = subprocess.run([*command, *flags, "-c", case["setup"]], capture_output=True, check=False)
    error = json.loads(done.stdout)["error"]
    if error and error["name"] in ("ModuleNotFoundError", "ImportError"):
        print(f"left out {name}: {error['value']}", file=sys.stderr)
    else:
        print(f"[{name}]", *(f"{key} = {json.dumps(code)}" for key, code in case.items()), sep="\n")
