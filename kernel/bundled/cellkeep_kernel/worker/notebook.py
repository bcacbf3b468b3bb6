"""Passing for ipykernel, by each sign that code looks for, with no windows."""

from __future__ import annotations

import json
import re
import sys
from functools import wraps
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import FrameType
from typing import Any

from traitlets.config import Config

# These are shown no notebook, since there they give up text that works for widgets or HTML.
BETTER_AS_TEXT = {"duckdb", "halo", "polars", "rich"}
FRONTS_FIELDS = ("envelope", "execution_count", "pauses", "has_client", "shows_widgets")
# matplotlib's backends that need a browser, and those that need a desktop.
IN_A_BROWSER = r"notebook|nbagg|widget|webagg|(module://)?ipympl.*"
ON_A_DESKTOP = r"auto|osx|macosx|(qt|tk|gtk|wx)\d?(agg|cairo)?"


def is_better_as_text(asker: FrameType) -> bool:
    """A native module that asks as it is imported counts as its importer."""
    while asker.f_code.co_filename.startswith("<frozen importlib") and asker.f_back:
        asker = asker.f_back
    return str(asker.f_globals.get("__name__")).partition(".")[0] in BETTER_AS_TEXT


class KernelConfig(Config):
    """Has ipykernel's section, for those who may see it."""

    def __contains__(self, key: Any) -> bool:
        if key == "IPKernelApp":
            return not is_better_as_text(sys._getframe(1))
        return bool(super().__contains__(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(key, Config(parent_appname="") if key == "IPKernelApp" else default)


class Kernel:
    """`get_ipython().kernel`."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.request: dict[str, Any] = {}  # The latest block's.

    def parent_header(self) -> dict[str, Any]:
        """An Output widget finds its output by the id that the Jupyter client gave its request."""
        text, metadata = self.request["envelope"]
        header: dict[str, Any] = json.loads(text)
        given = metadata.get("cellkeep", {}).get("jupyter_id")
        header["msg_id"] = self.request.get("message", {}).get("id") or given or header["msg_id"]
        return header

    def get_parent(self, channel: str | None = None) -> dict[str, Any]:
        if channel == "control" or not self.request:
            return {}
        content = dict(self.request)
        header, metadata = self.parent_header(), content["envelope"][1]
        for name in FRONTS_FIELDS:
            content.pop(name, None)
        return {
            "header": header,
            "msg_id": header["msg_id"],
            "msg_type": header["msg_type"],
            "parent_header": {},
            "metadata": metadata,
            "content": content,
            "buffers": [],
        }

    _parent_header = property(get_parent)  # Its name before ipykernel 6.

    @property
    def comm_manager(self) -> Any:
        """Libraries register with it as they are imported."""
        if find_spec("comm"):
            return import_module("comm").get_comm_manager()
        return import_module("ipykernel.comm").CommManager()


def list_ipykernel() -> None:
    """For `"ipykernel" in sys.modules`. Its import is slow, so its body runs on first use."""
    spec: Any = find_spec("ipykernel")
    if spec is None or "ipykernel" in sys.modules:
        return
    module = sys.modules["ipykernel"] = module_from_spec(spec)

    def find(name: str) -> Any:
        if name.startswith("__") and name not in ("__version__", "__all__"):
            raise AttributeError(f"module 'ipykernel' has no attribute {name!r}")
        del vars(module)["__getattr__"]
        spec.loader.exec_module(module)
        return getattr(module, name)

    vars(module)["__getattr__"] = find


def pass_for_ipykernel(shell: Any) -> None:
    kind = type(shell)
    kind.__module__ = "ipykernel.zmqshell"
    kind.__name__ = kind.__qualname__ = "ZMQInteractiveShell"
    shell.kernel = Kernel(shell)
    list_ipykernel()


def pass_isinstance(shell: Any, zmqshell: Any) -> None:
    real = zmqshell.ZMQInteractiveShell

    def is_instance(kind: type, value: object) -> bool:
        return (kind is real and value is shell) or type.__instancecheck__(kind, value)

    real.__class__ = type("ShellType", (type(real),), {"__instancecheck__": is_instance})


def keep_tqdm_to_text(kernel: Any, notebook: Any) -> None:
    """Except in a Jupyter client's own cells.

    tqdm.auto takes its bar from this module too, and warns if there is no IProgress.
    """
    text, widget = sys.modules["tqdm.std"], notebook.tqdm_notebook
    # Older versions find their base class by the name that is replaced here.
    has_widget = notebook.IProgress and "__class__" in widget.__init__.__code__.co_freevars

    class tqdm(text.tqdm):  # type: ignore[name-defined, misc]
        def __new__(cls, *arguments: Any, **options: Any) -> Any:
            if cls is tqdm and has_widget and kernel.request.get("shows_widgets"):
                return widget(*arguments, **options)
            return super().__new__(cls, *arguments, **options)

        def __init__(self, *arguments: Any, display: bool = True, **options: Any) -> None:
            if not isinstance(options.get("ncols"), int):  # A widget's width, such as "100%".
                options.pop("ncols", None)
            super().__init__(*arguments, **options)

    notebook.tqdm = notebook.tqdm_notebook = tqdm
    notebook.IProgress = notebook.IProgress or object


def needs_a_screen(backend: object) -> bool:
    return bool(re.fullmatch(f"{IN_A_BROWSER}|{ON_A_DESKTOP}", str(backend), re.IGNORECASE))


def keep_matplotlib_inline(matplotlib: Any) -> None:
    """A desktop's backend is left to matplotlib, which can open a window or say why not."""
    choose = matplotlib.use

    @wraps(choose)
    def use(backend: Any, **options: Any) -> None:
        if re.fullmatch(IN_A_BROWSER, str(backend), re.IGNORECASE):
            sys.modules["IPython"].get_ipython().enable_matplotlib(backend)
        else:
            choose(backend, **options)

    matplotlib.use = use
