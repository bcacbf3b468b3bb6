"""This machine's end of a file or a value that crosses."""

import errno
import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import InvalidError, UnavailableError

PIECE_SIZE = 2**20
NANOSECONDS = 10**9
FAULTS_OF_THE_PATH = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.ENAMETOOLONG)
# How a saved session begins: with its preface, or in the first format with zstd's own number.
PREFACE_START = b"\x5b\x2a\x4d\x18"
ZSTD_START = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class Upload:
    """Data that goes with a request. `read` gives all of it anew."""

    size: int
    read: Callable[[], Iterator[bytes]]


@contextmanager
def explaining(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = InvalidError if error.errno in FAULTS_OF_THE_PATH else UnavailableError
        raise kind(f"{failure}: {error.strerror}") from None


def check_regular(status: os.stat_result, failure: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise InvalidError(f"{failure}: it is a folder")
    if stat.S_ISLNK(status.st_mode):
        raise InvalidError(f"{failure}: it is a link, and links are not followed")
    if not stat.S_ISREG(status.st_mode):
        raise InvalidError(f"{failure}: it is a pipe, a socket or a device")


def check_no_nul(path: object) -> None:
    if "\0" in str(path):
        raise InvalidError("the path holds a NUL character")


def value_upload(pieces: list[memoryview], check: Callable[[], None] = lambda: None) -> Upload:
    """`check` comes before each piece, and may raise to give up."""

    def read() -> Iterator[bytes]:
        for piece in pieces:
            for start in range(0, len(piece), PIECE_SIZE):
                check()
                yield bytes(piece[start : start + PIECE_SIZE])

    return Upload(sum(map(len, pieces)), read)


def file_upload(path: Path, check: Callable[[], None]) -> tuple[Upload, dict[str, Any]]:
    """With the facts of the file that carry over."""
    failure = f"cannot read {path}"
    check_no_nul(path)
    with explaining(failure):
        before = path.stat()
    check_regular(before, failure)

    def read() -> Iterator[bytes]:
        left = before.st_size
        with explaining(failure), path.open("rb") as file:
            while left and (piece := file.read(min(left, PIECE_SIZE))):
                check()
                left -= len(piece)
                yield piece
            after = os.fstat(file.fileno())
        if left or (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise UnavailableError(f"{failure}: it changed while it was read")

    modified = divmod(before.st_mtime_ns, NANOSECONDS)
    facts = {"executable": bool(before.st_mode & stat.S_IXUSR), "modified": modified}
    return Upload(before.st_size, read), facts


def check_target(path: str, is_save: bool) -> int | None:
    """Gives the mode of the file that is to be replaced, if there is one."""
    failure = f"cannot {'save to' if is_save else 'write'} {path}"
    check_no_nul(path)
    with explaining(failure):
        os.stat(os.path.dirname(path))
        if not os.path.lexists(path):
            return None
        status = os.lstat(path)
        check_regular(status, failure)
        if is_save and status.st_size:
            with open(path, "rb") as file:
                start = file.read(len(PREFACE_START))
            if start != PREFACE_START and not (start == ZSTD_START and path.endswith(".cellkeep")):
                raise InvalidError(f"{failure}: a file is there that is no saved session")
    return stat.S_IMODE(status.st_mode)


def download(path: str, is_save: bool, facts: dict[str, Any], pieces: Iterable[bytearray]) -> None:
    """Writes the file whole or not at all. A saved session is private to the user."""
    old_mode = check_target(path, is_save)
    mode = 0o600 if is_save else 0o777 if facts.get("executable") else 0o666
    draft = os.path.join(os.path.dirname(path), f".cellkeep-{secrets.token_hex(8)}")
    try:
        with explaining(f"cannot write {path}"):
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if old_mode is not None and not is_save:
                    os.chmod(draft, old_mode & 0o777)
                file.writelines(pieces)
                file.flush()
                if is_save:
                    os.fsync(file.fileno())
            if "modified" in facts:
                seconds, nanoseconds = map(int, facts["modified"])
                os.utime(draft, ns=(seconds * NANOSECONDS + nanoseconds,) * 2)
            os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.unlink(draft)
