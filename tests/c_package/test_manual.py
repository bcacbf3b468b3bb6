"""The man page and the shells' completion, against the command's help."""

import os
import pty
import re
import select
import subprocess

import pytest

COMPLETIONS = {
    "ses": "session",
    "session sta": "session start",
    "session start a --idle": "session start a --idle-timeout",
    "session export a rep": "session export a reply.md",
    "image b": "image build",
    "image build m": "image build minimal",
    "run --keep-g": "run --keep-going",
    "mcp --max-se": "mcp --max-sessions",
    "run --docker --network b": "run --docker --network bridge",
    "run --executor=c": "run --executor=command",
    "run --json rep": "run --json reply.md",
    "run -o rep": "run -o reply.md",
    "run --work-dir d": "run --work-dir data",
    "run --timeout rep": "run --timeout rep",
}


@pytest.fixture(scope="module")
def flags_by_verb(installed):
    verbs = re.findall(r"^  ([a-z]+)  ", installed.run("cellkeep", "--help"), re.MULTILINE)
    assert {"run", "mcp"} <= set(verbs)
    flag = re.compile(r"^ +(?:-\w, )?(--[\w-]+)", re.MULTILINE)
    return {verb: set(flag.findall(installed.run("cellkeep", verb, "--help"))) for verb in verbs}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data.csv").touch()
    (tmp_path / "reply.md").touch()
    return tmp_path


def test_man_page(installed, flags_by_verb):
    page = installed.find("man1/cellkeep.1")
    # The page has no date, so that a build is reproducible.
    lint = subprocess.run(["mandoc", "-Tlint", "-Wwarning", page], capture_output=True, text=True)
    assert [line for line in lint.stdout.splitlines() if "missing date" not in line] == []
    text = re.sub(".\b", "", installed.run("mandoc", "-Tascii", page))
    for verb, flags in flags_by_verb.items():
        assert f"cellkeep {verb}" in text
        assert flags <= set(re.findall(r"--[\w-]+", text))


@pytest.mark.parametrize(
    ("shell", "script", "setup"),
    [
        ("bash --norc", "completions/cellkeep.bash", ". {0}"),
        ("zsh -f", "_cellkeep", "fpath+=({0.parent}); autoload compinit; compinit -uD"),
    ],
    ids=["bash", "zsh"],
)
def test_tab_at_a_prompt(installed, folder, shell, script, setup):
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    environment = installed.environment | {"TERM": "xterm"}
    command = ["setsid", "--ctty", *shell.split()]
    process = subprocess.Popen(command, cwd=folder, env=environment, **streams)

    def enter(line):
        os.write(keyboard, f"{line}\n".encode())
        seen = b""
        while not (echoed := re.search(rb"<42 (.*)>", seen)):
            assert select.select([keyboard], [], [], 60)[0], seen
            seen += os.read(keyboard, 4096)
        return echoed[1].decode().rstrip("/")

    try:
        echo = 'cellkeep() { echo "<$((6 * 7)) $*>"; }; cellkeep'
        enter(f"{setup.format(installed.find(script))}; {echo}")
        assert {typed: enter(f"cellkeep {typed}\t") for typed in COMPLETIONS} == COMPLETIONS
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)


def test_fish(installed, folder, flags_by_verb):
    def offers(typed):
        script = "source $argv[1]; complete --do-complete $argv[2]"
        arguments = [installed.find("vendor_completions.d/cellkeep.fish"), f"cellkeep {typed}"]
        listing = installed.run("fish", "--no-config", "-c", script, *arguments, cwd=folder)
        return {line.split("\t")[0].rstrip("/") for line in listing.splitlines()}

    assert offers("") == flags_by_verb.keys()
    assert offers("run --") == flags_by_verb["run"]
    assert offers("run --timeout rep") == set()
    for typed, whole in COMPLETIONS.items():
        assert typed == whole or whole.split()[-1] in offers(typed)
