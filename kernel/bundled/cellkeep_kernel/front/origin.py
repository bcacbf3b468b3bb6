"""What a front gave to its workers. A checkpoint that comes from an image has another's."""

from __future__ import annotations

import os
import time
from typing import Any


class Origin:
    def __init__(self, children: set[int]) -> None:
        self.environment = dict(os.environ)
        self.work_dir = os.getcwd()
        self.begun_at = time.time()
        self.children = children  # Those of its workers, that any checkpoint has known of.

    def moved(self, path: str, to: Origin) -> str:
        """Where a path in this work directory is in the other."""
        if os.path.join(path, "").startswith(os.path.join(self.work_dir, "")):
            return os.path.normpath(os.path.join(to.work_dir, os.path.relpath(path, self.work_dir)))
        return path

    def changes_on_way_to(self, here: Origin) -> dict[str, Any]:
        """See worker/arrival.py."""
        return {
            "environments": (self.environment, here.environment),
            "work_dirs": (self.work_dir, here.work_dir),
            "children": list(self.children),
        }
