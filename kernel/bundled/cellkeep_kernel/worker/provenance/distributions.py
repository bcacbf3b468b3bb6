"""The installed packages that modules come from.

importlib.metadata would take longer to import, and to search, than most blocks take to run.
"""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from types import ModuleType
from typing import Iterable

METADATA = re.compile(r"([\w.]+)-(\d[^-]*).*\.(?:dist|egg)-info")


def has_module(folder: str, relative: str) -> bool:
    with suppress(OSError), open(f"{folder}/top_level.txt") as names:
        if "/" not in relative.replace("/__init__.py", ""):
            return re.split("[./]", relative)[0] in names.read().split()
    with suppress(OSError), open(f"{folder}/RECORD", "rb") as files:
        return b"\n%s," % os.fsencode(relative) in b"\n" + files.read()
    return False


def find(name: str, file: str, listings: dict[str, list[re.Match[str]]]) -> tuple[str, str] | None:
    site = file[: file.rfind("/" + name.replace(".", "/"))]
    if site not in listings:
        listings[site] = []
        with suppress(OSError):
            listings[site] = list(filter(None, map(METADATA.fullmatch, os.listdir(site))))
    wanted = name.lower().replace(".", "_")
    found = [each for each in listings[site] if each[1].lower().replace(".", "_") == wanted]
    for each in found or listings[site]:
        if found or has_module(f"{site}/{each[0]}", file[len(site) + 1 :]):
            return each[1].replace("_", "-"), each[2]
    return None


def versions(names: Iterable[str], known: dict[str, tuple[str, str] | None]) -> dict[str, str]:
    """By package. `known` keeps the version that was imported, whatever is installed later."""
    listings: dict[str, list[re.Match[str]]] = {}
    standard = os.path.dirname(os.__file__)
    packages = {}
    for name in names:
        module = sys.modules.get(name)
        if name not in known and issubclass(type(module), ModuleType):
            members = object.__getattribute__(module, "__dict__")  # A lazy module stays unloaded.
            file, own = members.get("__file__"), members.get("__version__")
            known[name] = None
            if type(file) is str and ("-packages/" in file or not file.startswith(standard)):
                fallback = (name, own) if type(own) is str and "." not in name else None
                known[name] = find(name, file, listings) or fallback
        if package := known.get(name):
            packages[package[0]] = package[1]
    return packages
