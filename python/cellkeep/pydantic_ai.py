"""A workspace for Pydantic AI: `agent.run(prompt, workspace=CellkeepExecutor())`."""

from __future__ import annotations

import math
import posixpath
import shlex
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ._adapters import Keywords, needs_extra, report
from ._blocks import Block
from ._errors import NotStartedError, OperationCancelledError, UnavailableError
from ._workspace import MAX_COMMAND_OUTPUT, Workspace

with needs_extra("pydantic-ai"):
    from pydantic_ai import FunctionToolset, RunContext, UserError
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.workspaces import (
        CommandResult,
        SupportsCommands,
        SupportsCopy,
        SupportsMove,
        SupportsRealpath,
        WorkspaceBackend,
        WorkspaceCommand,
        WorkspaceError,
        WorkspaceOutputLimitError,
        WorkspaceRef,
        WorkspaceTimeoutError,
        WorkspaceUnavailableError,
    )

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["CellkeepExecutor", "CellkeepWorkspace", "run_python"]

PROVIDER = "cellkeep"
REALPATH = "import os, sys; print(os.path.realpath(sys.argv[1]))"
MOVE = 'mkdir -p "$3" && mv -fT "$1" "$2"'
COPY = 'mkdir -p "$3" && cp -RPpT --remove-destination "$1" "$2"'

# A workspace outlives the backends that use it, so that a later run can go on by its ref.
workspaces: dict[WorkspaceRef, Workspace] = {}


def script_for(command: WorkspaceCommand, shell: bool, env: Mapping[str, str]) -> str:
    if isinstance(command, str) != shell:
        raise TypeError("a string needs shell=True, and a sequence of arguments shell=False")
    if not command and not shell:
        raise ValueError("the command has no program")
    if not all(name and "=" not in name for name in env):
        raise ValueError("the name of an environment variable cannot be empty or hold '='")
    # Through sh in both cases, since env would take a program with "=" in its name for a variable.
    arguments = [command] if isinstance(command, str) else ['exec "$@"', "sh", *command]
    variables = [f"{name}={value}" for name, value in env.items()]
    script = shlex.join(["exec", "env", "--", *variables, "/bin/sh", "-c", *arguments])
    if "\0" in script:
        raise ValueError("the command holds a NUL character")
    return script


class CellkeepExecutor(
    WorkspaceBackend, SupportsCommands, SupportsRealpath, SupportsMove, SupportsCopy
):
    """A workspace that starts at its first use or, given a `ref`, one that this process has."""

    def __init__(self, ref: WorkspaceRef | None = None, **options: Unpack[Keywords]) -> None:
        self._ref = ref
        self._new = None if ref else Workspace(options)
        # Pydantic AI's commands have no deadline unless one is asked for.
        self._timeout = options.get("timeout") or 0
        self._working_dir: str | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    async def stop(self) -> None:
        """End the workspace, for every backend that has its ref."""
        self._new = None
        if self._ref and (workspace := workspaces.pop(self._ref, None)):
            await workspace.stop()

    @property
    def ref(self) -> WorkspaceRef | None:
        return self._ref

    @contextmanager
    def _workspace(self) -> Iterator[Workspace]:
        if self._new:
            self._ref = WorkspaceRef(provider=PROVIDER, id=uuid.uuid4().hex)
            workspaces[self._ref], self._new = self._new, None
        if not self._ref or self._ref not in workspaces:
            raise WorkspaceUnavailableError("the workspace was stopped, or is another process's")
        try:
            yield workspaces[self._ref]
        except (NotStartedError, OperationCancelledError, UnavailableError) as error:
            raise WorkspaceUnavailableError(str(error)) from error

    async def run_python(self, code: str) -> str:
        """Run code in the workspace's kernel, and give the text for a model."""
        with self._workspace() as workspace:
            return report(await workspace.run_in_kernel(code))

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if timeout is not None and not (
            isinstance(timeout, int | float) and 0 < timeout < math.inf
        ):
            raise ValueError("timeout must be a positive, finite number or None")
        block = Block(script_for(command, shell, env or {}), "sh", timeout=timeout or self._timeout)
        with self._workspace() as workspace:
            ran = await workspace.run_command(block)
        stdout, stderr = ran.text("stdout"), ran.text("stderr")
        if not ran.result:
            message = f"the command was stopped after printing {MAX_COMMAND_OUTPUT} characters"
            raise WorkspaceOutputLimitError(
                message, limit=MAX_COMMAND_OUTPUT, stdout=stdout, stderr=stderr
            )
        if ran.result.status == "timeout":
            message = f"the command timed out after {block.timeout} s"
            raise WorkspaceTimeoutError(message, stdout=stdout, stderr=stderr)
        return CommandResult(exit_code=ran.result.exit_code, stdout=stdout, stderr=stderr)

    async def _output_of(self, *command: str) -> str:
        result = await self.run(command)
        if result.exit_code:
            raise WorkspaceError(result.stderr.strip() or f"{command[0]} failed")
        return result.stdout.removesuffix("\n")

    async def working_dir(self) -> str:
        with self._workspace():
            self._working_dir = self._working_dir or await self._output_of("sh", "-c", "pwd -P")
        return self._working_dir

    async def realpath(self, path: str) -> str:
        return await self._output_of("python3", "-IS", "-c", REALPATH, path)

    async def move(self, src: str, dst: str) -> None:
        await self._output_of("sh", "-c", MOVE, "sh", src, dst, posixpath.dirname(dst))

    async def copy(self, src: str, dst: str) -> None:
        await self._output_of("sh", "-c", COPY, "sh", src, dst, posixpath.dirname(dst))


async def run_python(ctx: RunContext[Any], code: str) -> str:
    """Run Python code in a live kernel, and get what it prints and its last value.

    Variables and imports last from call to call. It has the workspace's files.
    """
    backend = ctx.workspace.backend
    if ctx.workspace.read_only or not isinstance(backend, CellkeepExecutor):
        raise UserError("run_python needs a workspace of cellkeep's that is not read-only")
    return await backend.run_python(code)


class CellkeepWorkspace(AbstractCapability[Any]):
    """Gives each conversation of an agent a workspace of its own, and the tool `run_python`."""

    def __init__(self, **options: Unpack[Keywords]) -> None:
        super().__init__()
        Workspace(options)  # A bad option is refused now, and not in the first run.
        self._options = options
        self._made: list[CellkeepExecutor] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    async def stop(self) -> None:
        """End every workspace that this has made."""
        while self._made:
            await self._made.pop().stop()

    def get_workspace(
        self, ctx: RunContext[Any], *, ref: WorkspaceRef | None
    ) -> CellkeepExecutor | None:
        if ref:
            return CellkeepExecutor(ref, **self._options) if ref.provider == PROVIDER else None
        self._made.append(CellkeepExecutor(**self._options))
        return self._made[-1]

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([run_python])
