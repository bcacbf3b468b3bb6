"""The packages that were installed in a closed place since it began, which end with it.

They go as the size of an index, the index in JSON, and then the content of each file.
"""

from __future__ import annotations

import csv
import importlib
import json
import mmap
import os
import site
import socket
import stat
import sys
import sysconfig
import time
from contextlib import suppress
from glob import escape, glob
from typing import Any, BinaryIO

from .layout import SIZE_BYTES, STEP
from .surroundings import is_below

INFO_ENDING = ".dist-info"
START_TIME_FIELD = 19  # In /proc/PID/stat, after the name.


def place_begun_at() -> float:
    with open("/proc/1/stat", encoding="utf-8") as file:
        ticks = int(file.read().rpartition(")")[2].split()[START_TIME_FIELD])
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def site_folders() -> list[str]:
    return list(dict.fromkeys([*site.getsitepackages(), site.getusersitepackages()]))


def infos_in(folder: str) -> list[str]:
    return sorted(glob(os.path.join(escape(folder), "*" + INFO_ENDING)))


def name_of(info: str) -> str:
    return os.path.basename(info).partition("-")[0].lower()


def files_of(info: str) -> list[str]:
    """Bytecode is left out: it is made again."""
    with open(os.path.join(info, "RECORD"), encoding="utf-8", newline="") as record:
        names = [row[0] for row in csv.reader(record) if row and "__pycache__" not in row[0]]
    paths = (os.path.normpath(os.path.join(os.path.dirname(info), name)) for name in names)
    return list(filter(os.path.isfile, dict.fromkeys(paths)))


def lacking(info: str, reason: str) -> dict[str, str]:
    name = os.path.basename(info)[: -len(INFO_ENDING)]
    return {"name": f"the package {name}", "reason": reason}


def holds_any(path: str, secrets: list[bytes]) -> bool:
    if not secrets or not os.path.getsize(path):
        return False
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return any(content.find(secret) >= 0 for secret in secrets)


def send_file(sock: socket.socket, path: str, size: int) -> None:
    with open(path, "rb") as file:
        if size and sock.sendfile(file, count=size) != size:
            raise OSError(f"{path} changed while it was saved")


def save(shell: Any, sock: socket.socket, arguments: dict[str, Any]) -> dict[str, Any]:
    begun_at, not_saved = place_begun_at(), []
    packages: dict[str, list[tuple[str, int, int]]] = {}
    secrets = [each.encode() for each in arguments["secrets"].values()]
    # An environment in the work directory goes with that, or stays there.
    folders = [each for each in site_folders() if not is_below(each, arguments["work_dir"])]
    for info in (each for folder in folders for each in infos_in(folder)):
        try:
            if os.stat(info).st_ctime < begun_at:
                continue
            statuses = {path: os.stat(path) for path in files_of(info)}
            if any(holds_any(path, secrets) for path in statuses):
                not_saved.append(lacking(info, "it holds a secret; install it again"))
            else:
                packages[info] = [
                    (path, each.st_size, stat.S_IMODE(each.st_mode))
                    for path, each in statuses.items()
                ]
        except OSError as error:
            not_saved.append(lacking(info, str(error)))
    if not packages:
        return {"size": 0, "not_saved": not_saved}
    index = json.dumps({"platform": sysconfig.get_config_var("SOABI"), "packages": packages})
    sock.sendall(len(index).to_bytes(SIZE_BYTES, "big") + index.encode())
    files = [each for listed in packages.values() for each in listed]
    for path, size, _ in files:
        send_file(sock, path, size)
    return {
        "size": SIZE_BYTES + len(index) + sum(size for _, size, _ in files),
        "not_saved": not_saved,
    }


def why_not_here(info: str, platform: str, is_bare_host: bool) -> str | None:
    if is_bare_host:
        return "nothing is installed on the host unasked; install it again"
    if platform != sysconfig.get_config_var("SOABI") or os.path.dirname(info) not in site_folders():
        return "it is for another Python environment; install it again"
    # Anywhere but on a container's own disk, that may be the user's.
    if any(os.stat(each).st_dev != os.stat("/").st_dev for each in other_versions(info)):
        return "another version is installed, and was kept"
    return None


def other_versions(info: str) -> list[str]:
    return [each for each in infos_in(os.path.dirname(info)) if name_of(each) == name_of(info)]


def remove(info: str) -> None:
    for path in files_of(info):
        os.unlink(path)
        with suppress(OSError):  # Unless it is empty now.
            os.rmdir(os.path.dirname(path))
    with suppress(OSError):
        os.rmdir(info)


def create(path: str, mode: int) -> BinaryIO:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with suppress(FileNotFoundError):  # It may be a link to what cannot be changed.
        os.unlink(path)
    return open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o777), "wb")


class Installer:
    """It reads a package's bytes whether or not they can be written."""

    def __init__(self, source: BinaryIO) -> None:
        self.source = source
        self.unread = 0

    def read(self, size: int) -> bytes:
        if not (piece := self.source.read(min(size, STEP))):
            raise EOFError("the packages end early")
        self.unread -= len(piece)
        return piece

    def install(self, info: str, files: list[tuple[str, int, int]]) -> None:
        for other in other_versions(info):
            remove(other)
        for path, size, mode in files:
            end = self.unread - size
            with create(path, mode) as file:
                while self.unread > end:
                    file.write(self.read(self.unread - end))
        if os.path.dirname(info) not in sys.path:
            site.addsitedir(os.path.dirname(info))

    def skip_rest(self) -> None:
        while self.unread:
            self.read(self.unread)


def resume(shell: Any, sock: socket.socket, arguments: dict[str, Any]) -> dict[str, Any]:
    not_restored = []
    with sock.makefile("rb") as source:
        index = json.loads(source.read(int.from_bytes(source.read(SIZE_BYTES), "big")))
        installer = Installer(source)
        for info, files in index["packages"].items():
            installer.unread = sum(size for _, size, _ in files)
            try:
                if os.path.isdir(info):  # The place has it already, as from --init.
                    continue
                if why := why_not_here(info, index["platform"], arguments["is_bare_host"]):
                    not_restored.append(lacking(info, why))
                else:
                    installer.install(info, files)
            except OSError as error:
                not_restored.append(lacking(info, str(error)))
            finally:
                installer.skip_rest()
    importlib.invalidate_caches()
    return {"not_restored": not_restored}
