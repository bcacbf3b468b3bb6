"""The demo, with the oldest and the newest pandas and matplotlib."""

import json
from pathlib import Path

import pytest
from suites import PYTHON

ANALYSIS = Path(__file__).parents[2] / "examples/analysis.md"


@pytest.mark.parametrize(
    "python",
    ["/usr/bin/python3", PYTHON],
    ids=["debian", "newest"],
)
def test_analysis(cellkeep, run_program, python):
    done = run_program(cellkeep, "run", "--keep-going", "--json", "--python", python, ANALYSIS)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["status"] for each in results] == ["ok", "ok", "error", "ok", "ok", "ok"]
    assert done.returncode == 1
    assert results[2]["error"] == {"name": "KeyError", "value": "'S&P 500'"}
    assert not any("Warning" in each["output"] for each in results)
    (plot,) = results[4]["files"]
    assert Path(plot).read_bytes().startswith(b"\x89PNG")
    # From $0.4038 to $256.48 in 389 months.
    rate = 100 * ((256.48 / 0.4038) ** (12 / 389) - 1)
    assert results[5]["output"].startswith(
        f"MSFT grew most for its volatility: {rate:.1f}% a year."
    )
