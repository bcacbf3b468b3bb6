"""One operation on a sandbox's files, with the rights of its code (files.c).

It runs in the work directory. Its argument is the request in JSON, with paths that wire_read_path
made. It prints the answer, or the "status" and "message" of a refusal.
"""

from __future__ import annotations

import errno
import grp
import json
import os
import pwd
import stat
import sys
import time

TYPE_CHECKING = False  # To import typing would add a third to each operation's time.
if TYPE_CHECKING:
    from typing import Any, Callable

HOME = "/home/user"
MAX_ENTRIES = 100_000
STATUSES = {
    errno.ENOENT: 404,
    errno.EEXIST: 409,
    errno.EACCES: 403,
    errno.EPERM: 403,
    errno.EROFS: 403,
    errno.EFBIG: 403,
    errno.ENOSPC: 507,
    errno.EDQUOT: 507,
}


def local(path: str) -> str:
    """On the bare host, the work directory only stands for HOME."""
    return os.getcwd() + path[len(HOME) :] if f"{path}/".startswith(f"{HOME}/") else path


def name_of(number: int, look_up: Callable[[int], Any]) -> str:
    try:
        return str(look_up(number)[0])
    except KeyError:
        return str(number)


def describe(path: str) -> dict[str, Any]:
    status = os.lstat(local(path))
    seconds, nanoseconds = divmod(max(status.st_mtime_ns, 0), 10**9)
    entry = {
        "name": os.path.basename(path),
        "path": path,
        "type": "FILE_TYPE_DIRECTORY" if os.path.isdir(local(path)) else "FILE_TYPE_FILE",
        "size": str(status.st_size),
        "mode": stat.S_IMODE(status.st_mode),
        "permissions": stat.filemode(status.st_mode),
        "owner": name_of(status.st_uid, pwd.getpwuid),
        "group": name_of(status.st_gid, grp.getgrgid),
        "modifiedTime": f"{time.strftime('%FT%T', time.gmtime(seconds))}.{nanoseconds:09}Z",
    }
    if stat.S_ISLNK(status.st_mode):
        entry.update(isSymlink=True, symlinkTarget=os.path.realpath(local(path)))
    return entry


def add_entries(entries: list[dict[str, Any]], folder: str, depth: int) -> None:
    for name in sorted(os.listdir(local(folder))):
        if len(entries) == MAX_ENTRIES:
            raise OSError(errno.E2BIG, f"a list has at most {MAX_ENTRIES} entries")
        try:
            entries.append(entry := describe(os.path.join(folder, name)))
            if depth > 1 and entry["permissions"].startswith("d"):
                add_entries(entries, entry["path"], depth - 1)
        except (FileNotFoundError, PermissionError):
            continue


def list_dir(path: str, depth: int) -> object:
    entries: list[dict[str, Any]] = []
    add_entries(entries, path, depth)
    return {"entries": entries}


def get_info(path: str) -> object:
    try:
        return {"entry": describe(path)}
    except NotADirectoryError:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT)) from None


def make_parents(path: str) -> None:
    try:
        os.makedirs(os.path.dirname(local(path)), exist_ok=True)
    except FileExistsError:
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR)) from None


def make_dir(path: str) -> object:
    make_parents(path)
    if os.path.lexists(local(path)) and not os.path.isdir(local(path)):
        raise OSError(errno.ENOTDIR, "it is there already, and is not a folder")
    os.mkdir(local(path))
    return get_info(path)


def move(path: str, destination: str) -> object:
    os.lstat(local(path))
    make_parents(destination)
    try:
        os.rename(local(path), local(destination))
    except OSError as error:
        # /tmp and the work directory are different mounts.
        if error.errno != errno.EXDEV or os.path.isdir(local(destination)):
            raise
        import shutil

        shutil.move(local(path), local(destination))
    return get_info(destination)


def remove(path: str) -> object:
    if os.path.isdir(local(path)) and not os.path.islink(local(path)):
        import shutil

        shutil.rmtree(local(path))
    elif os.path.lexists(local(path)):
        os.unlink(local(path))
    return {}


def check_regular(path: str) -> None:
    if not stat.S_ISREG(mode := os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "it is a directory" if stat.S_ISDIR(mode) else "it is no file")


def fetch(path: str, staged: str, limit: int) -> object:
    """The library gets files from the work directory alone, and follows no link."""
    real = os.path.realpath(local(path))
    check_regular(real)
    if os.path.getsize(real) > limit:
        raise OSError(errno.EFBIG, f"it is over {limit} bytes (the server's --max-download-size)")
    source = os.path.relpath(real)
    if source.startswith("../") or not source.isprintable():
        import shutil

        source = shutil.copyfile(real, staged)
    return {"source": source, "size": os.path.getsize(source)}


def place(path: str, staged: str, is_gzip: bool) -> object:
    """Makes a file of one that the library has put in the work directory."""
    import gzip
    import shutil
    import zlib

    real = os.path.realpath(local(path))
    draft = os.path.join(os.path.dirname(real), f"{staged}.new")
    try:
        make_parents(path)
        with (gzip.open if is_gzip else open)(staged, "rb") as source, open(draft, "xb") as target:
            shutil.copyfileobj(source, target)
        if os.path.exists(real):
            check_regular(real)
            shutil.copymode(real, draft)
        os.rename(draft, real)
    except (EOFError, zlib.error) as error:
        raise OSError(errno.EINVAL, str(error)) from None
    finally:
        for leftover in filter(os.path.exists, (staged, draft)):
            os.unlink(leftover)
    return {}


def main(request: dict[str, Any]) -> object:
    try:
        return globals()[request.pop("operation")](**request)
    except OSError as error:
        message = f"{request['path']}: {error.strerror or error}"
        return {"status": STATUSES.get(error.errno or 0, 400), "message": message}


print(json.dumps(main(json.loads(sys.argv[1]))))
