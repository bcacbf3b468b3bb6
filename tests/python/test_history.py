import os
import random
import signal
import sys
from pathlib import Path

import cellkeep
import pytest
from suites import wait_until

MIB = 1 << 20


def start(**options):
    return cellkeep.Executor(python=sys.executable, **options)


def held(executor):
    return [each.step for each in executor.history() if each.held]


@pytest.fixture(params=["host", "sandbox", "docker"])
def place(request):
    if request.param in ("host", "sandbox"):
        return {"python": sys.executable, "sandbox": request.param == "sandbox"}
    return {"docker": True, "image": request.getfixturevalue("docker_image")}


def test_a_rollback_goes_to_any_step_and_can_be_undone(place):
    with cellkeep.Executor(**place) as executor:
        executor.run("\n  \nrows = list(range(10))\nnumbers = iter(rows)")
        executor.run("del rows[:2]; next(numbers)")
        executor.run("total = sum(rows)")

        back = executor.rollback(step=1)
        assert (back, back.step, back.left, back.left_is_held) == ([], 1, 3, True)
        result = executor.run("print(len(rows), next(numbers), 'total' in dir())")
        assert (result.output, result.index, result.parent) == ("10 0 False\n", 4, 1)

        executor.rollback(step=3)
        assert executor.get("total") == 44
        history = executor.history()
        assert [(each.step, each.parent) for each in history] == [
            (0, None),
            (1, 0),
            (2, 1),
            (3, 2),
            (4, 1),
        ]
        assert history[1].first_line == "rows = list(range(10))"
        assert (history.present, history.omitted, held(executor)) == (3, 0, [0, 1, 2, 3, 4])
        with executor.fork(step=1) as fork:
            assert fork.history().present == 1
            assert (fork.get("next(numbers)"), fork.run("1").parent) == (0, 1)
        executor.rollback(step=0)
        assert executor.run("rows").error.name == "NameError"


def test_files_go_back_and_forth_with_the_steps(place, tmp_path):
    (tmp_path / "work").mkdir()
    folders = {"work_dir": tmp_path / "work", "undo_dir": tmp_path / "undo"}

    def files(executor):
        return {path.name: path.read_text() for path in executor.work_dir.iterdir()}

    with cellkeep.Executor(**place, **folders, undo_files=True) as executor:
        executor.run("open('a', 'w').write('one'); n = 1")
        executor.run("echo two > a; echo new > b", language="sh")
        executor.run("import os; os.remove('a'); n = 3")
        states = {1: {"a": "one"}, 2: {"a": "two\n", "b": "new\n"}, 3: {"b": "new\n"}}
        for step, number in ((1, 1), (3, 3), (2, 1), (1, 1), (3, 3)):
            executor.rollback(step=step)
            assert (files(executor), executor.get("n")) == (states[step], number)
        (executor.work_dir / "notes").write_text("mine")
        with executor.fork(step=1) as fork:
            assert files(fork) == states[1] | {"notes": "mine"}
        assert files(executor) == states[3] | {"notes": "mine"}


def test_without_undoing_files_those_that_differ_are_named():
    with start() as executor:
        executor.run("open('early', 'w').close()")
        executor.run("touch late", language="sh")
        note = executor.rollback(step=1).note
        assert '"late"' in note
        assert "early" not in note


def test_a_block_that_left_no_state_is_refused_with_the_nearest():
    with start() as executor:
        executor.run("n = 1")
        executor.run("n = 2; __import__('os')._exit(1)")
        executor.run("n = 3; 1 / 0", atomic=True)
        assert executor.run("n += 3; 1 / 0").parent == 1
        assert held(executor) == [0, 1, 4]
        for operation in (executor.rollback, executor.fork):
            with pytest.raises(cellkeep.InvalidError, match=r"step 3 was undone.* 1 and 4"):
                operation(step=3)
        with pytest.raises(cellkeep.InvalidError, match="no step 5; the latest is 4"):
            executor.rollback(step=5)
        assert executor.get("n") == 4


def test_a_rollback_to_a_label_has_a_step_and_can_be_undone():
    with start() as executor:
        executor.run("n = 1")
        executor.checkpoint("one")
        executor.run("n = 2")
        back = executor.rollback("one")
        assert (back.step, back.left, executor.history()[1].labels) == (1, 2, ["one"])
        executor.rollback(step=back.left)
        assert executor.get("n") == 2


def test_a_value_that_is_set_belongs_to_the_step_before():
    with start() as executor:
        executor.run("true", language="sh")
        executor.run("true", language="sh")
        executor.set("n", 2)
        executor.run("n = 3")
        executor.rollback(step=2)
        assert executor.get("n") == 2
        executor.set("n", 5)
        assert "set since the return to step 2" in executor.rollback(step=1).note
        assert executor.get("'n' in globals()") is False
        assert executor.rollback(step=2).note is None
        executor.set("n", 6)
        executor.restart()
        executor.checkpoint("fresh")
        assert executor.rollback("fresh").note is None


def test_steps_outlast_the_sweep_after_a_timeout():
    with start() as executor:
        executor.run("n = 1")
        executor.run("n = 2")
        executor.run("sleep 60", language="sh", timeout=0.2)
        executor.run("n = 4; __import__('time').sleep(60)", timeout=0.2)
        assert held(executor) == [0, 1, 2, 3, 4]
        executor.rollback(step=2)
        assert executor.get("n") == 2


def test_old_steps_are_thinned_and_recent_ones_all_stay():
    with start() as executor:
        for number in range(1, 301):
            executor.run(f"n = {number}")
        steps = held(executor)
        assert len(steps) <= 101
        assert steps[-20:] == list(range(281, 301))
        assert steps[1] < 30
        gone = next(step for step in range(100, 300) if step not in steps)
        before = max(step for step in steps if step < gone)
        with pytest.raises(cellkeep.InvalidError, match=f"no longer held.* {before} and "):
            executor.rollback(step=gone)
        for step in random.Random(1).sample(steps[1:], 3):
            if step in held(executor):
                executor.rollback(step=step)
                assert executor.get("n") == step


def test_steps_are_kept_to_the_budget():
    with start(history_memory=100 * MIB) as executor:
        for number in range(1, 9):
            executor.run(f"data = bytes([{number}]) * {40 * MIB}")
        steps = [step for step in held(executor) if 0 < step < 8]
        assert 1 <= len(steps) <= 2
        executor.rollback(step=steps[0])
        assert executor.get("data[-1]") == steps[0]
        executor.rollback(step=8)
        assert executor.get("data[-1]") == 8


@pytest.mark.parametrize("where", ["sandbox", "docker"])
def test_history_gives_way_to_a_block_that_needs_the_memory(where, request):
    options = {"python": sys.executable, "sandbox": True}
    if where == "docker":
        options = {"docker": True, "image": request.getfixturevalue("docker_image")}
    with cellkeep.Executor(**options, memory=600 * MIB, history_memory=300 * MIB) as executor:
        for number in range(1, 6):
            executor.run(f"data = bytes([{number}]) * {45 * MIB}")
        assert len(held(executor)) >= 4
        result = executor.run(f"more = [bytes([1]) * {20 * MIB} for _ in range(22)]")
        assert (result.status, result.state) == ("ok", "kept")
        assert "memory" not in (result.note or "").partition("no checkpoint")[0]
        wait_until(lambda: len(held(executor)) < 4)  # A watched limit is not seen at once.
        assert executor.run("len(more)").output == "22\n"


def test_a_deleted_file_keeps_no_space_for_the_sake_of_history():
    with start() as executor:
        executor.run(f"import os; file = open('big', 'w+b'); file.write(bytes({2 * MIB}))")
        inode = executor.get("os.fstat(file.fileno()).st_ino")
        front = executor.get("os.getppid()")
        executor.run("file.close(); os.remove('big')")
        executor.run("pass")
        assert inode not in [path.stat().st_ino for path in Path(f"/proc/{front}/fd").iterdir()]


def test_old_copies_of_files_give_way_to_new_ones(tmp_path):
    (tmp_path / "work").mkdir()
    with start(undo_files=True, work_dir="work", undo_dir="undo", undo_budget=10 * MIB) as executor:
        for number in range(1, 9):
            result = executor.run(f"open('data', 'wb').write(bytes([{number}]) * {2 * MIB})")
            assert result.files_unprotected is None
        steps = [step for step in held(executor) if step]
        assert 7 in steps
        executor.rollback(step=steps[0])
        assert (executor.work_dir / "data").read_bytes()[0] == steps[0]


def test_steps_are_there_after_the_state_was_lost():
    with start(checkpoint_memory=60 * MIB) as executor:
        executor.run("n = 1")
        assert executor.run(f"data = b'x' * {100 * MIB}").unprotected
        result = executor.run("__import__('os')._exit(1)")
        assert result.state == "lost"
        assert "The latest step that you can roll back to is 1." in result.note
        assert executor.run("n").parent == 0
        executor.rollback(step=1)
        assert executor.get("n") == 1


def test_a_step_whose_process_was_killed_is_not_held():
    with start() as executor:
        executor.run("import os")
        front = executor.get("os.getppid()")
        executor.run("n = 2")
        children = Path(f"/proc/{front}/task/{front}/children").read_text().split()
        steps = [
            pid for pid in children if Path(f"/proc/{pid}/oom_score_adj").read_text() == "1000\n"
        ]
        assert len(steps) == 2
        for pid in steps:
            os.kill(int(pid), signal.SIGKILL)
        with pytest.raises(cellkeep.Error):
            executor.rollback(step=1)
        assert executor.get("n") == 2


def test_a_restart_ends_the_steps_and_a_resume_brings_the_present_one():
    with start() as executor:
        executor.run("n = 1")
        executor.run("n = 2")
        executor.rollback(step=1)
        executor.save("saved")
        executor.restart()
        assert (held(executor), executor.run("1").parent) == ([0], 0)
    with start(resume="saved") as executor:
        result = executor.run("n = 3")
        assert (result.index, result.parent) == (3, 1)
        executor.rollback(step=1)
        assert executor.get("n") == 1


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"history_memory": 0}, "--history-memory is 0"),
        ({"checkpoints": False}, "checkpoints are off"),
        ({"executor": "command"}, "no kernel"),
    ],
)
def test_steps_are_listed_even_where_none_is_held(options, reason):
    with start(**options) as executor:
        executor.run("n = 1")
        assert executor.run("n = 2").parent == 1
        assert ([each.step for each in executor.history()], held(executor)) == ([0, 1, 2], [])
        with pytest.raises(cellkeep.UnsupportedError, match=reason):
            executor.rollback(step=1)


async def test_an_async_executor_has_the_same():
    async with cellkeep.AsyncExecutor(python=sys.executable) as executor:
        await executor.run("n = 1")
        await executor.run("n = 2")
        async with await executor.fork(step=1) as fork:
            assert await fork.get("n") == 1
        await executor.rollback(step=1)
        assert (await executor.history()).present == 1
        for arguments in ({}, {"label": "a", "step": 1}, {"step": -1}):
            with pytest.raises(cellkeep.InvalidError):
                await executor.rollback(**arguments)
