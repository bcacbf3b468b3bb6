"""What a report must know of each block, as a payload of its reply. The stock kernel borrows it."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from typing import Any

from .inputs import MOST_CODE, Inputs

# As runners/kernel/injection.c writes the library's own calls.
INJECTED = "__import__('builtins').exec("
IMPORTED = re.compile(r"\b(?:from|import) +([\w.]+(?: *, *[\w.]+)*)")


class Provenance:
    def __init__(self, shell: Any, helper: Any) -> None:
        self.shell = shell
        self.inputs = Inputs(helper)
        self.code: str | None = None
        self.module_count = len(sys.modules)
        self.modules = {name for name in list(sys.modules) if "." not in name}
        self.packages: dict[str, tuple[str, str] | None] = {}
        self.untold: dict[str, str] = {}  # The packages that go with the next step.

    def begin(self, code: str) -> None:
        if not code.startswith(INJECTED):
            self.code = code
            self.inputs.begin(code, self.shell.user_ns)

    def end(self, result: Any, is_step: bool = True) -> None:
        """What preload code has read and imported goes with the first step."""
        code, self.code = self.code, None
        self.inputs.end()
        if code is None or not is_step:
            return
        facts = self.inputs.take() if self.inputs.read else {}
        self.note_packages(code)
        if self.untold:
            facts["packages"], self.untold = self.untold, {}
        if result and not result.success and len(code) <= MOST_CODE:
            with suppress(Exception):
                from .inert import inert_from

                if line := inert_from(self.shell, code, result):
                    facts["inert_from"] = line
        if facts:
            self.shell.payload_manager.write_payload({"source": "cellkeep_provenance", **facts})

    def note_packages(self, code: str = "") -> None:
        if len(sys.modules) != self.module_count or "import" in code:
            with suppress(Exception):
                self.untold.update(self.take_packages(code))

    def take_packages(self, code: str) -> dict[str, str]:
        """Those that are new, and those that the code asks for, which IPython may have had."""
        from .distributions import versions

        names = {name for name in list(sys.modules) if "." not in name} - self.modules
        self.modules |= names
        for listed in IMPORTED.findall(code, 0, MOST_CODE):
            for name in listed.replace(" ", "").split(","):
                top = name.split(".")[0]
                # Several packages may share a namespace, as Google's do.
                is_namespace = getattr(sys.modules.get(top), "__file__", "") is None
                names.add(name if is_namespace else top)
        self.module_count = len(sys.modules)
        return versions(sorted(names), self.packages)


def follow_ipykernel(shell: Any, helper: Any) -> None:
    provenance = Provenance(shell, helper)
    shell.events.register("pre_run_cell", lambda info: provenance.begin(info.raw_cell))
    shell.events.register("post_run_cell", provenance.end)
