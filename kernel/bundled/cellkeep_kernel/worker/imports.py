"""The worker's import system: the path that blocks see, and hooks that run after an import."""

from __future__ import annotations

import os
import site
import sys
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Iterator

TABLE_WIDTH = 250
# Slow imports of IPython's that a first block does not need.
SELDOM_USED = {"asyncio", "pexpect", "pydoc", "stack_data"}


class AfterImport:
    """Calls a function with a module once something imports it."""

    def __init__(self, hooks: dict[str, Callable[[Any], None]]) -> None:
        self.hooks = hooks
        for name in hooks.keys() & sys.modules.keys():
            self.call_hook(name, sys.modules[name])

    def call_hook(self, name: str, module: ModuleType) -> None:
        with suppress(AttributeError):  # The user's own module of that name.
            self.hooks[name](module)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self.hooks:
            return None
        later: list[Any] = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return None
        loader, execute = spec.loader, spec.loader.exec_module

        def execute_then_hook(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:
                loader.exec_module = execute
                self.call_hook(name, module)

        loader.exec_module = execute_then_hook
        return spec  # type: ignore[no-any-return]


def widen_pandas(pandas: Any) -> None:
    pandas.set_option("display.max_columns", None, "display.width", TABLE_WIDTH)


def widen_polars(polars: Any) -> None:
    os.environ.setdefault("POLARS_FMT_MAX_COLS", "-1")
    os.environ.setdefault("POLARS_TABLE_WIDTH", str(TABLE_WIDTH))


def stand_in_for(name: str) -> ModuleType:
    """A module that imports the real one when anything is asked of it."""
    module = ModuleType(name)

    def find(attribute: str) -> Any:
        if sys.modules.get(name) is module:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    vars(module)["__getattr__"] = find
    return module


def import_ipython() -> None:
    """Import IPython without its terminal front end, which before version 9 is most of the cost."""
    name = "IPython.terminal.embed"

    def embed(**options: Any) -> Any:
        return import_module(name).embed(**options)

    stand_ins = {each: stand_in_for(each) for each in SELDOM_USED - sys.modules.keys()}
    stand_ins[name] = ModuleType(name)
    vars(stand_ins[name])["embed"] = embed
    sys.modules.update(stand_ins)
    try:
        ipython = import_module("IPython")
    finally:
        for each, module in stand_ins.items():
            if sys.modules.get(each) is module:
                del sys.modules[each]
    if ipython.version_info < (7, 17):
        raise ImportError(f"IPython {ipython.__version__} is older than 7.17")
    if vars(ipython).get("embed") is embed:
        load_on_access(ipython, "terminal", name)
        load_on_access(ipython.core, "completer", "IPython.core.completer")


def load_on_access(package: ModuleType, attribute: str, module: str) -> None:
    def find(name: str) -> Any:
        if name != attribute:
            raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")
        import_module(module)
        return vars(package)[name]

    vars(package).setdefault("__getattr__", find)


def open_path_to_blocks() -> None:
    user_site = site.getusersitepackages() if site.ENABLE_USER_SITE else None
    if user_site and user_site not in sys.path:
        installed = site.getsitepackages()
        places = (index for index, entry in enumerate(sys.path) if entry in installed)
        sys.path.insert(next(places, len(sys.path)), user_site)
        # Python would remember that the folder is missing; a finder notices when it appears.
        finder: Any = sys.path_hooks[-1]("/")
        finder.path = user_site
        sys.path_importer_cache[user_site] = finder
    sys.path.append("")  # Last, so that no file there can stand in for an installed module.


@contextmanager
def work_dir_hidden() -> Iterator[None]:
    """For the kernel's own imports, some of which try modules that may not be installed."""
    path = sys.path
    sys.path = [entry for entry in path if entry]
    try:
        yield
    finally:
        sys.path = path
