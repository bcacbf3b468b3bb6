import json
import os
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_raw_cell
from suites import wait_until

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
PYTHON = {"kernelspec": {"name": "python3", "display_name": "Mine", "language": "python"}}


def tagged(source, *tags):
    return new_code_cell(source, metadata={"tags": list(tags)})


def write(path, *cells, metadata=PYTHON):
    cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata=metadata), path)


def text_of(cell):
    return "".join(out.get("text") or out.data["text/plain"] for out in cell.outputs)


EVERY_OUTPUT = [
    new_markdown_cell("![](attachment:p.png)", attachments={"p.png": {"image/png": PIXEL}}),
    "import sys\nfrom IPython.display import *\nprint('é\\n\\x1b[1m漢\\x1b[0m', end='')",
    "print('out', flush=True); print('err', file=sys.stderr, flush=True); {'a': 1}",
    "display(HTML('<b>a</b>\\nb'), Markdown('*m*'), Latex('$x$'), Javascript('1;\\n2'))",
    "display(JSON({'n': [1.5, None, 10**30]}), SVG('<svg><g/></svg>'))",
    f"import base64; Image(base64.b64decode('{PIXEL}'), width=5)",
    "display({'application/vnd.x+json': {'k': 'a\\nb'}}, metadata={'m': 1}, raw=True)",
    "handle = display('first', display_id='d'); display('other');",
    "display('second', display_id='d');",
    "handle.update(HTML('third'))",
    "print('gone', flush=True); clear_output(); print('here', flush=True); clear_output(wait=True)",
    "display(1); clear_output(wait=True); display(2)",
    tagged("print('before', flush=True); 1 / 0", "raises-exception"),
    tagged("raise SystemError", "skip-execution"),
    new_raw_cell("raw", metadata={"own": {"deep": [1]}}),
    "",
    "print('x' * 100_000)",
]


def comparable(notebook):
    """Without what differs from run to run: how streams are chunked, and tracebacks' text."""
    for cell in notebook.cells:
        merged = []
        for output in cell.get("outputs", []):
            if "traceback" in output:
                output.traceback = bool(output.traceback)
            if merged and "name" in output and output.name == merged[-1].get("name"):
                merged[-1].text += output.text
            else:
                merged.append(output)
        cell.outputs = merged
    return notebook.cells


@pytest.mark.parametrize("kernel", [[], ["--kernel", "python3"]], ids=["bundled", "stock"])
def test_outputs_equal_nbclients(command, kernel):
    path = command.folder / "in.ipynb"
    write(path, *EVERY_OUTPUT, metadata=PYTHON | {"own": {"kept": True}})
    before = path.read_bytes()
    command("run", "in.ipynb", "-o", "out.ipynb", "--python", sys.executable, *kernel)
    theirs = NotebookClient(nbformat.read(path, 4), record_timing=False).execute()
    ours = command.notebook("out.ipynb")
    assert nbformat.writes(ours) + "\n" == (command.folder / "out.ipynb").read_text()
    assert comparable(ours) == comparable(theirs)
    assert ours.metadata == theirs.metadata
    assert path.read_bytes() == before


def test_outputs_are_whole_unless_capped(command):
    command("run", "-c", "print('x' * 5_000_000)", "-o", "whole.ipynb")
    assert text_of(command.notebook("whole.ipynb").cells[0]) == "x" * 5_000_000 + "\n"
    command("run", "-c", "print('x' * 9999)", "-o", "cut.ipynb", "--max-structured", "8k")
    assert "left out" in text_of(command.notebook("cut.ipynb").cells[0])


def test_parameters_are_values_and_never_code(command):
    values = {
        "n": ("3", 3),
        "big": (str(10**30), 10**30),
        "rate": ("-0.5", -0.5),
        "on": ("True", True),
        "zip": ("00501", "00501"),
        "quoted": ('"3"', "3"),
        "word": ("NaN", "NaN"),
        "empty": ("", ""),
        "rows": ('[{"a": null}]', [{"a": None}]),
        "größe": ("1+1", "1+1"),
        "text": ('";\\\n!touch ran\u2028%ls é=🙂', '";\\\n!touch ran\u2028%ls é=🙂'),
    }
    show = f"import json; print(json.dumps([{', '.join(values)}]))"
    write(command.folder / "in.ipynb", "n = 0", tagged("n = 1", "parameters"), show)
    flags = [f"-p{name}={given}" for name, (given, _) in values.items()]
    done = command("run", "in.ipynb", "-o", "out.ipynb", *flags)
    assert json.loads(done.stdout) == [value for _, value in values.values()]
    assert command.notebook("out.ipynb").cells[2].metadata.tags == ["injected-parameters"]
    assert "NAME=VALUE" in command.refuses("run", "in.ipynb", "-p", "n")
    assert "not a variable's name" in command.refuses("run", "in.ipynb", "-p", "f();n=1")


@pytest.mark.parametrize(
    "metadata",
    [
        {"kernelspec": {"name": "ir", "display_name": "R", "language": "R"}},
        {"language_info": {"name": "R"}},
    ],
)
def test_the_notebook_chooses_kernel_and_folder(command, metadata):
    write(command.folder / "sub/r.ipynb", "cat(basename(getwd()), v[[2]])", metadata=metadata)
    done = command("run", "sub/r.ipynb", "-o", "out.ipynb", "-p", 'v=[true, "a\\"b"]')
    assert done.stdout == 'sub a"b\n'
    assert command.notebook("out.ipynb").metadata.kernelspec.name == "ir"


def test_a_missing_kernel_can_be_overridden(command):
    spec = {"name": "conda-old", "display_name": "Old", "language": "python"}
    write(command.folder / "in.ipynb", "1", metadata={"kernelspec": spec})
    (command.folder / "out.ipynb").write_text("an earlier run")
    assert "--python" in command("run", "in.ipynb", "-o", "out.ipynb", code=126).stderr
    assert (command.folder / "out.ipynb").read_text() == "an earlier run"
    assert command("run", "in.ipynb", "--python", sys.executable).stdout == "1\n"


@pytest.mark.parametrize(("target", "last"), [("out.ipynb", ""), ("in.ipynb", "old")])
def test_a_failure_keeps_the_work_so_far(command, target, last):
    old = [nbformat.v4.new_output("stream", text="old")]
    slow = tagged("while True: pass", "raises-exception")
    write(command.folder / "in.ipynb", "6 * 7", slow, new_code_cell("3", outputs=old))
    done = command("run", "in.ipynb", "-o", target, "--timeout", "1", code=124)
    assert done.stderr == "cellkeep: in.ipynb: cell 2 failed (timeout)\n"
    first, second, third = command.notebook(target).cells
    assert (text_of(first), text_of(third)) == ("42", last)
    assert "[cellkeep: " in second.outputs[-1].text


@pytest.mark.parametrize("target", ["out.ipynb", "in.ipynb"])
def test_a_rerun_clears_what_papermill_said_of_a_failure(command, target):
    failed = {"exception": True, "status": "failed", "duration": 1.5}
    marker = {"tags": ["papermill-error-cell-tag"]}
    write(
        command.folder / "in.ipynb",
        new_markdown_cell("An Exception was encountered", metadata=marker),
        new_markdown_cell("Mine", metadata={"papermill": failed, "own": 1}),
        tagged("n = 0; gone = 1", "injected-parameters"),
        new_markdown_cell("Stopped here", metadata=marker),
        new_code_cell("print(6 // n)", metadata={"papermill": failed, "ExecuteTime": {}}),
        metadata=PYTHON | {"papermill": failed | {"parameters": {"n": 0, "gone": 1}}},
    )
    command("run", "in.ipynb", "-o", target, "-p", "n=2")
    saved = command.notebook(target)
    assert [(cell.source, cell.metadata) for cell in saved.cells] == [
        ("Mine", {"own": 1}),
        ("# Parameters\nn = 2", {"tags": ["injected-parameters"]}),
        ("print(6 // n)", {}),
    ]
    assert text_of(saved.cells[2]) == "3\n"
    assert saved.metadata.papermill == {"parameters": {"n": 2}}


@pytest.mark.parametrize("kernel", [[], ["--kernel", "python3"]], ids=["bundled", "stock"])
def test_an_exit_with_zero_ends_the_run_with_success(command, kernel):
    old = [nbformat.v4.new_output("stream", text="old")]
    write(
        command.folder / "in.ipynb",
        tagged("import sys; sys.exit(0)", "raises-exception"),
        "%%sh\nexit 0",
        "print('last'); sys.exit(0); print('never')",
        new_code_cell("print('never')", outputs=old),
    )
    done = command("run", "in.ipynb", "-o", "in.ipynb", "--keep-going", *kernel)
    assert done.stdout == "last\n"
    assert done.stderr == "cellkeep: in.ipynb: cell 3 exited, so the rest is not run\n"
    assert [text_of(cell) for cell in command.notebook("in.ipynb").cells] == ["", "", "last\n", ""]


def test_an_exit_ends_only_its_block_outside_a_notebook(command):
    results = command.json("run", "-c", "import sys; sys.exit()", "-c", "1")
    assert [result["exited"] for result in results] == [True, False]


def test_checkpoints_are_taken_where_they_can_be_used(command):
    write(command.folder / "in.ipynb", "n = 1", "import os; os.kill(os.getpid(), 9)", "n")
    assert command.json("run", "in.ipynb", code=137)[-1]["state"] == "lost"
    assert command.json("run", "in.ipynb", "--keep-going", code=137)[-1]["output"] == "1\n"


def test_a_kill_keeps_the_cells_that_had_ended(command):
    write(command.folder / "in.ipynb", "1", "2", command.gate("never"))
    process = command.spawn("run", "in.ipynb", "-o", "out.ipynb")
    command.reached("never")
    wait_until(lambda: command.notebook("out.ipynb").cells[1].outputs)
    process.kill()
    process.wait()
    assert [text_of(cell) for cell in command.notebook("out.ipynb").cells] == ["1", "2", ""]
    assert sorted(os.listdir(command.folder)) == ["in.ipynb", "never.reached", "out.ipynb"]


def test_links_that_the_code_plants_are_not_followed(command):
    for name in ("results", "private"):
        (command.folder / name).mkdir()
    swap = "mv results moved; ln -s private results"
    command("run", "--executor=command", "-l", "sh", "-c", swap, "-o", "results/out.ipynb")
    assert os.listdir(command.folder / "private") == []
    assert command.notebook("moved/out.ipynb").cells[0].source.endswith(swap)


def test_any_run_is_saved_and_runs_again(command):
    reply = "# Plan\n```python\nn = 2\n```\n````text\n```\n````\nThen:\n```bash\necho hi\n```\nBye"
    write(command.folder / "more.ipynb", new_markdown_cell("More"), "n + 1")
    command("run", "-", "more.ipynb", "more.ipynb", "-c", "n * 4", "-o", "a.ipynb", input=reply)
    cells = command.notebook("a.ipynb").cells
    assert [(c.source, text_of(c)) if "outputs" in c else c.source for c in cells] == [
        "# Plan",
        ("n = 2", ""),
        "````text\n```\n````",
        "Then:",
        ("%%bash\necho hi", "hi\n"),
        "Bye",
        *["More", ("n + 1", "3")] * 2,
        ("n * 4", "8"),
    ]
    assert command("run", "a.ipynb").stdout == "hi\n3\n3\n8\n"


@pytest.mark.parametrize("minor", range(6))
def test_notebooks_as_people_have_them(command, minor):
    old = {"output_type": "display_data", "data": {"application/json": [float("inf"), 10**30]}}
    cells = [
        {"cell_type": "markdown", "source": "é", "outputs": [], "execution_count": None},
        {"cell_type": "code", "source": ["a = 1\r\n", "print(a)"], "metadata": {"trusted": True}},
        {
            "cell_type": "code",
            "source": "2",
            "metadata": {"tags": ["skip-execution"] * 2},
            "outputs": [old | {"transient": {}}],
        },
    ]
    text = json.dumps({"nbformat": 4, "nbformat_minor": minor, "cells": cells}, indent=2)
    (command.folder / "in.ipynb").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert command("run", "in.ipynb", "-o", "out.ipynb", "--executor", "command").stdout == "1\n"
    saved = command.notebook("out.ipynb")
    assert saved.nbformat_minor == minor
    assert saved.cells[2].outputs == [old | {"metadata": {}}]


def test_a_terminal_shows_progress_by_cell(command):
    write(command.folder / "in.ipynb", "a = 1\nb = 2", new_markdown_cell("m"), "a + b")
    terminal = command.terminal("run", "in.ipynb")
    assert terminal.finish() == 0
    assert terminal.lines() == ["[1/2] a = 1", "[2/2] a + b", "3"]
