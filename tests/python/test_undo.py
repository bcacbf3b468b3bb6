import os
import shutil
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
        executor.run("open('input', 'w').write('bad')")
        rollback = executor.rollback("start")
    assert rollback == []
    assert rollback.file_undo["kept_in"] in rollback.note
    assert Path(rollback.file_undo["kept_in"], "input").read_text() == "bad"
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


GIT = "git -c user.name=Ann -c user.email=ann@example.org -c commit.gpgsign=false"


def git(words):
    return subprocess.check_output(f"{GIT} {words}", shell=True, cwd="work", text=True)


@pytest.fixture
def repository(options):
    for words in ("init --quiet", "add input", "commit --quiet --message first"):
        git(words)


def history():
    git("fsck --strict")
    return git("log --format=%s").split()


def test_a_rollback_leaves_a_commit_and_undoes_the_blocks_around_it(options, repository):
    with cellkeep.Executor(**options) as executor:
        executor.checkpoint("start")
        executor.run("import os; os.mkdir('out'); open('out/made', 'w').close()")
        Path("work/out/mine").write_text("mine")
        git("add out/mine")
        git("commit --message second")
        executor.run("import shutil; shutil.rmtree('.git'); os.remove('input')")
        rollback = executor.rollback("start")
    assert (rollback, rollback.file_undo["spared"]) == ([], [".git", "out", "out/mine"])
    assert history() == ["second", "first"]
    assert git("status --porcelain") == ""


def test_a_commit_that_is_made_while_a_block_runs_stays(options, repository):
    def commit():
        git("commit --allow-empty --message second")

    with cellkeep.Executor(**options, tools={"commit": commit}) as executor:
        result = executor.run("open('input', 'w').close(); commit(); 1 / 0", atomic=True)
    assert result.error.name == "ZeroDivisionError"
    assert 'are not undone: ".git".' in result.output
    assert history() == ["second", "first"]
    assert git("status --porcelain") == ""


@pytest.mark.parametrize(
    "harm",
    [
        "rm -r .git/objects/??; echo bad > .git/HEAD",
        f"rm -rf .git; git init; git config a.b c; {GIT} commit --allow-empty --message other",
        "git clone . copy",
    ],
)
def test_a_repository_that_a_block_damages_replaces_or_makes_is_undone(options, repository, harm):
    with cellkeep.Executor(**options) as executor:
        executor.run(f"import os; os.system({harm!r}); 1 / 0", atomic=True)
    assert history() == ["first"]
    assert git("status --porcelain") == ""


def test_a_file_that_a_blocks_process_goes_on_writing_is_the_blocks(options):
    os.mkfifo("go")
    os.mkfifo("done")
    writer = "exec >>input; echo a; echo >../done; cat ../go; echo >../done; exec sleep 600"
    with cellkeep.Executor(**options) as executor:
        executor.checkpoint("start")
        start = f"import subprocess; subprocess.Popen({writer!r}, shell=True)"
        executor.run(f"{start}; open('../done').read()")
        Path("go").write_text("between blocks")
        Path("done").read_text()
        assert executor.rollback("start").file_undo["put_back"] == ["input"]
    assert Path("work/input").read_text() == "good"


def displace(executor, size):
    code = f"for name in 'ab': open(name, 'w').write('x' * {size})\n1 / 0"
    result = executor.run(code, atomic=True)
    return Path(result.file_undo["kept_in"]), result.output


def test_the_oldest_displaced_files_go_beyond_the_budget_but_never_the_users(options):
    with cellkeep.Executor(**options, undo_budget="300k") as executor:
        first, _ = displace(executor, 60_000)
        (first / "a").write_text("edited")
        (first / "mine").write_text("mine")
        second, note = displace(executor, 60_000)
        assert "Removed" not in note
        third, note = displace(executor, 60_000)
        assert f"what 1 earlier undo displaced, up to {first.name}." in note
        assert (sorted(os.listdir(first)), len(os.listdir(second))) == (["a", "mine"], 2)
        large, note = displace(executor, 400_000)
    assert "what 2 earlier undos displaced" in note
    assert [folder.exists() for folder in (second, third, large)] == [False, False, True]


def test_a_start_removes_what_is_old_or_abandoned_and_says_so(options):
    undo_dir = options["undo_dir"]
    with cellkeep.Executor(**options) as executor:
        old, _ = displace(executor, 1)
        recent, _ = displace(executor, 1)
        (store,) = undo_dir.glob(".copies-*")
        shutil.copytree(store, undo_dir / ".copies-killed")
    os.utime(undo_dir / f".list-{old.name}", (0, 0))
    mine = [undo_dir / name / "notes" for name in (".copies-of-ann", "20200101-000000-00000000")]
    for path in mine:
        path.parent.mkdir()
        path.write_text("mine")
    with cellkeep.Executor(**options) as executor:
        note = executor.run("pass").output
    assert old.name in note and "the copies that 1 killed session left" in note
    assert not old.exists() and not (undo_dir / ".copies-killed").exists()
    assert all(path.exists() for path in [recent / "a", *mine])
