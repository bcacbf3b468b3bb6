"""What the two Jupyter executors share."""

import asyncio
from abc import abstractmethod
from pathlib import Path
from typing import Any

from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock
from autogen_ext.code_executors._common import silence_pip

from .. import AsyncExecutor, Result
from .._adapters import Keywords
from .._options import Options
from ._common import Config, DropIn, unless_cancelled
from ._displays import run_with_one_file_each

DEFAULT_KERNEL = "python3"


class KernelConfig(Config):
    kernel_name: str = DEFAULT_KERNEL
    output_dir: str | None = None
    checkpoints: bool | None = None
    atomic: bool | None = None


class KernelDropIn(DropIn):
    _output_dir: Path

    def __init__(
        self,
        kernel_name: str,
        timeout: float,
        checkpoints: bool,
        atomic: bool,
        compact: bool,
        options: Options | Keywords | None,
    ) -> None:
        super().__init__(timeout, compact, options)
        if (checkpoints or atomic) and kernel_name != DEFAULT_KERNEL:
            raise ValueError("checkpoints and atomic use cellkeep's kernel: leave out kernel_name")
        self._kernel_name = kernel_name
        self._checkpoints = checkpoints
        self._atomic = atomic
        self._turn = asyncio.Lock()

    def _new_kernel(self, **own: Any) -> AsyncExecutor:
        is_servers = self._is_on_server and self._kernel_name == DEFAULT_KERNEL
        kernel = None if self._checkpoints or self._atomic or is_servers else self._kernel_name
        return self._new_executor(
            kernel=kernel, atomic=self._atomic, output_dir=self._output_dir, **own
        )

    @abstractmethod
    async def _ready(self) -> AsyncExecutor:
        """The executor for the next block."""

    async def _run(self, blocks: list[CodeBlock], token: CancellationToken) -> list[Result]:
        results: list[Result] = []

        async def work() -> None:
            async with self._turn:
                for block in blocks:
                    executor = await self._ready()
                    code = silence_pip(block.code, block.language)
                    # AutoGen gives every block to the kernel, so models have learnt to write
                    # `!pip install` or `%%bash` under any tag.
                    tagged = executor.can_run(block.language) and not is_for_ipython(code)
                    language = block.language if tagged else None
                    results.append(await run_with_one_file_each(executor, code, language))
                    if not results[-1].ok:
                        break

        if not await unless_cancelled(work(), token):
            raise asyncio.CancelledError
        return results

    def _kernel_config(self) -> dict[str, Any]:
        return {
            **self._common_config(),
            "kernel_name": self._kernel_name,
            "output_dir": str(self._output_dir),
            "checkpoints": self._checkpoints or None,
            "atomic": self._atomic or None,
        }


def is_for_ipython(code: str) -> bool:
    return code.lstrip().startswith(("!", "%"))


def note_lines(result: Result) -> list[str]:
    """A model must hear of lost or restored variables in any layout."""
    return [f"[cellkeep: {result.note}]"] if result.note else []
