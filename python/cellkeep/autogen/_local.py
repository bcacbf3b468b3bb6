"""One process a block, on the host."""

import asyncio
import os
import tempfile
import warnings
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

from autogen_core import CancellationToken, Component
from autogen_core.code_executor import CodeBlock
from autogen_ext.code_executors._common import CommandLineCodeResult
from typing_extensions import Self

from .. import AsyncExecutor, Result
from .._adapters import Keywords
from .._options import Options
from ._command_line import (
    OUTSIDE_WORKSPACE,
    CommandLineConfig,
    CommandLineDropIn,
    Function,
    printed,
)
from ._common import arguments_from

SIGNAL_BASE = 128
MAX_IDLE_EXECUTORS = 16


class LocalCommandLineCodeExecutorConfig(CommandLineConfig):
    cleanup_temp_files: bool = True


def exit_code(result: Result) -> int:
    """As `subprocess` gives it: negative for a signal."""
    signalled = result.status == "died" and result.exit_code > SIGNAL_BASE
    return SIGNAL_BASE - result.exit_code if signalled else result.exit_code


class LocalCommandLineCodeExecutor(
    CommandLineDropIn, Component[LocalCommandLineCodeExecutorConfig]
):
    """Runs each block as a script on this machine, which is no sandbox."""

    component_config_schema = LocalCommandLineCodeExecutorConfig
    component_provider_override = "cellkeep.autogen.LocalCommandLineCodeExecutor"

    def __init__(
        self,
        timeout: float = 60,
        work_dir: Path | str | None = None,
        functions: Sequence[Function] = (),
        functions_module: str = "functions",
        cleanup_temp_files: bool = True,
        virtual_env_context: SimpleNamespace | None = None,
        *,
        compact: bool = False,
        options: Options | Keywords | None = None,
    ) -> None:
        warnings.warn(
            "Using LocalCommandLineCodeExecutor runs code on this machine with all your rights. "
            "DockerCommandLineCodeExecutor is safer.",
            stacklevel=2,
        )
        super().__init__(
            timeout, work_dir, functions, functions_module, cleanup_temp_files, compact, options
        )
        self._python = virtual_env_context.env_exe if virtual_env_context else None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        # Calls run side by side, and each sees os.environ as it then is, so there may be several
        # executors. They are kept because a block's background processes end with its executor.
        self._environments: dict[AsyncExecutor, dict[str, str]] = {}
        self._in_use: set[AsyncExecutor] = set()

    @property
    def work_dir(self) -> Path:
        if self._work_dir:
            return self._work_dir
        self._scratch = self._scratch or tempfile.TemporaryDirectory()
        return Path(self._scratch.name)

    @property
    def cleanup_temp_files(self) -> bool:
        return self._delete_code

    def _free_executor(self) -> AsyncExecutor:
        environment = dict(os.environ)
        for executor, started_with in self._environments.items():
            if executor not in self._in_use and started_with == environment:
                return executor
        executor = self._new_command_executor(
            work_dir=self.work_dir, python=self._python, inherit_env=True
        )
        self._environments[executor] = environment
        return executor

    @asynccontextmanager
    async def _borrow(self) -> AsyncIterator[AsyncExecutor]:
        executor = self._free_executor()
        self._in_use.add(executor)
        try:
            idle = [each for each in self._environments if each not in self._in_use]
            if len(idle) > MAX_IDLE_EXECUTORS:
                del self._environments[idle[0]]
                await idle[0].stop()
            await executor.start()
            yield executor
        finally:
            self._in_use.remove(executor)

    def _text(self, result: Result) -> str:
        if self._uses_own_text(result):
            return result.output
        ending = "\nTimeout" if result.status == "timeout" else ""
        return printed(result, "stderr") + printed(result, "stdout") + ending

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CommandLineCodeResult:
        batch = await self._run(code_blocks, cancellation_token)
        output = "".join(map(self._text, batch.results))
        if batch.cancelled:
            return batch.conclude(125, f"{output}\nCancelled")
        if batch.unknown_language is not None:
            return batch.conclude(1, f"{output}\nunknown language {batch.unknown_language}")
        if batch.outside_workspace:
            return batch.conclude(1, output + OUTSIDE_WORKSPACE)
        return batch.conclude(exit_code(batch.results[-1]) if batch.results else 0, output)

    async def start(self) -> None:
        async with self._borrow():
            pass

    async def stop(self) -> None:
        executors, self._environments = self._environments, {}
        await asyncio.gather(*(executor.stop() for executor in executors))
        if self._scratch:
            self._scratch.cleanup()
            self._scratch = None
            self._functions_ready = not self._functions

    async def restart(self) -> None:
        warnings.warn(
            "Restarting local command line code executor is not supported. No action is taken.",
            stacklevel=2,
        )

    def _to_config(self) -> LocalCommandLineCodeExecutorConfig:
        return LocalCommandLineCodeExecutorConfig(
            **self._command_line_config(),
            work_dir=str(self.work_dir),
            cleanup_temp_files=self._delete_code,
        )

    @classmethod
    def _from_config(cls, config: LocalCommandLineCodeExecutorConfig) -> Self:
        return cls(**arguments_from(config))
