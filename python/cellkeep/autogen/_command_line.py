"""What the two command-line executors share."""

import asyncio
import shlex
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any, ClassVar

from autogen_core import CancellationToken
from autogen_core.code_executor import (
    CodeBlock,
    FunctionWithRequirements,
    FunctionWithRequirementsStr,
)
from autogen_ext.code_executors._common import (
    CommandLineCodeResult,
    build_python_functions_file,
    get_file_name_from_content,
    silence_pip,
    to_stub,
)
from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor as Original

from .. import AsyncExecutor, Result
from .._adapters import Keywords
from .._options import Options
from ._common import Config, DropIn, delete, is_stream, unless_cancelled, warn_if_current

Function = FunctionWithRequirements[Any, ...] | Callable[..., Any] | FunctionWithRequirementsStr

OUTSIDE_WORKSPACE = "Filename is not in the workspace"


class CommandLineConfig(Config):
    work_dir: str | None = None
    functions_module: str = "functions"


@dataclass
class Batch:
    """How far one call's blocks got."""

    results: list[Result] = field(default_factory=list)
    cancelled: bool = False
    unknown_language: str | None = None
    outside_workspace: bool = False

    @property
    def code_files(self) -> list[Path]:
        return [result.code_file for result in self.results if result.code_file]

    def conclude(self, exit_code: int, output: str) -> CommandLineCodeResult:
        return CommandLineCodeResult(exit_code, output, next(map(str, self.code_files), None))


def printed(result: Result, stream: str | None = None) -> str:
    streams = filter(is_stream, result.outputs)
    return "".join(output["text"] for output in streams if stream in (None, output["name"]))


async def run_into(
    results: list[Result], executor: AsyncExecutor, code: str, language: str | None
) -> bool:
    """Run a block and add its result, even if the task is cancelled. True if it ended well."""
    previous = executor.last_result
    try:
        results.append(await executor.run(code, language))
    except asyncio.CancelledError:
        if (last := executor.last_result) and last is not previous:
            results.append(last)
        raise
    return results[-1].ok


class CommandLineDropIn(DropIn):
    SUPPORTED_LANGUAGES: ClassVar[list[str]] = Original.SUPPORTED_LANGUAGES
    FUNCTION_PROMPT_TEMPLATE: ClassVar[str] = Original.FUNCTION_PROMPT_TEMPLATE

    def __init__(
        self,
        timeout: float,
        work_dir: Path | str | None,
        functions: Sequence[Function],
        functions_module: str,
        delete_code: bool,
        compact: bool,
        options: Options | Keywords | None,
    ) -> None:
        super().__init__(timeout, compact, options)
        if not functions_module.isidentifier():
            raise ValueError("Module name must be a valid Python identifier")
        self._work_dir = None if work_dir is None else Path(work_dir)
        if self._work_dir:
            warn_if_current(self._work_dir, "work_dir", stacklevel=3)
            self._work_dir.mkdir(parents=True, exist_ok=True)
        self._functions = list(functions)
        self._functions_module = functions_module
        self._functions_ready = not functions
        self._functions_turn = asyncio.Lock()
        self._delete_code = delete_code

    @property
    def timeout(self) -> float:
        return self._timeout

    @property
    def functions_module(self) -> str:
        return self._functions_module

    def format_functions_for_prompt(self, prompt_template: str = FUNCTION_PROMPT_TEMPLATE) -> str:
        """Fill in `$module_name` and `$functions`, the functions' stubs."""
        stubs = "\n\n".join(map(to_stub, self._functions))
        return Template(prompt_template).substitute(
            module_name=self._functions_module, functions=stubs
        )

    def _new_command_executor(self, **own: Any) -> AsyncExecutor:
        # The files stay until the call ends, since a later block may run an earlier one's.
        return self._new_executor(executor="command", keep_code=True, **own)

    @abstractmethod
    def _borrow(self) -> AbstractAsyncContextManager[AsyncExecutor]:
        """A started executor that no other call is using."""

    async def _set_up_functions(self, executor: AsyncExecutor) -> None:
        packages = dict.fromkeys(
            package
            for function in self._functions
            for package in getattr(function, "python_packages", ())
        )
        if packages:
            result = await executor.run(f"python -m pip install {shlex.join(packages)}", "sh")
            delete(Batch([result]).code_files)
            if result.status == "timeout":
                raise ValueError("Pip install timed out")
            if not result.ok:
                raise ValueError(f"Pip install failed. {result.output}")
        # As a named block, the module is written and tried in one step.
        module = build_python_functions_file(self._functions)
        result = await executor.run(f"# filename: {self._functions_module}.py\n{module}", "python")
        if not result.ok:
            raise ValueError(f"Functions failed to load: {result.output}")
        self._functions_ready = True

    async def _run_blocks(self, blocks: list[CodeBlock], batch: Batch) -> None:
        async with self._borrow() as executor:
            async with self._functions_turn:
                if not self._functions_ready:
                    await self._set_up_functions(executor)
            for block in blocks:
                language = block.language.lower()
                code = silence_pip(block.code, language)
                if not language.strip() or not executor.can_run(language):
                    batch.unknown_language = language
                    return
                try:
                    get_file_name_from_content(code, executor.work_dir)
                except ValueError:
                    batch.outside_workspace = True
                    return
                if not await run_into(batch.results, executor, code, language):
                    return

    async def _run(self, blocks: list[CodeBlock], token: CancellationToken) -> Batch:
        batch = Batch()
        try:
            batch.cancelled = not await unless_cancelled(self._run_blocks(blocks, batch), token)
        finally:
            if self._delete_code:
                delete(batch.code_files)
        return batch

    def _command_line_config(self) -> dict[str, Any]:
        return {**self._common_config(), "functions_module": self._functions_module}
