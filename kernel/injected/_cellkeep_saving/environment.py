"""The changes that code has made to os.environ. The rest belongs to whoever starts the kernel."""

from __future__ import annotations

import os
import re
import sys
import time
from typing import Any

# What a kernel sets for itself as it starts, and to what. None is any value.
KERNELS_OWN = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "TERM": "xterm-color",
    "CLICOLOR": "1",
    "CLICOLOR_FORCE": "1",
    "FORCE_COLOR": "1",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "LC_CTYPE": "C.UTF-8",
    "PYDEVD_USE_FRAME_EVAL": None,
    "PWD": None,
}
SECRET_NAME = re.compile(r"KEY|TOKEN(?!IZER)|SECRET|PASS|PWD|CREDENTIAL|AUTH", re.IGNORECASE)
HAS_PASSWORD = re.compile(r"://[^/@]*:[^/@]+@|(password|pwd)=", re.IGNORECASE)
SHORTEST_SECRET = 6


def looks_secret(change: dict[str, Any]) -> bool:
    """Such as a key that code has loaded from a .env file."""
    value = change.get("value") or ""
    is_named_so = bool(SECRET_NAME.search(change["name"])) and not value.startswith("/")
    return (is_named_so and len(value) >= SHORTEST_SECRET) or bool(HAS_PASSWORD.search(value))


def at_start() -> dict[str, str]:
    """Linux keeps what the process was given. One from an image has been given another since."""
    if given := getattr(sys, "_cellkeep_environment", None):
        return dict(given)
    with open("/proc/self/environ", "rb") as file:
        entries = [os.fsdecode(each).partition("=") for each in file.read().split(b"\0")]
    return {name: value for name, equals, value in reversed(entries) if name and equals}


def change(name: str, before: str | None, now: str | None) -> dict[str, Any]:
    """A search path that was extended is extended again, since it differs between machines."""
    if name.endswith("PATH") and before and now and f":{before}:" in f":{now}:":
        head, _, tail = f":{now}:".partition(f":{before}:")
        return {"name": name, "head": head[1:], "tail": tail[:-1]}
    return {"name": name, "value": now}


def changes() -> list[dict[str, Any]]:
    before, now = at_start(), dict(os.environ)
    return [
        change(name, before.get(name), now.get(name))
        for name in sorted(before.keys() | now.keys())
        if before.get(name) != now.get(name)
        and not (name in KERNELS_OWN and KERNELS_OWN[name] in (None, now.get(name)))
    ]


def apply(change: dict[str, Any]) -> None:
    name = change["name"]
    if "value" not in change:
        parts = change["head"], at_start().get(name), change["tail"]
        os.environ[name] = ":".join(filter(None, parts))
    elif change["value"] is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = change["value"]
    if name == "TZ":
        time.tzset()
