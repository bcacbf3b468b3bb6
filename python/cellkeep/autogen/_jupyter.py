"""A kernel on the host."""

import asyncio
import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autogen_core import CancellationToken, Component
from autogen_core.code_executor import CodeBlock, CodeResult
from typing_extensions import Self

from .. import AsyncExecutor, NotStartedError, Result
from .._adapters import Keywords
from .._options import Options
from ._common import arguments_from, as_text, is_stream, warn_if_current
from ._kernel import DEFAULT_KERNEL, KernelConfig, KernelDropIn, note_lines

COLOUR = re.compile(r"\x1b\[[\d;]*[a-zA-Z]")
NOT_SHOWN_AS_TEXT = ("image/png", "image/jpeg", "text/html")


@dataclass
class JupyterCodeResult(CodeResult):
    """A result, with the files that displays were saved to."""

    output_files: list[Path]


class JupyterCodeExecutorConfig(KernelConfig):
    raise_on_timeout: bool | None = None


def pieces(result: Result) -> Iterator[str]:
    for output in result.outputs:
        if is_stream(output):
            yield output["text"]
        elif "traceback" in output:
            yield COLOUR.sub("", "\n".join(output["traceback"]))
        for kind, content in output.get("data", {}).items():
            if kind not in NOT_SHOWN_AS_TEXT:
                yield as_text(content) if kind == "text/plain" else json.dumps(content)
    yield from note_lines(result)


class JupyterCodeExecutor(KernelDropIn, Component[JupyterCodeExecutorConfig]):
    """Runs blocks in a Jupyter kernel on this machine, which is no sandbox, or on a server."""

    component_config_schema = JupyterCodeExecutorConfig
    component_provider_override = "cellkeep.autogen.JupyterCodeExecutor"

    def __init__(
        self,
        kernel_name: str = DEFAULT_KERNEL,
        timeout: float = 60,
        output_dir: Path | str | None = None,
        *,
        raise_on_timeout: bool = True,
        checkpoints: bool = False,
        atomic: bool = False,
        compact: bool = False,
        options: Options | Keywords | None = None,
    ) -> None:
        super().__init__(kernel_name, timeout, checkpoints, atomic, compact, options)
        self._output_dir = Path(tempfile.mkdtemp() if output_dir is None else output_dir)
        self._output_dir.mkdir(parents=True, exist_ok=True)
        self._raise_on_timeout = raise_on_timeout
        self._executor = self._new_kernel(inherit_env=None if self._is_on_server else True)

    @property
    def output_dir(self) -> Path:
        if self._output_dir == Path():
            warn_if_current(self._output_dir, "output_dir", stacklevel=2)
        return self._output_dir

    async def _ready(self) -> AsyncExecutor:
        return self._executor

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> JupyterCodeResult:
        try:
            results = await self._run(code_blocks, cancellation_token)
        except NotStartedError:
            raise NotStartedError("Executor must be started before executing cells") from None
        output = "\n".join(
            result.output if self._uses_own_text(result) else "\n".join(pieces(result))
            for result in results
        )
        if results and results[-1].status == "timeout" and self._raise_on_timeout:
            raise asyncio.TimeoutError(output)
        files = [path for result in results for path in result.files]
        return JupyterCodeResult(results[-1].exit_code if results else 0, output, files)

    async def start(self) -> None:
        await self._executor.start()

    async def stop(self) -> None:
        await self._executor.stop()

    async def restart(self) -> None:
        await self.stop()
        await self.start()

    def _to_config(self) -> JupyterCodeExecutorConfig:
        raises = None if self._raise_on_timeout else False
        return JupyterCodeExecutorConfig(**self._kernel_config(), raise_on_timeout=raises)

    @classmethod
    def _from_config(cls, config: JupyterCodeExecutorConfig) -> Self:
        return cls(**arguments_from(config))
