"""Automatic and named checkpoints, atomic blocks and forks."""

import os
import shutil
import signal

from suites import wait_until

from .harness import BLOCKED, BLOCKER, alive, stat_fields


def parked_pids(kernel):
    return kernel.finish(kernel.send("kernel_info_request")).pids[1:]


def test_restores_any_number_of_times(each_kernel):
    kernel = each_kernel
    kernel.run("import ctypes, os; g = (i * i for i in range(9)); next(g); rows = [1]")
    for ending, death in (
        ("ctypes.string_at(0)", {"signal": 11}),
        ("os._exit(0)", {"code": 0}),
        ("os.killpg(0, 9)", {"signal": 9}),
    ):
        result = kernel.run(f"rows.append(2); next(g); print('last', end=''); {ending}")
        assert (result.text, result.report["died"], result.report["state"]) == (
            "last",
            death,
            "restored",
        )
    result = kernel.run("rows, next(g), In[5][:4]")
    assert (result.text, result.content["execution_count"]) == ("([1], 1, 'rows')", 5)


def test_silent_blocks_count(kernel):
    kernel.run("x = 1", silent=True)
    kernel.restore()
    assert kernel.text("x") == "1"


def test_a_death_while_idle(kernel):
    worker = kernel.run("x = 1").pids[0]
    wait_until(lambda: parked_pids(kernel))
    os.kill(worker, signal.SIGKILL)
    result = kernel.run("x")
    assert result.text == "1"
    assert result.report["before"] == {
        "signal": 9,
        "state": "restored",
        "not_restored": [],
        "reason": None,
    }
    assert "before" not in kernel.run("x").report


def test_a_killed_checkpoint_is_taken_again(kernel):
    for number in range(5):
        kernel.run(f"x = {number}")
        wait_until(lambda: parked_pids(kernel))
        os.kill(parked_pids(kernel)[0], signal.SIGKILL)
        kernel.restore("x = None")
        assert kernel.text("x") == str(number)


def test_a_checkpoint_killed_during_the_block(kernel):
    kernel.run("x = 1")
    wait_until(lambda: parked_pids(kernel))
    report = kernel.crash(f"import os; os.kill({parked_pids(kernel)[0]}, 9)")
    assert report["state"] == "lost" and "process" in report["reason"]


def test_older_state_is_never_passed_off_as_current(kernel):
    kernel.run("x = 1")
    kernel.ask("checkpoint", label="early")
    kernel.run(f"x = 2; {BLOCKER}")
    report = kernel.crash()
    assert (report["state"], report["reason"]) == ("lost", BLOCKED)
    assert report["checkpoints"] == ["early"]
    assert kernel.run("x").content["ename"] == "NameError"
    assert kernel.ask("rollback", label="early")["status"] == "ok"
    assert kernel.text("x") == "1"


def test_a_kill_before_the_block_begins_costs_nothing(kernel):
    kernel.run("import os, time; x = 1")
    first = kernel.start("while not os.path.exists('go'): time.sleep(0.01)")
    second = kernel.start("x = 2")
    kernel.control("kernel_info_request")
    kernel.control("cellkeep_kill_request", msg_id=second)
    (kernel.work_dir / "go").touch()
    assert kernel.finish(first).status == "ok"
    report = kernel.finish(second).report
    assert (report["state"], report["interrupted"]) == ("kept", True)
    assert kernel.text("x") == "1"


def test_checkpoints_off(launch):
    kernel = launch("--checkpoints", "off")
    assert len(kernel.run("x = 1").pids) == 1
    undone = kernel.run("x = 2; 1 / 0", atomic=True)
    assert (undone.report["state"], len(undone.pids)) == ("restored", 1)
    assert kernel.text("x") == "1"
    assert kernel.crash()["reason"] == "checkpoints are off"


def test_atomic(kernel):
    assert kernel.run("x = [1]", atomic=True).report["state"] == "kept"
    failed = kernel.run("x.append(2); raise SystemExit(3)", atomic=True)
    assert (failed.report["state"], failed.report["exit_code"]) == ("restored", 3)
    caught = (
        "x.append(3)\ntry:\n    print('in')\n    while True: pass\nexcept KeyboardInterrupt: pass"
    )
    request = kernel.start_and_await_output(caught, atomic=True)
    kernel.control("interrupt_request")
    result = kernel.finish(request)
    assert (result.status, result.report["state"]) == ("ok", "restored")
    kernel.run(BLOCKER)
    report = kernel.run("x.append(4); 1 / 0", atomic=True).report
    assert (report["state"], report["reason"]) == ("kept", BLOCKED)
    assert kernel.text("x") == "[1, 4]"


def test_named_checkpoints(kernel):
    for value in (0, 1):
        kernel.run(f"x = {value}")
        assert kernel.ask("checkpoint", label="a") == {"status": "ok", "label": "a"}
    for _ in range(2):
        kernel.run("x += 10")
        assert kernel.ask("rollback", label="a")["not_restored"] == []
        kernel.restore()
        assert kernel.text("x") == "1"
    (listed,) = kernel.ask("checkpoints")["checkpoints"]
    assert (listed["label"], listed["execution_count"]) == ("a", 2)
    for label in ("", None, "a\n", "z" * 129):
        assert kernel.ask("checkpoint", label=label)["ename"] == "Invalid"
    statuses = [kernel.ask("checkpoint", label=str(n)).get("ename") for n in range(16)]
    assert statuses == [None] * 15 + ["Invalid"]
    before = set(parked_pids(kernel))
    assert kernel.ask("drop", label="a")["status"] == "ok"
    (dropped,) = before - set(parked_pids(kernel))
    wait_until(lambda: not alive(dropped))
    assert kernel.ask("rollback", label="a")["ename"] == "Invalid"
    kernel.run(BLOCKER)
    refused = kernel.ask("checkpoint", label="0")
    assert refused["ename"] == "Unavailable" and BLOCKED in refused["evalue"]
    assert kernel.ask("rollback", label="0")["status"] == "ok"


def test_a_fork_is_independent(launch, python, fork, package_copy):
    source = launch(python=python, package=package_copy)
    source.run("import random, os; x = [1]; log = open('log', 'w'); saved = os.dup(1)")
    child = fork(source)
    assert child.reply["not_restored"] == ["file log (open for writing)"]
    assert int(stat_fields(child.front)[1]) == child.supervisor
    assert sorted(os.listdir(f"/proc/{child.supervisor}/fd")) == ["0", "1", "2"]
    assert child.text("random.random()") == source.text("random.random()")
    assert child.text("x.append(2); os.write(saved, b'own'); x") == "own[1, 2]"
    assert source.text("x") == "[1]"
    source.control("shutdown_request")
    source.process.wait()
    shutil.rmtree(package_copy)
    child.restore("x.clear()")
    grandchild = fork(child)
    assert grandchild.text("x") == "[1, 2]"
    child.run(BLOCKER)
    assert BLOCKED in fork(child)["evalue"]
    assert child.crash()["state"] == "lost"
    assert child.text("1") == "1"
    pids = grandchild.run("1").pids
    os.kill(grandchild.front, signal.SIGKILL)
    wait_until(lambda: not any(map(alive, pids)))


def test_fresh_forks(launch, fork, new_folder):
    template = launch("--checkpoints", "off")
    template.run("import os, random, numpy.random; random.seed(1); numpy.random.seed(1); 5")
    draws = set()
    for _ in range(2):
        folder = new_folder()
        folder.mkdir()
        (folder / "mine.py").write_text(f"v = {folder.name}")
        child = fork(template, fresh=True, work_dir=str(folder))
        result = child.run(
            "import mine; print(random.random(), numpy.random.rand(), mine.v, len(In), len(Out))"
        )
        assert (result.content["execution_count"], len(result.pids)) == (1, 1)
        assert result.text.split()[2:] == [folder.name, "2", "0"]
        draws.update(result.text.split()[:2])
    assert len(draws) == 4


def test_a_fork_that_cannot_start(kernel, fork):
    plain_file = kernel.work_dir / "plain"
    plain_file.touch()
    for field in ("supervisor_socket", "supervisor_program", "work_dir"):
        assert fork(kernel, **{field: str(plain_file)})["ename"] == "Unavailable"
    assert fork(kernel, work_dir=str(kernel.work_dir / "absent"))["ename"] == "Unavailable"
    assert kernel.restore() == []


def test_restores_leak_no_descriptors(kernel):
    def counts():
        own = kernel.text("import os; len(os.listdir('/proc/self/fd'))")
        kernel.restore()
        kernel.ask("rollback", label="a")
        return int(own), len(os.listdir(f"/proc/{kernel.process.pid}/fd"))

    kernel.ask("checkpoint", label="a")
    counts()
    workers, fronts = zip(*(counts() for _ in range(8)), strict=True)
    assert len(set(workers)) == 1
    assert max(fronts) - min(fronts) <= 3  # A checkpoint may be under way.


def test_the_memory_budget(launch):
    kernel = launch("--checkpoint-memory", str(100 << 20))
    kernel.restore()
    kernel.text("big = b'x' * (100 << 20)")
    assert "over the checkpoint budget of 100 MiB" in kernel.lose()


def test_each_reply_says_whether_the_next_block_has_a_checkpoint(kernel):
    assert kernel.run("x = 1").report["unprotected"] is None
    for code in (BLOCKER, "x = 2"):
        report = kernel.run(code).report
        assert (report["unprotected"], report["remedy"]) == (BLOCKED, "Close it, or map a file")
    assert kernel.run("blocker.close()").report["unprotected"] is None
    assert kernel.restore() == []


def test_a_session_out_of_descriptors_goes_on_unprotected(kernel):
    report = kernel.run("""
import os, resource; resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)); held = []
try:
    while True: held.append(os.open('.', os.O_RDONLY))
except OSError: pass""").report
    assert report["unprotected"] == "too many files were open"
    assert kernel.run("for _ in range(9): os.close(held.pop())").report["unprotected"] is None
    assert kernel.restore() == []


def test_without_its_library_the_kernel_runs_and_says_so(launch, package_copy):
    (package_copy / "checkpoint.so").write_bytes(b"for another processor")
    result = launch(package=package_copy).run("1 + 1")
    assert result.text == "2" and "did not load" in result.report["unprotected"]


def test_a_stopped_checkpoint_holds_nothing_up(kernel):
    kernel.run("x = 1")
    os.kill(parked_pids(kernel)[-1], signal.SIGSTOP)
    kernel.restore("x = 2")
    assert kernel.text("x") == "1"


def test_a_work_directory_made_anew(kernel):
    anew = "import os, shutil; d = os.getcwd(); shutil.rmtree(d); os.mkdir(d)"
    kernel.restore(anew)
    kernel.text("open('restored', 'w').close()")
    assert (kernel.work_dir / "restored").exists()
    kernel.run(f"{BLOCKER}; {anew}; os.rmdir(d)")
    kernel.lose()
    kernel.text("open('fresh', 'w').close()")
    assert (kernel.work_dir / "fresh").exists()
