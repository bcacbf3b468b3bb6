"""Makes the Python package importable, for the suites that use it."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CELLKEEP_BUILD", ROOT / "build")).resolve()
STAGE = BUILD / "python-stage"


def stage_package():
    """Lay the package out as the wheel does, from the sources and the ordinary build."""
    links = {
        "cellkeep": ROOT / "python/cellkeep",
        "_cellkeep_values": ROOT / "kernel/injected/_cellkeep_values",
        "_cellkeep/__init__.py": ROOT / "python/_cellkeep/__init__.py",
        "_cellkeep/libcellkeep.so": BUILD / "packaging/libcellkeep.so.0",
        "_cellkeep/cellkeep": BUILD / "cellkeep",
    }
    for name, target in links.items():
        (STAGE / name).parent.mkdir(parents=True, exist_ok=True)
        # Every worker does this, while others import: a link must never be missing.
        draft = STAGE / f"link-{os.getpid()}"
        draft.symlink_to(target)
        draft.replace(STAGE / name)
    sys.path.insert(0, str(STAGE))
