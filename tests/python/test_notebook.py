import json

import cellkeep
import nbformat
import pytest
from cellkeep import Block, Notebook
from nbformat import v4


def test_a_session_is_saved_as_a_valid_notebook():
    notebook = Notebook()
    with cellkeep.Executor() as executor:
        notebook.set_kernel(executor)
        notebook.add_markdown("# Tïtle")
        for block in ["print('é😀'); 2 ** 70", Block("echo hi", "bash")]:
            notebook.add_block(block, executor.run(block))
    notebook.add_block("not_run()")
    notebook.save("out.ipynb")
    saved = nbformat.read("out.ipynb", 4)
    nbformat.validate(saved)
    title, first, shell, last = saved.cells
    assert (title.source, first.outputs[0].text) == ("# Tïtle", "é😀\n")
    assert first.outputs[1].data == {"text/plain": str(2**70)}
    assert (shell.outputs[0].text, last.outputs) == ("hi\n", [])
    assert saved.metadata.language_info.name == "python"


def test_a_notebook_is_run_with_a_parameter():
    cells = [
        v4.new_markdown_cell("Text"),
        v4.new_code_cell("name = 'nobody'", metadata={"tags": ["parameters"]}),
        v4.new_code_cell("1 / 0", metadata={"tags": ["skip-execution"]}),
        v4.new_code_cell("print(name)"),
    ]
    kernelspec = {"name": "python3", "display_name": "Python"}
    nbformat.write(v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec}), "in.ipynb")
    notebook = Notebook.load("in.ipynb")
    notebook.set_parameter("name", 'O\'Neil "x"')
    assert (len(notebook), notebook.kernel, list(notebook.blocks())) == (5, "python3", [1, 2, 4])
    assert notebook.has_tag(1, "parameters") and not notebook.has_tag(-1, "parameters")
    with cellkeep.Executor() as executor:
        for cell, block in notebook.blocks().items():
            notebook.record(cell, executor.run(block))
    assert nbformat.reads(notebook.to_json(), 4).cells[4].outputs[0].text == 'O\'Neil "x"\n'
    notebook.record(-1, None)
    assert json.loads(notebook.to_json())["cells"][4]["outputs"] == []


def test_bad_input_is_refused():
    with pytest.raises(cellkeep.InvalidError, match="JSON"):
        Notebook("print(1)")
    with pytest.raises(IndexError):
        Notebook().record(0, None)
    with pytest.raises(cellkeep.Error, match="missing"):
        Notebook().save("missing/out.ipynb")


def test_a_notebook_hides_the_secrets_of_executors():
    notebook, block = Notebook(), Block("echo $LICENCE", "sh")
    with cellkeep.Executor(executor="command", secret={"LICENCE": "ab-0123-cd"}) as executor:
        result = executor.run(block)
    notebook.add_block(block, result)
    assert result.output == "ab-0123-cd\n"
    assert json.loads(notebook.to_json())["cells"][0]["outputs"][0]["text"] == ["$LICENCE\n"]
