"""Load the package into memory and run it.

A forked session can outlive the folder it was started from, so that folder is read only here.
"""

import os
import sys

PACKAGE = "cellkeep_kernel"
PACKAGE_BODY = ".__init__"


class MemoryImporter:
    """Imports the package from a table of sources, each replaced by its code on first use."""

    def __init__(self, modules: "dict[str, bytes | CodeType]") -> None:
        self.modules = modules

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        is_package = name + PACKAGE_BODY in self.modules
        if not is_package and name not in self.modules:
            return None
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        name = module.__name__
        if name not in self.modules:
            name += PACKAGE_BODY
        code = self.modules[name]
        if isinstance(code, bytes):
            code = self.modules[name] = compile(code, "<" + name + ">", "exec", dont_inherit=True)
        exec(code, module.__dict__)


def read_package(folder: str, package: str) -> "dict[str, bytes | CodeType]":
    """Sources by their dotted names, and the native code by their files'."""
    modules: dict[str, bytes | CodeType] = {}
    for name in os.listdir(folder):
        path = os.path.join(folder, name)
        if name.endswith((".py", ".so", ".bin")):
            with open(path, "rb") as file:
                modules[package + "." + name[:-3] if name.endswith(".py") else name] = file.read()
        elif os.path.exists(os.path.join(path, "__init__.py")):
            modules.update(read_package(path, package + "." + name))
    return modules


if __name__ == "__main__":
    if sys.version_info < (3, 8):  # noqa: UP036
        sys.stderr.write("The bundled kernel needs Python 3.8 or later.\n")
        sys.exit(78)
    # A relaunch (see launch.py) hands over the table, and has no file.
    own_folder = os.path.dirname(globals().get("__file__", ""))
    hidden = ("", os.getcwd(), own_folder)
    sys.path[:] = [entry for entry in sys.path if entry not in hidden]

    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType

    importer = MemoryImporter(
        globals().get("MODULES") or read_package(os.path.abspath(own_folder), PACKAGE)
    )
    sys.modules.pop(PACKAGE, None)
    sys.meta_path.insert(0, importer)

    from cellkeep_kernel.launch import main

    main(importer.modules)
