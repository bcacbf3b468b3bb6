"""Clean exports from a named session and from the REPL."""

import pytest

NOTES = "# Sales\n\nFirst the data.\n\n```python\nrows = open('data.txt').read().split()\n```\n"


def sources(command, name):
    return [cell.source for cell in command.notebook(name).cells]


def test_a_named_session_gives_a_report_that_verifies(command):
    (command.folder / "data.txt").write_text("a b c")
    (command.folder / "notes.md").write_text(NOTES)
    command("session", "start", "s", "--sandbox", "--work-dir", ".")
    command("run", "--session", "s", "notes.md", "-o", "run.ipynb")
    command("run", "--session", "s", "--comment", "A wrong turn", "-c", "rows.pop()")
    command("session", "fork", "s", "early", "--step", "1")
    command("session", "rollback", "s", "--step", "1")
    command("run", "--session", "s", "--comment", "Count them.", "-c", "len(rows)")
    (answer,) = command.json("session", "export", "s", "r.ipynb", "--clean", "--verify")
    assert (answer["steps"], answer["left_out"], answer["verified"]) == ([1, 3], 1, True)
    assert [each["path"] for each in answer["inputs"]] == ["data.txt"]
    start = ["# Sales\n\nFirst the data.", "rows = open('data.txt').read().split()"]
    assert sources(command, "r.ipynb")[:-1] == [*start, "Count them.", "len(rows)"]
    assert sources(command, "run.ipynb") == start
    assert command.json("session", "export", "early", "e.py", "--clean")[0]["steps"] == [1]

    command("session", "export", "s", "all.html")
    assert "A wrong turn" in (command.folder / "all.html").read_text()
    (command.folder / "data.txt").write_text("a b c d")
    told = command("session", "export", "s", "r.html", "--verify", code=1).stdout
    assert "Changed since a step read it: `data.txt`" in told
    assert "Cell 4 (step 3) gave other output: `3` became `4`." in told


def test_a_report_outlasts_a_save(command):
    command("session", "start", "s")
    command("run", "--session", "s", "--comment", "One", "-c", "x = 1", "-c", "x = 2")
    command("session", "rollback", "s", "--step", "1")
    command("session", "set-value", "s", "y", "5")
    command("session", "save", "s", "s.cellkeep")
    command("session", "start", "t", "--resume", "s.cellkeep")
    assert command("run", "--session", "t", "-c", "x + y").stdout.startswith("6\n")
    (answer,) = command.json("session", "export", "t", "r.ipynb", "--verify")
    assert (answer["steps"], answer["verified"], answer["complete"]) == ([1, 3], True, True)
    assert sources(command, "r.ipynb")[:2] == ["One", "x = 1"]


@pytest.mark.parametrize("flags", [[], ["--session", "s"]], ids=["own", "named"])
def test_the_repl_exports(command, flags):
    if flags:
        command("session", "start", "s")
    lines = (
        "x = 1\nx = 2\n:rollback 1\nx\n:export my report.ipynb --verify\n:export all.py\n:export\n"
    )
    done = command("repl", *flags, input=lines)
    assert "same output in every cell" in done.stdout and "needs a file's name" in done.stderr
    assert sources(command, "my report.ipynb")[:-1] == ["x = 1", "x"]
    assert "# x = 2" in (command.folder / "all.py").read_text()
