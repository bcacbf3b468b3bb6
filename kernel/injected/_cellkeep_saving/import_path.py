"""sys.path in its order, with this interpreter's folders in the places of the saved one's."""

from __future__ import annotations

import os
import site
import sys

from .surroundings import is_below, relative_if_below

STANDARD_LIBRARY = os.path.dirname(os.__file__)
PACKAGE_FOLDERS = frozenset(("site-packages", "dist-packages"))


def is_among_packages(path: str) -> bool:
    return not PACKAGE_FOLDERS.isdisjoint(path.split("/"))


def is_standard(path: str) -> bool:
    archive = f"python{sys.version_info[0]}{sys.version_info[1]}.zip"
    is_inside = is_below(path, STANDARD_LIBRARY) and not is_among_packages(path)
    return is_inside or os.path.basename(path) in (archive, "lib-dynload")


def kind_of(path: str) -> str:
    if not os.path.isabs(path):
        return "relative"
    if is_standard(path):
        return "standard"
    tops = (sys.prefix, sys.base_prefix, site.getuserbase())
    is_installed = is_among_packages(path) and any(is_below(path, top) for top in tops)
    return "packages" if is_installed else "added"


def describe(work_dir: str) -> list[list[str]]:
    paths = [each for each in sys.path if isinstance(each, str)]
    return [[kind_of(each), relative_if_below(each, work_dir)] for each in paths]


def arrange(saved: list[list[str]], work_dir: str) -> None:
    present = [each for each in sys.path if isinstance(each, str)]
    wanted: list[str] = []
    for kind, path in saved:
        if kind == "relative":
            wanted.append(path)
        elif kind != "added":
            wanted += [each for each in present if kind_of(each) == kind]
        elif os.path.exists(full := os.path.normpath(os.path.join(work_dir, path))):
            wanted.append(full)
    wanted = list(dict.fromkeys(wanted))
    # What only this kernel has stays behind the entry that it follows now.
    for number, each in enumerate(present):
        if each not in wanted:
            wanted.insert(wanted.index(present[number - 1]) + 1 if number else 0, each)
    sys.path[:] = wanted
