"""The check that holds includes to the order of the folders."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "tools/check_layers.py"
CONTAINER = "executors/places/container"


@pytest.mark.parametrize(
    ("file", "header", "complaint"),
    [
        ("executors/core/a.c", "executors/places/place.h", ""),
        ("executors/places/host/a.c", "executors/places/internal.h", ""),
        ("cli/a.c", "sessions/a.h", ""),
        ("executors/places/a.c", "executors/core/executor.h", "comes after"),
        ("executors/runners/a.c", "executors/places/internal.h", "private to executors/places/"),
        ("executors/places/a.c", "supervisor/jobs.h", "private to supervisor/"),
        ("executors/places/a.c", "executors/workspace/private.h", "private to"),
        ("executors/workspace/a.c", "executors/places/place.h", "comes after"),
        (f"{CONTAINER}/docker/a.c", f"{CONTAINER}/common/a.h", ""),
        (f"{CONTAINER}/kubernetes/a.c", f"{CONTAINER}/docker/a.h", "another"),
        ("servers/mcp/a.c", "executors/model/block.h", "public API"),
        ("servers/mcp/a.c", "servers/socket/a.h", "another"),
        ("servers/http/a.c", "servers/mcp/a.h", ""),
        ("servers/mcp/a.c", "servers/http/a.h", "another"),
        ("support/a.c", "../cli/a.h", "not named"),
        ("executors/loose.c", "support/text.h", "not named"),
    ],
)
def test_an_include(tmp_path, file, header, complaint):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include <stdio.h>\n#include "{header}"\n')
    done = subprocess.run([sys.executable, CHECK], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == bool(complaint)
    assert complaint in done.stderr
