"""What must be the same where an image is loaded as where it was saved."""

from __future__ import annotations

import ctypes
import hashlib
import os
import re
import sys
from typing import Any

from ...shared.system import Refusal, libc, read_file
from ..resources.regions import Region, regions_with

AT_MINSIGSTKSZ = 51  # It tells the layout of the registers on a stopped thread's stack.
# In the order in which they are compared. The first two come from the library.
DIFFERENCES = {
    "build": "it was saved by another build of cellkeep",
    "is_bare_host": "it was saved in another kind of place",
    "python": "it was saved with another Python environment",
    "user": "it was saved as another user",
    "vdso": "it was saved under another build of Linux",
    "processor": "it was saved on another kind of processor",
}
PRIVILEGES = re.compile(r"^(?:Uid|Gid|CapEff|NoNewPrivs|Seccomp\w*):.*", re.MULTILINE)


def linux_pages(pid: int) -> tuple[int, list[Region]]:
    """The address of the vdso; and that region with those that its code reads."""
    regions = list(regions_with(" [v", read_file(f"/proc/{pid}/maps")))
    regions = [each for each in regions if each.path.startswith(("[vdso", "[vvar"))]
    for each in regions:
        if each.path == "[vdso]":
            return each.start, regions
    raise Refusal("this Linux has no vdso")


def describe_vdso() -> list[Any]:
    start, regions = linux_pages(os.getpid())
    code = ctypes.string_at(start, next(each.size for each in regions if each.start == start))
    return [hashlib.sha256(code).hexdigest(), [[each.start - start, each.size] for each in regions]]


def processor_field(name: str) -> list[str]:
    with open("/proc/cpuinfo", encoding="utf-8") as lines:
        return next((line.split()[2:] for line in lines if line.split()[:1] == [name]), [])


def describe_surroundings(given: dict[str, Any]) -> dict[str, Any]:
    return {
        "build": given["build"],
        "is_bare_host": given["is_bare_host"],
        "preload": given["preload"],
        "python": [sys.executable, sys.version, sys.path],
        "user": [os.getuid(), os.getgid()],
        "vdso": describe_vdso(),
        "processor": [processor_field("vendor_id"), libc.getauxval(AT_MINSIGSTKSZ)],
        "features": processor_field("flags"),
    }


def packages_of(modules: list[str]) -> list[str]:
    """The folders that tell the versions of those packages that are named as their modules are."""
    wanted = set(map(str.lower, modules))
    return [
        os.path.join(folder, name)
        for folder in filter(os.path.isdir, sys.path)
        for name in os.listdir(folder)
        if name.endswith(".dist-info") and name.partition("-")[0].lower() in wanted
    ]


def require_fit(then: dict[str, Any], given: dict[str, Any]) -> None:
    now = describe_surroundings(given)
    for name, difference in DIFFERENCES.items():
        if then.get(name) != now[name]:
            raise Refusal(difference)
    # Libraries chose their code as they were loaded.
    if lacking := sorted(set(then["features"]) - set(now["features"])):
        raise Refusal(f"this processor lacks {', '.join(lacking[:5])}")
    # Its later imports would mix two versions.
    for folder in then["packages"]:
        if not os.path.isdir(folder):
            name = os.path.splitext(os.path.basename(folder))[0]
            raise Refusal(f"{name}, which it has imported, is no longer installed")
    if now["preload"] and now["preload"] != then["preload"]:
        raise Refusal("it was saved with other preload code")


def refuse_own_confinement(pid: int) -> None:
    """A loaded process would have back the rights that code had given up."""
    theirs, ours = (PRIVILEGES.findall(read_file(f"/proc/{each}/status")) for each in (pid, "self"))
    if theirs != ours:
        raise Refusal("code had changed the privileges of its process")
