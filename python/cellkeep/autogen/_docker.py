"""One process a block, in a container."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from autogen_core import CancellationToken, Component
from autogen_core.code_executor import CodeBlock
from autogen_ext.code_executors._common import CommandLineCodeResult
from pydantic import Field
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
from ._common import arguments_from, container_options, text_or_none

DEFAULT_IMAGE = "python:3-slim"


class DockerCommandLineCodeExecutorConfig(CommandLineConfig):
    image: str = DEFAULT_IMAGE
    container_name: str | None = None
    bind_dir: str | None = None
    auto_remove: bool = True
    stop_container: bool = True
    extra_volumes: dict[str, dict[str, str]] = Field(default_factory=dict)
    extra_hosts: dict[str, str] = Field(default_factory=dict)
    init_command: str | None = None
    delete_tmp_files: bool = False
    closed: bool | None = None


def gpus_from(requests: Sequence[Mapping[str, Any]] | None) -> str | None:
    """`docker.types.DeviceRequest` is a dict with the engine's own keys."""
    if not requests:
        return None
    request = requests[0]
    capabilities = {name for group in request.get("Capabilities") or () for name in group}
    if len(requests) > 1 or "gpu" not in capabilities:
        raise ValueError("device_requests takes one request, with the capability 'gpu'")
    if request.get("DeviceIDs"):
        return "device=" + ",".join(request["DeviceIDs"])
    count = request.get("Count", 0)
    return "all" if count < 0 else str(count) if count else None


class DockerCommandLineCodeExecutor(
    CommandLineDropIn, Component[DockerCommandLineCodeExecutorConfig]
):
    """Runs each block as a script in a container, with the work directory at /workspace."""

    component_config_schema = DockerCommandLineCodeExecutorConfig
    component_provider_override = "cellkeep.autogen.DockerCommandLineCodeExecutor"

    def __init__(
        self,
        image: str = DEFAULT_IMAGE,
        container_name: str | None = None,
        *,
        timeout: float = 60,
        work_dir: Path | str | None = None,
        bind_dir: Path | str | None = None,
        auto_remove: bool = True,
        stop_container: bool = True,
        device_requests: Sequence[Mapping[str, Any]] | None = None,
        functions: Sequence[Function] = (),
        functions_module: str = "functions",
        extra_volumes: dict[str, dict[str, str]] | None = None,
        extra_hosts: dict[str, str] | None = None,
        init_command: str | None = None,
        delete_tmp_files: bool = False,
        closed: bool = False,
        compact: bool = False,
        options: Options | Keywords | None = None,
    ) -> None:
        super().__init__(
            timeout, work_dir, functions, functions_module, delete_tmp_files, compact, options
        )
        self.container_name = container_name or f"autogen-code-exec-{uuid.uuid4()}"
        self._bind_dir = None if bind_dir is None else Path(bind_dir)
        self._gpus = gpus_from(device_requests)
        self._config = DockerCommandLineCodeExecutorConfig(
            **self._command_line_config(),
            image=image,
            work_dir=text_or_none(self._work_dir),
            bind_dir=text_or_none(self._bind_dir or self._work_dir),
            auto_remove=auto_remove,
            stop_container=stop_container,
            extra_volumes=extra_volumes or {},
            extra_hosts=extra_hosts or {},
            init_command=init_command,
            delete_tmp_files=delete_tmp_files,
            closed=closed or None,
        )
        self._executor: AsyncExecutor | None = None
        self._turn = asyncio.Lock()

    @property
    def work_dir(self) -> Path:
        if self._work_dir:
            return self._work_dir
        if not self._executor:
            raise RuntimeError(
                "Working directory not properly initialized: a temporary one exists only while "
                "the executor is started"
            )
        return self._executor.work_dir

    @property
    def bind_dir(self) -> Path:
        return self._bind_dir or self.work_dir

    def _running(self) -> AsyncExecutor:
        if not self._executor:
            raise ValueError(
                "Container is not running. Must first be started with either start or a context "
                "manager."
            )
        return self._executor

    @asynccontextmanager
    async def _borrow(self) -> AsyncIterator[AsyncExecutor]:
        async with self._turn:
            yield self._running()

    def _text(self, result: Result) -> str:
        if self._uses_own_text(result):
            return result.output
        return printed(result) + ("\n Timeout" if result.status == "timeout" else "")

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CommandLineCodeResult:
        self._running()
        if not code_blocks:
            raise ValueError("No code blocks to execute.")
        batch = await self._run(code_blocks, cancellation_token)
        output = "".join(map(self._text, batch.results))
        if batch.cancelled:
            return batch.conclude(1, f"{output}Code execution was cancelled.")
        if batch.unknown_language is not None:
            raise ValueError(f"Unsupported language: {batch.unknown_language}")
        if batch.outside_workspace:
            return batch.conclude(1, output + OUTSIDE_WORKSPACE)
        return batch.conclude(batch.results[-1].exit_code, output)

    async def start(self) -> None:
        config = self._config
        async with self._turn:
            executor = self._executor or self._new_command_executor(
                **container_options(bool(config.closed), config.auto_remove),
                image=config.image,
                container_name=self.container_name,
                work_dir=self._work_dir,
                bind_dir=self._bind_dir and self._bind_dir.resolve(),
                volume={
                    source: f"{mount['bind']}:{mount.get('mode', 'rw')}"
                    for source, mount in config.extra_volumes.items()
                },
                add_host=config.extra_hosts,
                gpus=self._gpus,
                init=config.init_command or None,
            )
            await executor.start()
            self._executor = executor

    async def stop(self) -> None:
        if executor := self._executor:
            self._executor = None
            self._functions_ready = not self._functions
            await executor.stop()

    async def restart(self) -> None:
        await self._running().restart()

    def _to_config(self) -> DockerCommandLineCodeExecutorConfig:
        return self._config.model_copy(update={"container_name": self.container_name})

    @classmethod
    def _from_config(cls, config: DockerCommandLineCodeExecutorConfig) -> Self:
        return cls(**arguments_from(config))
