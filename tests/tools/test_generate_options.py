"""Each option is declared once, and what is generated from that is up to date."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCE = "executors/model/options.toml"
OUTPUTS = re.findall(r'"(\S+)": renderings', (ROOT / "tools/options/rewrite.py").read_text())
COUNT = len(re.findall(r"^number = ", (ROOT / SOURCE).read_text(), re.MULTILINE))


def generate(root, *flags):
    command = [root / "tools/generate-options", *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def declare(root, name="swap-limit", **keys):
    keys = {"number": COUNT, "kind": "bytes", "help": "the most swap", **keys}
    with open(root / SOURCE, "a") as source:
        source.write(f"\n[Output.{name}]\n")
        source.writelines(f"{key} = {value!r}\n" for key, value in keys.items())


@pytest.fixture
def tree(tmp_path):
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    for name in (SOURCE, *OUTPUTS):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def test_nothing_is_stale():
    done = generate(ROOT, "--check")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_edited_output_is_stale(tree, name):
    edited = re.sub("(?i)keep.container", "keep", (tree / name).read_text())
    (tree / name).write_text(edited)
    done = generate(tree, "--check")
    assert done.returncode == 1 and done.stderr.endswith(f": {name}\n")
    assert (tree / name).read_text() == edited


def test_a_new_option_takes_one_edit_and_one_command(tree):
    declare(tree, default="2g", needs=["docker"])
    assert generate(tree, "--check").returncode == 1
    assert generate(tree).returncode == generate(tree, "--check").returncode == 0
    header, rules, flags, manual, python = ((tree / name).read_text() for name in OUTPUTS)
    assert re.findall(r"CELLKEEP_OPTION_(\w+),", header).index("SWAP_LIMIT") == COUNT
    assert '{"swap-limit", BYTES, .fallback = 2 * GIB, .needs = NEEDS_DOCKER}' in rules
    assert '{"swap-limit", "BYTES", "the most swap (2g)"}' in flags
    assert "| `--swap-limit BYTES` | `2g` | The most swap |" in manual
    assert "    swap_limit: int | str\n" in python


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"number": 0}, "each used once"),
        ({"number": COUNT + 1}, "each used once"),
        ({"name": "timeout"}, "one name"),
        ({"kind": "size"}, "swap-limit: its kind"),
        ({"kind": "text"}, "a value or choices"),
        ({"needs": ["luck"]}, "its needs"),
        ({"defualt": 1}, "defualt"),
    ],
)
def test_a_bad_declaration_is_refused(tree, keys, said):
    declare(tree, **keys)
    done = generate(tree)
    assert done.returncode == 1 and said in done.stderr and "Traceback" not in done.stderr
