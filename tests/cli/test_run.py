import json
import os
import re
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
QUICK = ("--executor", "command")


def test_files_and_code_share_one_session_in_order(command):
    (command.folder / "a.md").write_text("Add:\n```python\nn += 1\n```\n```json\n{}\n```\n")
    (command.folder / "b.py").write_text("n *= 10\n# %%\nprint(n, end='')\n")
    done = command(
        "run", "-c", "n = 1", "a.md", "b.py", "-", "-lsh", "--code=echo end", input="```py\nn\n```"
    )
    assert done.stdout == "20\n20\nend\n"
    assert done.stderr == "cellkeep: a.md:6: skipped a block of json, which cannot run here\n"


def test_untagged_fences_need_a_language(command):
    reply = "```\necho hi\n```\n"
    assert "no block that can run" in command("run", *QUICK, "-", input=reply, code=2).stderr
    assert command("run", *QUICK, "-", "-l", "sh", input=reply).stdout == "hi\n"


def test_the_first_failure_is_the_exit_code(command):
    blocks = (*QUICK, "-l", "sh", "-c", "exit 3", "-c", "exit 4", "-c", "true")
    assert [r["exit_code"] for r in command.json("run", *blocks, code=3)] == [3]
    results = command.json("run", "--keep-going", *blocks, code=3)
    assert [(r["index"], r["exit_code"]) for r in results] == [(1, 3), (2, 4), (3, 0)]


def test_each_result_comes_as_its_block_ends(command):
    process = command.spawn("run", *QUICK, "--json", "-c", "print(1)", "-c", command.gate("g"))
    assert json.loads(process.stdout.readline())["output"] == "1\n"
    command.open_gate("g")
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "verb is missing"),
        (["walk"], "'walk' is not a verb"),
        (["run"], "nothing to run"),
        (["run", "--time", "3", "-c", "1"], "no flag --time "),
        (["run", "-x"], "no flag -x "),
        (["run", "-c"], "-c needs a value"),
        (["run", "--keep-going=no", "-c", "1"], "takes no value"),
        (["run", "--timeout", "-1", "-c", "1"], "--timeout must be 0 or more"),
        (["run", "--max-output", "lots", "-c", "1"], "--max-output takes a size"),
        (["run", "--image", "x", "-c", "1"], "add --docker"),
        (["run", *QUICK, "--atomic", "-c", "1"], "--atomic needs"),
        (["run", "-c", b"\xff"], "not UTF-8"),
        (["run", "absent.md"], "cannot read absent.md: No such file"),
        (["run", "--", "--odd.py"], "cannot read --odd.py"),
        (["run", "."], "cannot read .: Is a directory"),
        (["run", "empty.py"], "empty.py is empty"),
        (["run", "-"], "stdin is empty"),
        (["run", "prose.md"], "prose.md: it has no fenced block"),
        (["run", "cut.md"], "cut.md: the fence on line 2 is never closed"),
        (["run", "wide.py"], "wide.py: line 1 is not UTF-8"),
        (["run", "huge.md"], "huge.md is over the limit of 512 MiB"),
        (["run", "-c", "1", "-p", "a=1"], "-p sets a notebook's parameters"),
        (["run", "-c", "1", "-o", "empty.py"], "ends in .ipynb"),
        (["run", "-c", "1", "-o", "absent/a.ipynb"], "cannot write absent/a.ipynb"),
        (["repl", "extra"], "one word too many"),
    ],
)
def test_bad_input_gets_one_line(command, words, cause):
    (command.folder / "empty.py").touch()
    (command.folder / "prose.md").write_text("Only words.\n")
    (command.folder / "cut.md").write_text("So:\n```python\nprint(")
    (command.folder / "wide.py").write_text("print(1)", encoding="utf-16")
    with (command.folder / "huge.md").open("w") as sparse:
        sparse.truncate(513 << 20)
    assert cause in command.refuses(*words)


def test_a_bad_file_is_found_before_anything_runs(command):
    command.refuses("run", "-c", "open('ran', 'w')", "absent.py")
    assert not (command.folder / "ran").exists()


def test_own_failures_are_json_too(command):
    assert "--nope" in command.json("run", "--nope", code=2)[0]["fatal"]
    assert "nope" in command.json("run", "--kernel", "nope", "-c", "1", code=126)[0]["fatal"]


def test_a_work_directory_that_cannot_be_made_is_named(command):
    (command.folder / "file").touch()
    process = command.spawn("run", "--work-dir", "file/below", "-c", "1")
    message = process.communicate()[1]
    assert process.returncode in (2, 126)
    assert "file/below" in message
    assert message.count("\n") == 1


def test_a_long_tmpdir_works(command):
    long = command.folder / ("t" * 150)
    long.mkdir()
    assert command("run", "-c", "6 * 7", env=command.env | {"TMPDIR": str(long)}).stdout == "42\n"
    assert list(long.iterdir()) == []


def test_every_option_is_a_flag_and_is_documented(command):
    constants = re.findall(r"CELLKEEP_OPTION_(\w+),", (ROOT / "include/cellkeep.h").read_text())
    flags = {"--" + name.lower().replace("_", "-") for name in constants}
    assert len(flags) > 40
    for verb in (["run"], ["repl"], ["session", "start"]):
        assert flags <= set(re.findall(r"^ +(--[\w-]+)", command(*verb, "--help").stdout, re.M))
    table = (ROOT / "docs/reference/options.md").read_text()
    assert flags == set(re.findall(r"^\| `(--[\w-]+)", table, re.M))


def test_version(command):
    assert re.fullmatch(r"cellkeep \d+\.\d+\.\d+\n", command("--version").stdout)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_block_and_ends_the_run(command, number):
    code = "print('so far', flush=True)\n" + command.gate("never")
    process = command.spawn("run", "--json", "--keep-going", "-c", code, "-c", "2")
    command.reached("never")
    process.send_signal(number)
    result = json.loads(process.communicate()[0])
    assert (result["status"], process.returncode) == ("cancelled", 128 + number)
    assert result["output"].startswith("so far\n")


def test_a_closed_stdout_ends_the_run_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    blocks = ("-c", "print(1)", "-c", "open('ran', 'w')")
    done = command("run", *QUICK, *blocks, stdout=writer, code=128 + signal.SIGPIPE)
    os.close(writer)
    assert done.stderr == ""
    assert list(command.folder.iterdir()) == []


def test_a_full_disk_behind_stdout_is_reported(command):
    with open("/dev/full", "w") as full:
        done = command("run", *QUICK, "-c", "print(1)", stdout=full, code=1)
    assert "No space left" in done.stderr


def test_input_is_read_only_on_request(command):
    done = command("run", "--allow-input", "-c", "input('Who? ') + input()", input="é\r\nb")
    assert done.stdout.endswith("'éb'\n")
    assert "Who? " in done.stderr
    [result] = command.json("run", "--allow-input", "-c", "input()", code=1)
    assert result["error"]["name"] == "EOFError"


def test_the_deadline_holds_at_a_prompt(command):
    process = command.spawn("run", "--allow-input", "--timeout", "0.5", "-c", "input()")
    assert process.wait(60) == 124
