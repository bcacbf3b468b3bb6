"""A notebook that follows an executor replays to its state."""

import pytest
from cellkeep import Executor, InvalidError, Notebook


def test_marks_decide_which_blocks_run_again():
    notebook = Notebook()
    with Executor() as executor:

        def run(code):
            notebook.add_block(code, executor.run(code))

        run("lost = 1")
        executor.restart()
        notebook.mark_restart()
        run("kept = 1")
        executor.checkpoint("a")
        notebook.mark_checkpoint("a")
        run("kept = 2")
        executor.rollback("a")
        notebook.mark_rollback("a")
    assert [block.code for block in notebook.blocks().values()] == ["kept = 1"]
    assert notebook.has_tag(0, "state-lost") and notebook.has_tag(2, "rolled-back")
    with pytest.raises(InvalidError, match="no checkpoint 'b'"):
        notebook.mark_rollback("b")
