"""The work directory of a client that puts its files back with each checkpoint."""

from __future__ import annotations

import os
from typing import Any, Iterable

from .main_loop import BUSY, MainLoop
from .resources.regions import Region
from .wire import Request, encode


class WorkDir:
    def __init__(self, request: Request, facts: dict[str, Any]) -> None:
        self.request = request
        self.path = os.path.realpath(facts["work_dir"])
        self.uncovered: list[str] | None = facts.get("uncovered")  # None if it may be any.

    @classmethod
    def of(cls, request: Request) -> WorkDir | None:
        options = request.metadata.get("cellkeep")
        facts = options.get("files") if isinstance(options, dict) else None
        is_given = isinstance(facts, dict) and isinstance(facts.get("work_dir"), str)
        return cls(request, facts) if facts and is_given else None

    def relative(self, path: str) -> str | None:
        """None for a path outside it."""
        inside = os.path.join(self.path, "")
        return path[len(inside) :] if os.path.join(path, "").startswith(inside) else None

    def contains(self, path: str) -> bool:
        return self.relative(path) is not None

    def covers_database(self, path: str) -> bool:
        """Whether it will be put back, with the journals that are named after it."""
        name = self.relative(path)
        if name is None or self.uncovered is None:
            return False
        return not any(each.startswith(name) for each in self.uncovered)

    def mapped(self, regions: Iterable[Region]) -> list[str]:
        """The files that can change through those regions, which no event tells the client."""
        names = {self.relative(region.path) for region in regions if "w" in region.modes}
        return sorted(filter(None, names))

    def have_put_back(self, loop: MainLoop, pids: list[int]) -> None:
        """The client first ends the block's processes, and so is told which are the kernel's."""
        if self.request.has_files_back:
            return
        extension = {"cellkeep": {"put_back_files": True, "pids": pids}}
        loop.wire.publish("status", self.request, BUSY, encode(extension))
        loop.wait(lambda: self.request.has_files_back)
        loop.begin_checkpoint_work()
