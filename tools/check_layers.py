"""Holds the C files' includes to the order of the folders. Run it from the project's root."""

import re
import sys
from pathlib import Path

# A file may include from its own folder and from those before it.
ORDER = [
    "include/",
    "support/",
    "stream/",
    "filetree/",
    "kernel_client/",
    "supervisor/",
    "executors/model/",
    "executors/output/",
    "executors/link/",
    "executors/gateway/",
    "executors/workspace/",
    "executors/limits/",
    "executors/places/",
    "executors/runners/",
    "executors/tools/",
    "executors/saving/",
    "executors/core/",
    "formats/",
    "sessions/",
    "servers/",
    "cli/",
]
# These are built on the public API alone.
OUTSIDE_THE_LIBRARY = ("sessions/", "servers/", "cli/")
PRIVATE = ("stream/", "filetree/", "kernel_client/", "supervisor/", "executors/", "formats/")
# All that the later folders may see of these.
FACES = {
    "supervisor/": (),
    "executors/workspace/": ("workspace.h", "file_undo.h", "life.h", "given_rules.h"),
    "executors/limits/": ("limits.h", "process_list.h"),
    "executors/places/": ("place.h", "listening.h", "interpreters.h", "environment.h"),
}
# The folders in each of these may not use one another, except as BUILT_ON says.
KEPT_APART = (Path("servers"), Path("executors/places/container"))
BUILT_ON = {
    "http": "mcp",
    "e2b": "http",
    "watch": "http socket",
    "docker": "common",
    "kubernetes": "common",
}
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def layer(path: str) -> str | None:
    return next((folder for folder in ORDER if path.startswith(folder)), None)


def uses_sibling(file: Path, header: Path) -> bool:
    own, other = file.parent, header.parent
    return (
        own.parent == other.parent
        and own.parent in KEPT_APART
        and other.name not in (own.name, *BUILT_ON.get(own.name, "").split())
    )


def objection(file: str, header: str) -> str | None:
    if header == "cellkeep.h":
        return None
    own, other = layer(file), layer(header)
    if own is None or other is None or ".." in header:
        return "one of the two is not named by a folder of the order"
    if ORDER.index(other) > ORDER.index(own):
        return f"{other} comes after {own}"
    if own in OUTSIDE_THE_LIBRARY and header.startswith(PRIVATE):
        return f"{own} may use only the library's public API"
    if own != other and other in FACES and header.removeprefix(other) not in FACES[other]:
        return f"that header is private to {other}"
    if uses_sibling(Path(file), Path(header)):
        return "one of those folders may not use another"
    return None


def main() -> int:
    tops = sorted({folder.split("/")[0] for folder in ORDER})
    faults = [
        f"{file}: includes {header}: {reason}"
        for top in tops
        for file in sorted(Path(top).rglob("*.[ch]"))
        for header in INCLUDE.findall(file.read_text(encoding="utf-8"))
        if (reason := objection(str(file), header))
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
