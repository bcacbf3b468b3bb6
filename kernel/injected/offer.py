"""Lets a kernel import the packages of this folder, whose source the library has sent."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Importer:
    def __init__(self) -> None:
        self.cellkeep_sources: "dict[str, str]" = {}  # noqa: UP037

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        stem = name.replace(".", "/")
        for file, is_package in ((f"{stem}/__init__.py", True), (f"{stem}.py", False)):
            if file in self.cellkeep_sources:
                loader: Any = self
                return ModuleSpec(name, loader, loader_state=file, is_package=is_package)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = vars(module)["__spec__"].loader_state
        # Tracebacks leave out the frames of files that are named so.
        name = f"<cellkeep_kernel/{file}>"
        exec(compile(self.cellkeep_sources[file], name, "exec", dont_inherit=True), vars(module))


def offer(sources: "dict[str, str]") -> None:
    """The importer goes first, ahead of any other version that is installed here."""
    importer: Any = next((it for it in sys.meta_path if hasattr(it, "cellkeep_sources")), None)
    if importer is None:
        importer = Importer()
        sys.meta_path.insert(0, importer)
    importer.cellkeep_sources.update(sources)


def call(sources: "dict[str, str]", package: str, function: str, arguments: "list[bytes]") -> None:
    offer(sources)
    getattr(__import__(package), function)(*arguments)
