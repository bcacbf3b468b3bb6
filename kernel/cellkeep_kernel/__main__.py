"""Load the package into memory and run it.

A forked session can outlive the folder it was started from, so that folder is read only here.
"""

import os
import sys

PACKAGE = "cellkeep_kernel"


class MemoryImporter:
    """Imports the package from a table of sources, each replaced by its code on first use."""

    def __init__(self, modules: "dict[str, bytes | CodeType]") -> None:
        self.modules = modules

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name not in self.modules:
            return None
        return ModuleSpec(name, self, is_package=name == PACKAGE)  # type: ignore[arg-type]

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        name = module.__name__
        code = self.modules[name]
        if isinstance(code, bytes):
            code = self.modules[name] = compile(code, "<" + name + ">", "exec", dont_inherit=True)
        exec(code, module.__dict__)


def read_package() -> "dict[str, bytes | CodeType]":
    folder = os.path.dirname(os.path.abspath(__file__))
    modules = {}
    for name in os.listdir(folder):
        if name.endswith((".py", ".so")):
            module = (PACKAGE + "." + name[:-3]).replace(".__init__", "")
            with open(os.path.join(folder, name), "rb") as file:
                modules[module if name.endswith(".py") else name] = file.read()
    return dict(modules)


if __name__ == "__main__":
    if sys.version_info < (3, 8):  # noqa: UP036
        sys.stderr.write("The bundled kernel needs Python 3.8 or later.\n")
        sys.exit(78)
    # A relaunch (see launch.py) hands over the table, and has no file.
    hidden = ("", os.getcwd(), os.path.dirname(globals().get("__file__", "")))
    sys.path[:] = [entry for entry in sys.path if entry not in hidden]

    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType

    importer = MemoryImporter(globals().get("MODULES") or read_package())
    sys.modules.pop(PACKAGE, None)
    sys.meta_path.insert(0, importer)

    from cellkeep_kernel.launch import main

    main(importer.modules)
