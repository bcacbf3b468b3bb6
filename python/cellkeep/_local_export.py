"""The operation "report", for an executor in this process."""

import json
from pathlib import Path
from typing import Any

from ._local_calls import Call, c_path
from ._native import Owned, call, encode, lib
from ._record import Record
from ._secrets import hide_secrets


class LocalExport:
    def __init__(
        self, record: Record, description: dict[str, Any], target: Path, clean: bool, verify: bool
    ) -> None:
        self.path, self.verify, self.is_complete = c_path(target), verify, record.is_complete
        call(lib.cellkeep_notebook_check_name, self.path, encode(description["language"]))
        self.notebook = Owned(lib.cellkeep_notebook_new(), lib.cellkeep_notebook_free)
        hide_secrets(self.notebook)
        call(lib.cellkeep_notebook_set_kernel, self.notebook, json.dumps(description).encode())
        record.fill(self.notebook, with_remarks=not clean)

    def cleaning(self) -> Call:
        return lib.cellkeep_executor_begin_report, self.notebook, self.verify

    def write(self) -> None:
        call(lib.cellkeep_notebook_save, self.notebook, self.path)

    def plain_answer(self) -> bytes:
        cells = range(lib.cellkeep_notebook_count(self.notebook))
        cut = [str(i + 1) for i in cells if self.is_interrupted(i)]
        note = f"A replay may lack part of what was done by cell {', '.join(cut)}." if cut else ""
        return json.dumps({"complete": self.is_complete, "note": note}).encode()

    def is_interrupted(self, cell: int) -> bool:
        return bool(lib.cellkeep_notebook_has_tag(self.notebook, cell, b"interrupted"))
