"""What a session has besides its variables."""

from __future__ import annotations

import fcntl
import os
import sys
import threading
from contextlib import suppress
from typing import Any

from .isolation import open_descriptors

# Each library's module, and its functions that get and set the state of its global generator.
RANDOM_STATES = {
    "random": ("getstate", "setstate"),
    "numpy.random": ("get_state", "set_state"),
    "torch": ("get_rng_state", "set_rng_state"),
}
# Their threads are not the session's.
HOUSEKEEPERS = ("IPython", "ipykernel", "debugpy", "tqdm", "cellkeep", "_cellkeep")
MOST_SAVES = 32


def random_states() -> dict[str, Any]:
    getters = {
        name: getattr(sys.modules.get(name), pair[0], None) for name, pair in RANDOM_STATES.items()
    }
    return {name: get() for name, get in getters.items() if get}


def set_random_state(module: str, state: Any) -> None:
    __import__(module)
    getattr(sys.modules[module], RANDOM_STATES[module][1])(state)


def earlier_saves(shell: Any) -> dict[str, set[str]]:
    """By id, the saves that this state has come from, each with the names of its variables.

    It is part of the state. So a kernel that was lost, or rolled back, has forgotten them too.
    """
    saves: dict[str, set[str]] = vars(shell).setdefault("_cellkeep_saves", {})
    return saves


def remember_save(shell: Any, save_id: str, names: set[str]) -> None:
    saves = earlier_saves(shell)
    saves[save_id] = names
    # The first stays, as the one that was resumed.
    if len(saves) > MOST_SAVES:
        del saves[list(saves)[1]]


def is_below(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


def relative_if_below(path: str, work_dir: str) -> str:
    return os.path.relpath(path, work_dir) if is_below(path, work_dir) else path


def current_folder(work_dir: str) -> str:
    try:
        return relative_if_below(os.getcwd(), work_dir)
    except OSError:
        return "."


def enter_folders(saved: dict[str, Any], work_dir: str) -> list[dict[str, str]]:
    for each in saved.get("imports", ()):  # Format 1 has these in place of the whole path.
        path = os.path.normpath(os.path.join(work_dir, each))
        if os.path.isdir(path) and path not in sys.path:
            sys.path.append(path)
    try:
        os.chdir(os.path.join(work_dir, saved["current"]))
    except OSError:
        return [{"name": f"the current folder {saved['current']}", "reason": "it is not here"}]
    return []


def running_threads() -> list[dict[str, str]]:
    def is_the_sessions(thread: threading.Thread) -> bool:
        module = getattr(getattr(thread, "_target", None) or type(thread), "__module__", None)
        return module != "threading" and not str(module).startswith(HOUSEKEEPERS)

    return [
        {"name": f"the thread {each.name}", "reason": "threads are not saved"}
        for each in threading.enumerate()
        if is_the_sessions(each)
    ]


def open_files(work_dir: str) -> list[dict[str, str]]:
    """Those that a library or a bare descriptor holds show in no variable."""
    paths = set()
    for number in open_descriptors():
        with suppress(OSError):
            path = os.readlink(f"/proc/self/fd/{number}")
            is_written = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            if number > 2 and os.path.isfile(path) and (is_written or is_below(path, work_dir)):
                paths.add(relative_if_below(path, work_dir))
    return [{"name": f"the open file {path}", "reason": "open it again"} for path in sorted(paths)]


def python_version() -> str:
    return ".".join(map(str, sys.version_info[:3]))


def package_versions() -> dict[str, str]:
    versions = {
        name: getattr(module, "__dict__", {}).get("__version__")
        for name, module in list(sys.modules.items())
        if "." not in name and name not in getattr(sys, "stdlib_module_names", ())
    }
    return {name: str(each) for name, each in versions.items() if isinstance(each, str)}
