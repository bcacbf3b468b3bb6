"""Holds the C files' includes to the order of the folders. Run it from the project's root."""

import re
import sys
from pathlib import Path

# A file may include from its own folder and from those before it.
ORDER = [
    "include/",
    "support/",
    "kernel_client/",
    "supervisor/",
    "executors/model/",
    "executors/output/",
    "executors/places/",
    "executors/runners/",
    "executors/tool_servers/",
    "executors/core/",
    "formats/",
    "sessions/",
    "servers/",
    "cli/",
]
# These are built on the public API alone.
OUTSIDE_THE_LIBRARY = ("sessions/", "servers/", "cli/")
PRIVATE = ("kernel_client/", "supervisor/", "executors/", "formats/")
# All that the later folders may see of these.
FACES = {
    "supervisor/": ("supervisor/common/",),
    "executors/places/": (
        "executors/places/place.h",
        "executors/places/host_program.h",
        "executors/places/listening.h",
        "executors/places/file_undo.h",
        "executors/places/interpreters.h",
    ),
}
# A transport, and the protocol that it carries.
CARRIED = {Path("servers/http"): Path("servers/mcp")}
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def layer(path: str) -> str | None:
    return next((folder for folder in ORDER if path.startswith(folder)), None)


def may_use_server(file: Path, server: Path) -> bool:
    return server in file.parents or CARRIED.get(file.parent) == server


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
    if own != other and not header.startswith(FACES.get(other, "")):
        return f"of {other}, only {', '.join(FACES[other])} is for others"
    if own == other == "servers/" and not may_use_server(Path(file), Path(header).parent):
        return "one server may not use another"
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
