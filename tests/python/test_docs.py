import re
import subprocess
import sys
from pathlib import Path

import cellkeep
import pytest
from cellkeep import autogen

ROOT = Path(__file__).resolve().parents[2]
NAMES = [
    f"docs/reference/{name}.md" for name in ("templates", "python", "autogen", "tools", "values")
]
PAGES = {name: (ROOT / name).read_text() for name in NAMES}
EXAMPLES = [
    pytest.param(block, id=f"{name}:{block.line}")
    for name, page in PAGES.items()
    for block in cellkeep.extract_blocks(page, language="text")
    if block.language == "python"
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_runs(example):
    assert "assert " in example.code
    subprocess.run([sys.executable, "-c", example.code], check=True, timeout=120)


def test_the_manual_names_all_that_is_public():
    classes = [cellkeep.Executor, cellkeep.Pool, cellkeep.Notebook]
    names = [name for kind in classes for name in dir(kind)]
    names += [*cellkeep.__all__, *autogen.__all__, *cellkeep.Result.__annotations__]
    words = set(re.findall(r"\w+", "".join(PAGES.values())))
    assert [name for name in names if name[0] != "_" and name not in words] == []
    assert {name for name in dir(cellkeep.AsyncExecutor) if name[0] != "_"} <= set(names)
