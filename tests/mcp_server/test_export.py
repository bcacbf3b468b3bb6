"""export_notebook."""

import contextlib

import nbformat
import pytest

from .client import until_file


def read_cells(path):
    notebook = nbformat.read(path, nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.language == "python"
    return notebook.cells


def test_notebook_holds_all_that_happened(serve):
    client = serve()
    client.run("x = 'é'; print(x)")
    client.succeed("checkpoint", label="a")
    client.fail("execute", code="1 / 0")
    client.succeed("rollback", label="a")
    client.run("x")
    assert "Blocks: 3" in client.succeed("export_notebook", path="new/folder/é $a.ipynb")
    printed, taken, failed, rolled, shown = read_cells(client.work_dir / "new/folder/é $a.ipynb")
    assert (printed.source, printed.outputs[0].text) == ("x = 'é'; print(x)", "é\n")
    assert taken.source == "Took checkpoint 'a'."
    assert failed.cell_type == "markdown" and "ZeroDivisionError: " in failed.source
    assert rolled.source == "Variables are back as they were at checkpoint 'a'."
    assert shown.outputs[0].data == {"text/plain": "'é'"}


def test_file_is_replaced_only_on_request(shared):
    path = shared.work_dir / "mine.ipynb"
    path.write_text("precious")
    assert "overwrite" in shared.fail("export_notebook", path=path.name)
    assert path.read_text() == "precious"
    shared.succeed("export_notebook", path=path.name, overwrite=True)
    assert read_cells(path) == []


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("../a.ipynb", "relative to the work directory"),
        ("sub/../../a.ipynb", "relative to the work directory"),
        ("{outside}/a.ipynb", "relative to the work directory"),
        ("folder-link/a.ipynb", "link"),
        ("folder-link/sub/a.ipynb", "link"),
        ("file-link.ipynb", "link"),
        ("dangling.ipynb", "link"),
        (".profile", ".ipynb"),
        ("a\0.ipynb", "printable"),
        ("n" * 300 + ".ipynb", "too long"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_nothing_is_written_outside(shared, tmp_path, path, cause):
    (tmp_path / "kept").write_text("precious")
    for name, target in {
        "folder-link": "",
        "file-link.ipynb": "kept",
        "dangling.ipynb": "a",
    }.items():
        (shared.work_dir / name).unlink(missing_ok=True)
        (shared.work_dir / name).symlink_to(tmp_path / target)
    assert cause in shared.fail(
        "export_notebook", path=path.format(outside=tmp_path), overwrite=True
    )
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "precious")]
    assert not list(shared.work_dir.parent.glob("*.ipynb"))


def test_hard_link_is_not_written_through(shared, tmp_path):
    (tmp_path / "kept").write_text("precious")
    (shared.work_dir / "hard.ipynb").hardlink_to(tmp_path / "kept")
    shared.succeed("export_notebook", path="hard.ipynb", overwrite=True)
    assert (tmp_path / "kept").read_text() == "precious"


def test_record_is_bounded_and_says_so(serve):
    client = serve()
    filler = "display({'application/x-filler': 'x' * 23_000_000}, raw=True)"
    for _ in range(2):
        client.run(filler)
    client.fail("execute", code=filler + "; 1 / 0", atomic=True)
    client.run("'small'")
    assert "leave some out" in client.succeed("export_notebook", path="a.ipynb")
    cells = read_cells(client.work_dir / "a.ipynb")
    assert [len(cell.get("outputs", [])) for cell in cells] == [1, 1, 0, 0, 1]
    assert "\n[cellkeep: Variables are restored" in cells[2].source
    assert cells[2].metadata.tags == ["skip-execution", "undone"]
    assert "left out" in cells[3].source


def test_replay_skips_what_was_taken_back(serve):
    client = serve("--preload", "log = []")
    client.run("log.append('lost')")
    client.succeed("restart")
    client.run("log.append('kept')")
    client.succeed("checkpoint", label="a")
    client.run("log.append('rolled back')")
    client.succeed("rollback", label="a")
    client.fail("execute", code="log.append('undone'); 1 / 0", atomic=True)
    number = client.begin("execute", code="log.append('stopped')\n" + until_file("never"))
    client.wait_for_file()
    client.cancel(number)
    assert "tagged 'interrupted'" in client.succeed("export_notebook", path="a.ipynb")
    names = {}
    with contextlib.chdir(client.work_dir):
        for cell in read_cells("a.ipynb"):
            if cell.cell_type == "code":
                exec(cell.source, names)
    assert client.run("log") == f"{names['log']}\n" == "['kept', 'stopped']\n"


def test_export_obeys_the_rules_of_the_work_directory(serve, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/setup.py").write_text("precious")
    client = serve("--sandbox", "--allow-read", tmp_path / "work/setup.py")
    client.run("x = 1")
    client.fail("export_notebook", path="setup.py", overwrite=True)
    assert (client.work_dir / "setup.py").read_text() == "precious"


def test_clean_export_has_the_prose_and_no_remarks(serve):
    client = serve()
    client.succeed("execute", code="import uuid", comment="# Ids")
    client.succeed("checkpoint", label="a")
    client.succeed("execute", code="print(uuid.uuid4())", comment="One.", background=True)
    client.succeed("wait")
    told = client.succeed("export_notebook", path="a.ipynb", clean=True, verify=True)
    assert "Cell 4 (step 2) gave other output" in told
    cells = read_cells(client.work_dir / "a.ipynb")
    assert [cell.source for cell in cells[:-1]] == [
        "# Ids",
        "import uuid",
        "One.",
        "print(uuid.uuid4())",
    ]
