"""What the binding passes to C, and that it agrees with the header."""

import re
import subprocess
import sys
from pathlib import Path

import cellkeep
import pytest
from cellkeep import Block, _errors, _native, _operations, _results, _tool_calls

HEADER = (Path(__file__).resolve().parents[2] / "include/cellkeep.h").read_text()


def enum(name, prefix):
    body = re.search(rf"typedef enum {name} {{(.*?)}} {name};", HEADER, re.DOTALL)[1]
    return re.findall(rf"^ +{prefix}(\w+),", body, re.MULTILINE)


def test_enums_match_the_header():
    options = [name.lower() for name in enum("cellkeep_option", "CELLKEEP_OPTION_")]
    # In Python, `tools` is the functions.
    options[options.index("tools")] = "tools_file"
    assert list(cellkeep.Options.__annotations__) == options
    assert [each.name for each in _operations.Query] == enum("cellkeep_query", "CELLKEEP_QUERY_")
    events = [name.upper() for name in _results.EVENT_TYPES.values()]
    declared = enum("cellkeep_event_type", "CELLKEEP_EVENT_")
    assert [*events, "TOOL_CALL", "TOOL_DROPPED", "JUPYTER"] == declared
    assert declared[_tool_calls.TOOL_CALL] == "TOOL_CALL"
    assert declared[_tool_calls.TOOL_DROPPED] == "TOOL_DROPPED"
    for number, name in list(enumerate(enum("cellkeep_status", "CELLKEEP_")))[1:]:
        assert name.split("_")[-1] in _errors.BY_STATUS[number].__name__.upper()


@pytest.mark.parametrize("name", _native.SIGNATURES)
def test_a_signature_matches_the_header(name):
    def kinds(declaration):
        if "**" in declaration and "error" in declaration:
            return [_native.ERROR]
        if "size_t *" in declaration:
            return [_native.SIZE]
        if "*" in declaration:
            takes_bytes = re.search("const (char|void)", declaration)
            return [_native.c_void_p, _native.c_char_p] if takes_bytes else [_native.c_void_p]
        plain = {"void": None, "bool": _native.c_bool, "double": _native.c_double}
        return [(plain | {"size_t": _native.c_size_t}).get(declaration.split()[0], _native.c_int)]

    found = re.search(rf"^(\w[\w *]*?)cellkeep_{name}\((.*?)\);", HEADER, re.DOTALL | re.MULTILINE)
    declared = [found[1], *([] if found[2] == "void" else found[2].split(","))]
    for ours, declaration in zip(_native.SIGNATURES[name], declared, strict=True):
        assert ours in kinds(declaration), declaration


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"time_out": 1}, ValueError, "no option 'time-out'"),
        ({"timeout": -1}, ValueError, "0 or more"),
        ({"timeout": float("nan")}, ValueError, "0 or more"),
        ({"max_output": "lots"}, ValueError, "a size"),
        ({"memory": "1g"}, ValueError, "closed place"),
        ({"executor": "command", "atomic": True}, ValueError, "atomic"),
        ({"work_dir": "a\0b"}, ValueError, "NUL"),
        ({"work_dir": "caf\udce9"}, ValueError, "UTF-8"),
        ({"env": {"A=B": "c"}}, ValueError, "cannot hold '='"),
        ({"env": {"A": None}}, TypeError, "NoneType"),
        ({"kernel": ["a", "b"]}, TypeError, "list"),
    ],
)
def test_a_bad_option_is_refused(options, kind, message):
    with pytest.raises(kind, match=message):
        cellkeep.Executor(**options)


def test_options_of_each_type_arrive(monkeypatch):
    monkeypatch.setenv("PASSED", "1")
    monkeypatch.setenv("SECRET", "2")
    with cellkeep.Executor(
        executor="command",
        work_dir=Path("a b"),
        env=["PASSED", "SET=$x; y"],
        inherit_env=False,
        max_output="1k",
        kernel=None,
    ) as executor:
        result = executor.run('echo "${PWD##*/} $PASSED $SET [$SECRET]"', "sh")
        assert result.output == "a b 1 $x; y []\n"
        assert executor.run("seq 1000", "sh").truncated


def test_blocks_are_found_in_markdown_and_scripts():
    reply = "So:\r\n```Py \r\nprint('```é')\r\n```\r\n\r\n```\r\nplain\r\n```\r\n~~~sh\nls\n~~~\n"
    with pytest.warns(cellkeep.SkippedCodeWarning, match="line 7: .* no language"):
        blocks = cellkeep.extract_blocks(reply)
    found = [(block.language, block.code.strip(), block.line) for block in blocks]
    assert found == [("python", "print('```é')", 3), ("sh", "ls", 10)]
    assert cellkeep.extract_blocks(reply, language="bash")[1] == Block("plain", "bash")
    assert cellkeep.extract_blocks("No code.") == []
    with pytest.raises(cellkeep.InvalidError, match="closed"):
        cellkeep.extract_blocks("```python\nprint(")
    cells = cellkeep.split_script("a = 1\n# %%\nb = 2\n# %% [markdown]\n# text\n")
    assert [cell.code.strip() for cell in cells] == ["a = 1", "b = 2"]


def test_the_module_runs_the_command_with_this_interpreter():
    code = "import sys; print(sys.prefix); sys.exit(3)"
    command = [sys.executable, "-m", "cellkeep", "run", "-c", code]
    environment = {"PYTHONPATH": str(Path(cellkeep.__file__).parents[1]), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, f"{sys.prefix}\n")
