import subprocess
import sys
from pathlib import Path

import cellkeep
import pytest


@pytest.fixture
def options(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/input").write_text("good")
    folders = {"work_dir": tmp_path / "work", "undo_dir": tmp_path / "undo"}
    return {"python": sys.executable, "undo_files": True, **folders}


def test_a_result_and_a_rollback_tell_of_the_files(options):
    with cellkeep.Executor(**options) as executor:
        executor.checkpoint("start")
        result = executor.run("open('input', 'w').close(); 1 / 0", atomic=True)
        assert (result.file_undo["put_back"], result.files_unprotected) == (["input"], None)
        Path("work/input").write_text("mine")
        rollback = executor.rollback("start")
    assert rollback == []
    assert rollback.file_undo["kept_in"] in rollback.note
    assert Path(rollback.file_undo["kept_in"], "input").read_text() == "mine"
    assert Path("work/input").read_text() == "good"


async def test_forks_try_things_side_by_side(options):
    async with cellkeep.AsyncExecutor(**options) as executor, await executor.fork() as fork:
        await fork.run("open('input', 'w').write('fork')")
        assert (fork.work_dir / "input").read_text() == "fork"
        assert (await executor.run("print(open('input').read())")).output == "good\n"


def test_the_file_that_gets_the_callers_output_is_left_alone(options):
    code = "print('said', file=open('log', 'a'), flush=True); 1 / 0"
    command = [sys.executable, "-m", "cellkeep", "run", "--python", sys.executable, "--atomic"]
    command += ["--undo-files", "--undo-dir", options["undo_dir"], "-c", code]
    with open("work/log", "a") as log:
        assert subprocess.run(command, cwd="work", stdout=log).returncode == 1
    assert Path("work/log").read_text().startswith("said\n")
