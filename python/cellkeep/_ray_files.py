"""Carries the file of a put, get, save or export between its caller and a node, in pieces."""

from __future__ import annotations

import asyncio
import json
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from ._errors import InvalidError
from ._relay_server import Client, Report, Request

PIECE_SIZE = 8 * 2**20
OPERATIONS_WITH_A_FILE = ("put", "get", "save", "report")

Call = Callable[..., Awaitable[Any]]


def append(path: Path, piece: bytes) -> None:
    with path.open("ab") as file:
        file.write(piece)


def read_piece(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(PIECE_SIZE)


def copy_status(path: Path, status: os.stat_result) -> None:
    path.chmod(stat.S_IMODE(status.st_mode))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


class ClientWithFiles(Client):
    """The node's end. Each file has a folder, which goes at the latest when its client does."""

    def __init__(self, take: Any) -> None:
        super().__init__(take)
        self.folders: set[Path] = set()

    async def make_folder(self) -> Path:
        self.folders.add(folder := Path(tempfile.mkdtemp(prefix="cellkeep-ray-")))
        return folder

    async def remove_folder(self, folder: Path) -> None:
        self.folders.discard(folder)
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    async def on_file(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.to_thread(function, *arguments)

    async def release_all(self) -> None:
        await super().release_all()
        await asyncio.gather(*map(self.remove_folder, list(self.folders)))


async def upload(call: Call, source: Path, copy: Path) -> None:
    status = source.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InvalidError(f"{source} is not a regular file")
    for offset in range(0, status.st_size or 1, PIECE_SIZE):
        await call("on_file", append, copy, await asyncio.to_thread(read_piece, source, offset))
    await call("on_file", copy_status, copy, status)


async def download(call: Call, copy: Path, target: str, keeps_mode: bool) -> None:
    """The target is replaced only by a whole file."""
    status = await call("on_file", os.stat, copy)
    draft = Path(target).with_name(f".cellkeep-{secrets.token_hex(8)}")
    draft.touch(0o600, exist_ok=False)
    try:
        for offset in range(0, status.st_size, PIECE_SIZE):
            await asyncio.to_thread(append, draft, await call("on_file", read_piece, copy, offset))
        copy_status(draft, status)
        if keeps_mode and os.path.isfile(target):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


async def begin_with_file(call: Call, session_id: int, request: Request) -> Report:
    side = "source" if request.name == "put" else "target"
    here = request.arguments[side]
    folder = await call("make_folder")
    copy = folder / Path(here).name
    request = request._replace(arguments={**request.arguments, side: copy})
    try:
        if request.name == "put":
            await upload(call, here, copy)
        report: Report = await call("begin", session_id, request)
        if request.name == "put" or report.error:
            return report
        await download(call, copy, os.fspath(here), keeps_mode=request.name != "save")
    except OSError as error:
        raise InvalidError(f"cannot copy {here}: {error.strerror}") from None
    finally:
        await call("remove_folder", folder)
    if request.name != "save":
        return report
    saved = json.loads(report.answer)
    saved.update(path=os.fspath(here), note=saved["note"].replace(str(copy), os.fspath(here)))
    return report._replace(answer=json.dumps(saved).encode())
