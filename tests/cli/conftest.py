import json
import os
import subprocess

import nbformat
import pexpect
import pyte
import pytest
from suites import PATIENCE, wait_until

TERMINAL_VARIABLES = ("TMUX", "STY", "TERM_PROGRAM", "LC_TERMINAL", "CELLKEEP_IMAGES", "NO_COLOR")


class Terminal:
    """The command in a pseudo-terminal, and the screen that a user would see."""

    def __init__(self, argv, cwd, env):
        self.child = pexpect.spawn(argv[0], argv[1:], cwd=cwd, env=env, dimensions=(50, 80))
        self.child.delaybeforesend = None
        self.screen = pyte.Screen(80, 50)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""

    def lines(self):
        try:
            while True:
                data = self.child.read_nonblocking(65536, 0)
                self.raw += data
                self.stream.feed(data)
        except (pexpect.TIMEOUT, pexpect.EOF):
            return "\n".join(line.rstrip() for line in self.screen.display).rstrip().split("\n")

    def shows(self, *last_lines):
        """Waits until the screen ends with these lines."""
        wait_until(lambda: self.lines()[-len(last_lines) :] == list(last_lines), self.lines)

    def type(self, keys):
        self.child.send(keys)

    def finish(self):
        wait_until(lambda: self.lines() and not self.child.isalive(), self.lines)
        self.lines()
        return self.child.exitstatus


class Command:
    """Runs cellkeep in a folder of its own, with its own sessions, cache and history."""

    def __init__(self, program, root):
        self.program = str(program)
        self.folder = root / "work"
        self.folder.mkdir()
        self.sessions = root / "sessions"
        self.env = {k: v for k, v in os.environ.items() if k not in TERMINAL_VARIABLES} | {
            "CELLKEEP_SESSION_DIR": str(self.sessions),
            "XDG_CACHE_HOME": str(root / "cache"),
            "XDG_STATE_HOME": str(root / "state"),
            "TERM": "xterm",
        }
        if python := os.environ.get("CELLKEEP_TEST_PYTHON"):
            self.env["VIRTUAL_ENV"] = os.path.dirname(os.path.dirname(python))
        self.processes = []
        self.terminals = []

    def spawn(self, *words, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        usual = {"cwd": self.folder, "env": self.env, "encoding": "utf-8", **pipes}
        self.processes.append(subprocess.Popen([self.program, *words], **usual | options))
        return self.processes[-1]

    def __call__(self, *words, code=0, input="", **options):
        process = self.spawn(*words, **options)
        out, err = process.communicate(input, timeout=PATIENCE)
        assert process.returncode == code, f"{out}\n{err}"
        return subprocess.CompletedProcess(words, code, out, err)

    def json(self, *words, **options):
        lines = self(*words, "--json", **options).stdout.split("\n")
        return [json.loads(line) for line in lines if line]

    def refuses(self, *words, code=2, **options):
        """Returns the one line that names the cause."""
        done = self(*words, code=code, **options)
        assert done.stdout == ""
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    def terminal(self, *words, **variables):
        self.terminals.append(Terminal([self.program, *words], self.folder, self.env | variables))
        return self.terminals[-1]

    def gate(self, name):
        """Code that makes the file NAME.reached, and then waits for the file NAME."""
        return (
            f"import os, time; open('{name}.reached', 'w').close()\n"
            f"while not os.path.exists('{name}'): time.sleep(0.01)\n"
        )

    def reached(self, name):
        wait_until((self.folder / f"{name}.reached").exists)

    def open_gate(self, name):
        (self.folder / name).touch()

    def notebook(self, name):
        """Reads a notebook, which must be valid as it stands: nbformat.read would mend it."""
        raw = json.loads((self.folder / name).read_text())
        version = {"version": raw["nbformat"], "version_minor": raw["nbformat_minor"]}
        assert list(nbformat.validator.iter_validate(raw, **version)) == []
        ids = [cell["id"] for cell in raw["cells"] if "id" in cell]
        assert len(ids) == len(set(ids))
        return nbformat.v4.to_notebook_json(raw)

    def close(self):
        for process in self.processes:
            with process:
                process.kill()
        for terminal in self.terminals:
            terminal.child.close(force=True)
        if self.sessions.exists():
            self.sessions.chmod(0o700)
            for session in self.json("session", "list"):
                self("session", "stop", session["name"], "--discard")


@pytest.fixture
def command(cellkeep, tmp_path):
    made = Command(cellkeep, tmp_path)
    yield made
    made.close()
