"""What a copy mends, besides the usual, if it was saved under one front and wakes under another."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

from ..shared.system import loaded
from .new_pids import meet_new_pids


def follow_environment(old: dict[str, str], new: dict[str, str]) -> None:
    """The session gets what it is given now, except where code had set something else."""
    vars(sys)["_cellkeep_environment"] = new  # By this a portable save tells what code has set.
    for name in old.keys() | new.keys():
        before, now, own = old.get(name), new.get(name), os.environ.get(name)
        if before == now:
            continue
        if own == before and now is None:
            del os.environ[name]
        elif own == before and now is not None:
            os.environ[name] = now
        elif own and before and now:  # Code may have added to a list, such as PATH.
            os.environ[name] = f":{own}:".replace(f":{before}:", f":{now}:")[1:-1]
        if name == "TZ":
            time.tzset()


def follow_work_dir(old: str, new: str) -> None:
    def moved(path: Any) -> Any:
        is_inside = type(path) is str and f"{path}/".startswith(f"{old}/")
        return new + path[len(old) :] if is_inside else path

    sys.path[:] = map(moved, sys.path)
    for module in list(sys.modules):
        if type(folders := loaded(module, "__path__")) is list:
            folders[:] = map(moved, folders)


def arrive(changes: dict[str, Any], folder: str, notes: dict[Any, str]) -> None:
    follow_environment(*changes["environments"])
    if len(set(changes["work_dirs"])) > 1:
        follow_work_dir(*changes["work_dirs"])
    try:
        os.chdir(folder)
    except OSError:
        notes["folder", 0] = f"current folder {folder} (it is not here)"
    meet_new_pids(changes["children"])
    if withdraw_tools := loaded("_cellkeep_tools", "withdraw"):
        withdraw_tools(loaded("IPython.core.getipython", "get_ipython")())
