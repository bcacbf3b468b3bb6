"""The build keeps all that the last release offered. tools/record-release makes the record."""

import json
import runpy
from pathlib import Path

import pytest

from . import c_surface, command_surface, python_surface
from .surface import RECORD, breaks, read_surface

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "include/cellkeep.h"
RELEASED = json.loads(RECORD.read_text())["facts"]


def test_all_that_was_released_still_holds(cellkeep):
    broken = breaks(RELEASED, read_surface(ROOT, cellkeep.parent))
    assert not broken, "\n".join(broken)


def test_the_record_has_every_kind_of_fact_and_every_function():
    def names(kind):
        return {name.split()[1] for name in RELEASED if name.startswith(kind + " ")}

    assert all(map(names, ["constant", "verb", "flag", "json", "tool", "python"]))
    exported = {name for name in names("symbol") if name.islower()}
    assert names("function") == exported | {"cellkeep_event_handler"}


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("CELLKEEP_NO_MEMORY,", "CELLKEEP_NO_MEMORY, CELLKEEP_NEW,", []),
        ("void cellkeep_text_free(char *text)", "void cellkeep_text_free(char *renamed)", []),
        ("CELLKEEP_NO_MEMORY,", "CELLKEEP_NEW, CELLKEEP_NO_MEMORY,", ["CELLKEEP_NO_MEMORY"]),
        ("void cellkeep_text_free(char *text);", "", ["cellkeep_text_free"]),
        ("cellkeep_text_free(char *", "cellkeep_text_free(int *", ["cellkeep_text_free"]),
    ],
)
def test_a_change_to_the_header_is_judged(tmp_path, old, new, broken):
    changed = tmp_path / "cellkeep.h"
    assert old in HEADER.read_text()
    changed.write_text(HEADER.read_text().replace(old, new))
    before, after = (dict(c_surface.header_facts(each, tmp_path)) for each in (HEADER, changed))
    assert [line.split()[1].rstrip(":") for line in breaks(before, after)] == broken


@pytest.mark.parametrize(
    ("definition", "holds"),
    [
        ("def f(code, timeout=1, atomic=False)", True),
        ("def f(code=None, timeout=1)", True),
        ("def f(code, timeout)", False),
        ("def f(code, atomic=False, timeout=1)", False),
        ("def f(code, timeout=1, *, atomic)", False),
        ("def f(code, timeout=2)", False),
        ("def f(text, timeout=1)", False),
        ("async def f(code, timeout=1)", False),
    ],
)
def test_a_change_to_a_python_signature_is_judged(tmp_path, definition, holds):
    def facts(text):
        (tmp_path / "module.py").write_text(text + ": pass")
        function = runpy.run_path(str(tmp_path / "module.py"))["f"]
        return dict(python_surface.signature_facts("f", function))

    assert (not breaks(facts("def f(code, timeout=1)"), facts(definition))) == holds


@pytest.mark.parametrize(
    ("result", "holds"),
    [
        ({"error": {"name": "E", "line": 1}, "more": 1}, True),
        ({"error": {"name": 1}}, False),
        ({"error": {}}, False),
    ],
)
def test_a_change_to_json_is_judged(result, holds):
    before = dict(command_surface.fields("result", {"error": {"name": "E"}}))
    assert (not breaks(before, dict(command_surface.fields("result", result)))) == holds
