"""All that users can rely on in a build, as named facts. A later build may only add to them."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from . import c_surface, command_surface

RECORD = Path(__file__).with_name("released.json")


def python_facts(source, library, scratch):
    """The package is laid out as in the wheel, and read in an interpreter of its own."""
    stage = scratch / "stage"
    (stage / "_cellkeep").mkdir(parents=True)
    (stage / "cellkeep").symlink_to(source / "python/cellkeep")
    # The folder of this one is not the same in every release.
    (stage / "_cellkeep_values").symlink_to(next(source.glob("[!.]*/**/_cellkeep_values")))
    (stage / "_cellkeep/__init__.py").symlink_to(source / "python/_cellkeep/__init__.py")
    (stage / "_cellkeep/libcellkeep.so").symlink_to(library)
    command = [sys.executable, "-B", Path(__file__).with_name("python_surface.py")]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(stage)}))


def read_surface(source, build):
    library, program = build / "packaging/libcellkeep.so.0", build / "cellkeep"
    with tempfile.TemporaryDirectory(prefix="ck") as folder:
        scratch = Path(folder)
        return dict(
            [
                *c_surface.symbols(library),
                *c_surface.header_facts(source / "include/cellkeep.h", scratch),
                *command_surface.flags(program),
                *command_surface.json_fields(program, scratch),
                *command_surface.mcp_tools(program, scratch),
                *python_facts(source, library, scratch).items(),
            ]
        )


def holds(name, value, present):
    """Less may be required, an argument may take more types, and a subclass may be returned."""
    if name not in present:
        return False
    if name.endswith(" requires"):
        return set(present[name]) <= set(value)
    if name.endswith(") type"):
        return set(value.split(" | ")) <= set(present[name].split(" | "))
    return present[name] == value or f"{name} is also {value}" in present


def breaks(released, present):
    """A line for each released fact that no longer holds."""
    return [
        f"{name}: was {value}, is {present.get(name, 'gone')}"
        for name, value in released.items()
        if not holds(name, value, present)
    ]


def record(commit, source, build):
    facts = sorted(read_surface(Path(source), Path(build)).items())
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in facts)
    RECORD.write_text(f'{{"commit": "{commit}", "facts": {{\n{lines}\n}}}}\n')


if __name__ == "__main__":
    record(*sys.argv[1:])
