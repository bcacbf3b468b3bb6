import hashlib
from pathlib import Path

from suites import PYTHON

EXAMPLE = Path(__file__).parents[2] / "examples/mend_a_step.py"


def test_the_report_has_the_mended_step_and_verifies(cellkeep, run_program, tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    path = f"{Path(cellkeep).parent}:/usr/bin:/bin"
    done = run_program(PYTHON, EXAMPLE, "--work-dir", work, PATH=path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "AssertionError: the books say" in done.stdout and "> rollback" in done.stdout
    assert "It has 6 of the session's 9 steps." in done.stdout
    page = (work / "report.html").read_text()
    assert "many_to_one" in page and "Give each sale its region" not in page
    assert "AssertionError" not in page and "data:image/png;base64," in page
    assert "same output in every cell" in page and "pandas==" in page
    assert hashlib.sha256((work / "sales.csv").read_bytes()).hexdigest() in page
