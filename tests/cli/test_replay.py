"""An exported session, run again, reaches the session's state."""

import os
import random
import signal

import nbformat
import pytest
from nbclient import NotebookClient
from suites import wait_until

CRASH = "import os; os.kill(os.getpid(), 9)"
SHOW = "print(log)"
# What follows a block's own change, and the flags that it is run with.
ENDINGS = {
    "ok": ("", []),
    "error": ("1 / 0", []),
    "exit": ("import sys; sys.exit(0)", []),
    "failed exit": ("import sys; sys.exit(3)", []),
    "atomic": ("1 / 0", ["--atomic"]),
    "crash": (CRASH, []),
    "interrupt": ("import time; open('waits.reached', 'w').close(); time.sleep(600)", []),
}
STEPS = [*ENDINGS, "unsupported", "restart", "fork", *["ok", "checkpoint", "rollback"] * 3]


class Walk:
    """A session in which every block notes its number in a list, and then ends somehow."""

    def __init__(self, command, *flags):
        self.command, self.name, self.labels, self.sent = command, "s", set(), []
        command("session", "start", "s", "--preload", "log = []", *flags)

    def order(self, verb, *words):
        return self.command("session", verb, self.name, *words)

    def send(self, code, *flags):
        self.sent.append(code)
        process = self.command.spawn("run", "--session", self.name, *flags, "-c", code)
        if "waits" in code:
            self.command.reached("waits")
            (self.command.folder / "waits.reached").unlink()
            self.order("interrupt")
        return process.communicate()[0]

    def step(self, kind, label="a"):
        if kind in ENDINGS:
            ending, flags = ENDINGS[kind]
            self.send(f"log.append({len(self.sent)})\n{ending}\nlog.append('end')", *flags)
        elif kind == "unsupported":
            self.send("log.append('cobol')", "-l", "cobol")
        elif kind == "restart":
            self.order("restart")
            self.labels.clear()
        elif kind == "fork":
            self.order("fork", self.name + "f")
            self.order("stop")
            self.name += "f"
            self.labels.clear()
        elif kind == "checkpoint" or label not in self.labels:
            self.order("checkpoint", label)
            self.labels.add(label)
        else:
            self.order("rollback", label)

    def check(self):
        """Returns the state and the notebook, once a replay has reached the one from the other."""
        state = self.send(SHOW)
        self.order("export", "out.ipynb")
        notebook = self.command.notebook("out.ipynb")
        shown = iter(as_sent(cell) for cell in notebook.cells)
        assert all(code in shown for code in self.sent)
        assert self.command.json("run", "out.ipynb")[-1]["output"] == state
        return state, notebook


def as_sent(cell):
    if cell.cell_type == "markdown":
        return cell.source.partition("```")[2].partition("\n")[2].partition("\n```")[0]
    return cell.source.replace("# The block failed before it came to these lines.\n# ", "")


def tags_of(notebook):
    blocks = [cell for cell in notebook.cells if cell.cell_type == "code" or cell.metadata]
    return [" ".join(cell.metadata.get("tags", [])) for cell in blocks]


def run_all(command, notebook):
    """As JupyterLab does, which has no tag to skip a cell."""
    for cell in notebook.cells:
        cell.metadata.tags = [t for t in cell.metadata.get("tags", []) if t == "raises-exception"]
    client = NotebookClient(notebook, resources={"metadata": {"path": command.folder}})
    return client.execute().cells[-1].outputs[0].text


@pytest.mark.parametrize(("seed", "checkpoints"), [(1, "on"), (2, "off")])
def test_any_history_replays_to_the_same_state(command, seed, checkpoints):
    chance, walk = random.Random(seed), Walk(command, "--checkpoints", checkpoints)
    for kind in chance.sample(STEPS, len(STEPS)):
        walk.step(kind, chance.choice("ab"))
    walk.check()


def test_each_block_is_tagged_for_what_became_of_it(command):
    walk = Walk(command)
    for kind in ("ok", "restart", "checkpoint", "error", "exit", "atomic", "crash", "interrupt"):
        walk.step(kind)
    walk.step("checkpoint", "later")
    walk.step("rollback")
    walk.step("ok")
    walk.step("unsupported")
    walk.step("rollback", "later")
    state, notebook = walk.check()
    assert state == "[1, 2, 5]\n"
    assert tags_of(notebook) == [
        "",
        "skip-execution state-lost",
        "raises-exception",
        "raises-exception",
        "skip-execution undone",
        "skip-execution undone",
        "skip-execution interrupted",
        "",
        "skip-execution rolled-back",
        "skip-execution not-run",
        "",
    ]
    assert run_all(command, notebook) == state
    assert "cell 8, tagged 'interrupted'" in walk.order("export", "out.ipynb").stderr


def test_a_block_counts_if_the_state_was_lost_before_it(command):
    walk = Walk(command, "--checkpoints", "off")
    walk.step("ok")
    worker = walk.send("import os; os.getpid()")
    walk.send("echo kept >> file", "-l", "sh")
    walk.sent.pop()
    os.kill(int(worker), signal.SIGKILL)
    wait_until(lambda: not os.path.exists(f"/proc/{int(worker)}"))
    walk.step("error")
    state, _ = walk.check()
    assert state == "[2]\n"
    assert (command.folder / "file").read_text() == "kept\n" * 2


def test_a_run_that_keeps_going_is_saved_for_a_replay(command):
    slow = "log.append(3)\nwhile True: pass"
    blocks = ["log = [1]", "log.append(2); " + CRASH, slow, "log.append(4); 1 / 0", SHOW]
    words = [word for block in blocks for word in ("-c", block)]
    done = command("run", *words, "--keep-going", "--timeout=1", "-o", "a.ipynb", code=137)
    assert done.stdout.endswith("[1, 3, 4]\n")
    assert command.json("run", "a.ipynb")[-1]["output"] == "[1, 3, 4]\n"


def test_a_replay_goes_no_further_than_a_failed_block_did(command):
    walk = Walk(command)
    walk.send("log.append(1)\nif True:\n    open('later')\nelse:\n    pass\nlog.append('end')")
    walk.send("log.append(2); exit(0)")
    walk.send("open('later', 'w').close()")
    walk.send("print('its output'); log.append('```'); 1 / 0", "--atomic")
    assert walk.send(SHOW) == "[1, 2]\n"
    walk.order("export", "out.ipynb")
    notebook = command.notebook("out.ipynb")
    undone = notebook.cells[-2].source
    assert "was undone" in undone and "\nits output\n" in undone and "ZeroDivisionError" in undone
    assert run_all(command, notebook) == "[1, 2]\n"


def test_a_notebook_that_skips_by_tags_alone_still_replays(command):
    cells = [nbformat.v4.new_code_cell(code) for code in ("n = 1", "n *= 1000", "n")]
    cells[1].metadata.tags = ["skip-execution", "rolled-back"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), command.folder / "old.ipynb")
    assert command("run", "old.ipynb", "-o", "new.ipynb").stdout == "1\n"
    assert command.notebook("new.ipynb").cells[1] == cells[1]


def test_a_block_that_crosses_the_news_of_a_loss_has_the_preload_code(command):
    walk = Walk(command, "--checkpoints", "off")
    worker, front = map(int, walk.send("import os; print(os.getpid(), os.getppid())").split())
    os.kill(front, signal.SIGSTOP)
    os.kill(worker, signal.SIGKILL)
    block = command.spawn("run", "--session", "s", "-c", "log.append(1)")
    wait_until(lambda: "busy" in command("session", "list").stdout)
    os.kill(front, signal.SIGCONT)
    assert "NameError" not in block.communicate()[0]
    assert walk.send(SHOW) == "[1]\n"
