"""A sandbox for deepagents: `create_deep_agent(backend=CellkeepExecutor())`."""

from __future__ import annotations

import asyncio
import base64
import shlex
import threading
import uuid
import weakref
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from ._adapters import Keywords, needs_extra, report
from ._blocks import Block
from ._commands import Command
from ._errors import NotStartedError
from ._workspace import MAX_COMMAND_OUTPUT, Workspace

with needs_extra("deepagents"):
    from deepagents.backends.protocol import (
        ExecuteResponse,
        FileDownloadResponse,
        FileUploadResponse,
    )
    from deepagents.backends.sandbox import BaseSandbox

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["CellkeepExecutor"]

T = TypeVar("T")

# As base64, this fits in one block.
UPLOAD_PIECE = 8 * 2**20
MAX_DOWNLOAD = 128 * 2**20

# Files go through the shell, since they may be anywhere in the place, and behind links.
CHECK_UPLOAD = """
[ ! -d "$file" ] || exit 101
[ ! -e "$file" ] || [ -f "$file" ] || exit 102
[ ! -e "$file" ] || [ -w "$file" ] || exit 103
mkdir -p "${file%/*}/" || exit
[ -e "$file" ] || [ -w "${file%/*}/" ] || exit 103
"""
DOWNLOAD = f"""
[ -e "$file" ] || exit 100
[ ! -d "$file" ] || exit 101
[ -f "$file" ] || exit 102
[ -r "$file" ] || exit 103
[ "$(wc -c <"$file")" -le {MAX_DOWNLOAD} ] || exit 104
base64 <"$file"
"""
FILE_ERRORS = {
    100: "file_not_found",
    101: "is_directory",
    102: "invalid_path",
    103: "permission_denied",
    104: f"the file is larger than {MAX_DOWNLOAD} bytes",
}


def response_from(command: Command) -> ExecuteResponse:
    result = command.result
    note = result.note if result else f"It was stopped after {MAX_COMMAND_OUTPUT} characters."
    if result and result.ok:  # deepagents parses the output of its own commands.
        note = None
    output = command.text() + (f"\n[cellkeep: {note}]" if note else "")
    return ExecuteResponse(output, result.exit_code if result else 1, truncated=not result)


def shell_block(command: str, timeout: int | None) -> Block:
    # A first line of `# filename: NAME` would otherwise be obeyed.
    return Block(f":; {command}", "shell", timeout=timeout)


class LoopThread:
    """deepagents calls from any thread or event loop, and a workspace needs a single one."""

    def __init__(self) -> None:
        self._loop = loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            None, self._serve, "cellkeep-deepagents", [loop], daemon=True
        )
        self._end = weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)
        self._lock = threading.Lock()
        self._thread.start()

    @staticmethod
    def _serve(loop: asyncio.AbstractEventLoop) -> None:
        loop.run_forever()
        if tasks := asyncio.all_tasks(loop):  # Their callers are waiting.
            loop.run_until_complete(asyncio.wait(tasks))
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if not self._end.alive:
                work.close()
                raise NotStartedError("the workspace has been stopped")
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        future = self.submit(work)
        try:
            return future.result()
        finally:
            future.cancel()  # For Ctrl-C.

    def end(self) -> None:
        with self._lock:
            self._end()
        self._thread.join()


class CellkeepExecutor(BaseSandbox):
    """Runs an agent's commands and file operations. It starts at its first use."""

    def __init__(self, **options: Unpack[Keywords]) -> None:
        self._workspace = Workspace(options)
        self._id = f"cellkeep-{uuid.uuid4().hex}"
        self._loop = LoopThread()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End all that runs, for good."""
        with suppress(NotStartedError):
            self._loop.run(self._workspace.stop())
        self._loop.end()

    @property
    def id(self) -> str:
        return self._id

    def working_dir(self) -> str:
        """Where commands start, as they see it. deepagents' tools take only absolute paths."""
        return self.execute("pwd").output.removesuffix("\n")

    def run_python(self, code: str) -> str:
        """Run Python code in a live kernel, and get what it prints and its last value.

        Variables and imports last from call to call. It has the same files as the other tools.
        """
        return report(self._loop.run(self._workspace.run_in_kernel(code)))

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        work = self._workspace.run_command(shell_block(command, timeout))
        return response_from(self._loop.run(work))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        work = self._workspace.run_command(shell_block(command, timeout))
        return response_from(await asyncio.wrap_future(self._loop.submit(work)))

    def _on_file(self, path: str, script: str) -> tuple[str, str | None]:
        """What the script printed, and the error if it failed."""
        if not path.startswith("/") or "\0" in path:
            return "", "invalid_path"
        block = Block(f"file={shlex.quote(path)}\n{script}", "sh")
        command = self._loop.run(self._workspace.run_command(block, limit=2 * MAX_DOWNLOAD))
        if not command.result:
            return "", FILE_ERRORS[104]
        if not command.result.ok:
            return "", FILE_ERRORS.get(command.result.exit_code, report(command.result).strip())
        return command.text("stdout"), None

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        for start in range(0, len(content) or 1, UPLOAD_PIECE):
            piece = base64.encodebytes(content[start : start + UPLOAD_PIECE]).decode()
            redirect = ">>" if start else ">"
            script = f"{CHECK_UPLOAD}base64 -d {redirect}\"$file\" <<'_END_'\n{piece}_END_\n"
            if error := self._on_file(path, script)[1]:
                return FileUploadResponse(path, error)
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        text, error = self._on_file(path, DOWNLOAD)
        return FileDownloadResponse(path, None if error else base64.b64decode(text), error)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]
