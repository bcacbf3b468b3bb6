"""A sandbox for Inspect, `Task(sandbox="cellkeep")`, and the tool `run_python` for it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _programs
from ._adapters import naming_other_places, needs_extra, report, with_defaults
from ._async import AsyncExecutor
from ._errors import InvalidError, NotStartedError, OperationCancelledError, UnavailableError
from ._options import Options
from ._pool import AsyncPool
from ._results import Result
from ._workspace import Workspace

with needs_extra("inspect-ai"):
    import anyio
    from inspect_ai.model import ContentImage, ContentText
    from inspect_ai.tool import Tool, ToolResult, tool
    from inspect_ai.util import (
        ExecResult,
        OutputLimitExceededError,
        SandboxEnvironment,
        SandboxEnvironmentConfigType,
        SandboxEnvironmentLimits,
        SandboxEnvironmentSpec,
        SandboxTimeoutError,
        SandboxUnavailableError,
        SandboxUserUnsupportedError,
        sandbox,
        sandboxenv,
    )
    from pydantic import BaseModel

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["CellkeepSandbox", "cellkeep_sandbox", "run_python"]

PROVIDER = "cellkeep"
READY_SAMPLES = 2
IMAGE_TYPES = ("image/png", "image/jpeg")
MAX_IMAGES = 8


class Config(BaseModel, frozen=True):
    """Inspect hashes it, and writes it to the log. So the options are JSON text."""

    options: str = "{}"


def cellkeep_sandbox(**options: Unpack[Options]) -> SandboxEnvironmentSpec:
    """For `Task(sandbox=...)`, with the options of each sample's executor."""
    if options.get("work_dir") or options.get("temporary_work_dir") is False:
        raise InvalidError(
            "samples cannot share a work directory: give them files with Sample(files=...), "
            "allow_read or preload"
        )
    secrets = options.get("secret") or []
    names = [secrets] if isinstance(secrets, str) else secrets
    if isinstance(names, Mapping) or any("=" in name for name in names):
        raise InvalidError(
            "Inspect would write a secret's value to its log: put it in the environment, "
            "and give only its name"
        )
    if "token" in options:
        raise InvalidError("Inspect would write the token to its log: put it in the environment")
    AsyncExecutor(**with_defaults(options))  # A bad option is refused now, and not in each sample.
    text = json.dumps(options, sort_keys=True, default=os.fspath)
    return SandboxEnvironmentSpec(PROVIDER, Config(options=text))


def options_text(config: SandboxEnvironmentConfigType | None) -> str:
    if not isinstance(config, Config | None):
        raise InvalidError("cellkeep reads no file of settings: use cellkeep_sandbox(...)")
    return (config or Config()).options


# One for each configuration, from its first sample until the end of the run.
pools: dict[str, AsyncPool] = {}


@contextmanager
def as_inspects_errors() -> Iterator[None]:
    try:
        yield
    except _programs.UserUnavailableError as error:
        raise SandboxUserUnsupportedError(str(error)) from None
    except (NotStartedError, OperationCancelledError, UnavailableError) as error:
        raise SandboxUnavailableError(str(error)) from error


class CellkeepSandbox(SandboxEnvironment):
    """One sample's place: its files, its processes, and a kernel whose variables last."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return Config(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        text = options_text(config)
        options = with_defaults(json.loads(text))
        if text not in pools:
            pools[text] = AsyncPool(READY_SAMPLES, **options)
        with naming_other_places():
            return {"default": cls(Workspace(options, await pools[text].take()))}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        with anyio.CancelScope(shield=True):
            for environment in environments.values():
                await environment.as_type(cls)._workspace.stop()

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        """Even without `cleanup`: a session cannot outlast its program."""
        if isinstance(config, Config | None) and (pool := pools.pop(options_text(config), None)):
            with anyio.CancelScope(shield=True):
                await pool.close()

    def default_polling_interval(self) -> float:
        return 0.2

    async def run_python(self, code: str, timeout: float | None = None) -> Result:
        """Run a block in the sample's kernel. A scorer can look at the model's variables so."""
        with as_inspects_errors():
            return await self._workspace.run_in_kernel(code, timeout)

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        data = input.encode() if isinstance(input, str) else input or b""
        program = _programs.Program(cmd, data, cwd, env or {}, user, timeout or 0)
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        with as_inspects_errors():
            command = await _programs.run_program(self._workspace, program, 2 * limit)
        result, stdout, stderr = command.result, command.text("stdout"), command.text("stderr")
        if not result or max(len(stdout), len(stderr)) > limit:
            raise OutputLimitExceededError(
                SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, command.text()[:limit]
            )
        if result.status == "timeout":
            message = f"the command timed out after {timeout} s"
            raise SandboxTimeoutError(message, command.text(), reason="command")
        if result.status == "died":  # Only the note says if a limit was the cause.
            stderr += f"[cellkeep: {result.note}]\n"
        return ExecResult(result.ok, result.exit_code, stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        data = contents.encode() if isinstance(contents, str) else contents
        with as_inspects_errors():
            await _programs.write_file(self._workspace, file, user, data)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        with as_inspects_errors():
            data = await _programs.read_file(self._workspace, file, user, limit)
        if data is None:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return data.decode() if text else data


# Not as a decorator, which would hide the class's own methods from type checkers.
sandboxenv(name=PROVIDER)(CellkeepSandbox)


def images_of(result: Result) -> Iterator[ContentImage]:
    for output in result.outputs:
        data = output.get("data", {})
        for kind in [kind for kind in IMAGE_TYPES if isinstance(data.get(kind), str)][:1]:
            yield ContentImage(image=f"data:{kind};base64,{''.join(data[kind].split())}")


@tool
def run_python(timeout: float | None = None, images: bool = True) -> Tool:
    """Python whose variables last for the sample. It needs the sandbox "cellkeep".

    Args:
        timeout: Seconds for each call, in place of the sandbox's option.
        images: Whether the model is shown the charts that its code makes.
    """

    async def execute(code: str) -> ToolResult:
        """Run Python code in a live kernel, and get what it prints and its last value.

        Variables and imports last from call to call. It has the same files as the other tools.

        Args:
            code: The Python code to run.
        """
        result = await sandbox().as_type(CellkeepSandbox).run_python(code, timeout)
        shown = list(images_of(result))[:MAX_IMAGES] if images else []
        return [ContentText(text=report(result)), *shown] if shown else report(result)

    return execute
