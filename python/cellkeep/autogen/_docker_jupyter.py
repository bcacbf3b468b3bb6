"""A kernel in a container."""

import asyncio
import json
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autogen_core import CancellationToken, Component
from autogen_core.code_executor import CodeBlock, CodeResult
from pydantic import BaseModel
from typing_extensions import Self

from .. import AsyncExecutor, Result, UnavailableError
from .._adapters import Keywords
from .._options import Options
from ._common import arguments_from, as_text, container_options, is_stream, text_or_none
from ._kernel import DEFAULT_KERNEL, KernelConfig, KernelDropIn, note_lines

WORKSPACE = "/workspace"
EMPTY_THE_FOLDER = "chmod -R u+rwx .; rm -rf ./* ./.[!.]* ./..?*"


@dataclass
class DockerJupyterCodeResult(CodeResult):
    """A result, with the files that displays were saved to."""

    output_files: list[Path]


class DockerJupyterServerConfig(BaseModel):
    custom_image_name: str | None = None
    container_name: str | None = None
    auto_remove: bool = True
    docker_env: dict[str, str] = {}
    work_dir: str = WORKSPACE
    bind_dir: str | None = None
    closed: bool = False


class DockerJupyterCodeExecutorConfig(KernelConfig):
    jupyter_server: DockerJupyterServerConfig


class DockerJupyterServer:
    """Describes a container. Each executor gets one of its own, and all share the work directory.

    There is no gateway and no open port, so `expose_port` and `token` have no effect. Nor has
    `stop_container`: a container never outlives the process that made it.
    """

    class GenerateToken:
        """AutoGen's request for a random token."""

    def __init__(
        self,
        *,
        custom_image_name: str | None = None,
        container_name: str | None = None,
        auto_remove: bool = True,
        stop_container: bool = True,
        docker_env: dict[str, str] | None = None,
        expose_port: int = 8888,
        token: str | GenerateToken | None = None,
        work_dir: Path | str = WORKSPACE,
        bind_dir: Path | str | None = None,
        closed: bool = False,
    ) -> None:
        self._config = DockerJupyterServerConfig(
            custom_image_name=custom_image_name,
            container_name=container_name,
            auto_remove=auto_remove,
            docker_env=docker_env or {},
            work_dir=str(work_dir),
            bind_dir=text_or_none(Path(bind_dir).absolute() if bind_dir else None),
            closed=closed,
        )
        self._scratch: Path | None = None
        self._executors: dict[str, AsyncExecutor] = {}
        self._name = container_name or f"autogen-jupyterkernelgateway-{uuid.uuid4()}"
        if bind_dir:
            self._shared_folder()

    def _shared_folder(self) -> Path:
        if self._config.bind_dir:
            folder = Path(self._config.bind_dir)
        else:
            if not self._scratch:
                self._scratch = Path(tempfile.mkdtemp())
                weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
            folder = self._scratch / "work"
        folder.mkdir(parents=True, exist_ok=True)
        if not self._config.closed:
            folder.chmod(0o777)  # As AutoGen does, since the image's user is not the caller.
        return folder

    def _container_options(self, python: bool) -> dict[str, Any]:
        config, folder = self._config, self._shared_folder()
        taken = self._name in self._executors
        options = container_options(config.closed, config.auto_remove) | {
            "image": config.custom_image_name,
            "container_name": f"{self._name}-{uuid.uuid4().hex[:8]}" if taken else self._name,
            "env": config.docker_env,
            "work_dir": folder,
        }
        if config.work_dir != WORKSPACE:
            options["volume"] = {str(folder): config.work_dir}
            if python:
                options["preload"] = f"__import__('os').chdir({config.work_dir!r})"
        return options

    async def stop(self) -> None:
        executors, self._executors = self._executors, {}
        await asyncio.gather(*(executor.stop() for executor in executors.values()))
        scratch, self._scratch = self._scratch, None
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        if scratch and scratch.exists():
            await self._empty_from_inside(scratch / "work")
            shutil.rmtree(scratch, ignore_errors=True)

    async def _empty_from_inside(self, folder: Path) -> None:
        """What the image's user has made, a caller who is not root cannot remove."""
        options: dict[str, Any] = container_options(self._config.closed, auto_remove=True) | {
            "executor": "command",
            "image": self._config.custom_image_name,
            "network": "none",
            "work_dir": folder,
        }
        with suppress(UnavailableError):
            async with AsyncExecutor(**options) as executor:
                await executor.run(EMPTY_THE_FOLDER, "sh")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()


def text_pieces(result: Result) -> Iterator[str]:
    for output in result.outputs:
        if is_stream(output):
            yield output["text"]
        for kind, content in output.get("data", {}).items():
            if kind == "text/plain":
                yield as_text(content)
            elif kind != "text/html" and not kind.startswith("image/"):
                yield json.dumps(content)


def failure(result: Result) -> str:
    if result.status == "timeout":
        return "Timeout waiting for output from code block."
    for output in reversed(result.outputs):
        if "traceback" in output:
            return f"{output['ename']}: {output['evalue']}\n{output['traceback']}"
    return f"exit code {result.exit_code}"


class DockerJupyterCodeExecutor(KernelDropIn, Component[DockerJupyterCodeExecutorConfig]):
    """Runs blocks in a Jupyter kernel in a container that a DockerJupyterServer describes."""

    component_config_schema = DockerJupyterCodeExecutorConfig
    component_provider_override = "cellkeep.autogen.DockerJupyterCodeExecutor"

    def __init__(
        self,
        jupyter_server: DockerJupyterServer,
        kernel_name: str = DEFAULT_KERNEL,
        timeout: float = 60,
        output_dir: Path | str | None = None,
        *,
        checkpoints: bool = False,
        atomic: bool = False,
        compact: bool = False,
        options: Options | Keywords | None = None,
    ) -> None:
        super().__init__(kernel_name, timeout, checkpoints, atomic, compact, options)
        if not isinstance(jupyter_server, DockerJupyterServer):
            raise ValueError("jupyter_server must be a cellkeep.autogen.DockerJupyterServer.")
        self._server = jupyter_server
        self._output_dir = Path(output_dir or jupyter_server._config.bind_dir or tempfile.mkdtemp())
        self._container_name = ""
        self._executor: AsyncExecutor | None = None

    async def _ready(self) -> AsyncExecutor:
        running = self._server._executors
        if not self._executor or running.get(self._container_name) is not self._executor:
            own = self._server._container_options(python="python" in self._kernel_name.lower())
            self._executor = self._new_kernel(**own)
            self._container_name = own["container_name"]
            running[self._container_name] = self._executor
        executor = self._executor
        try:
            await executor.start()
        except UnavailableError as error:  # AutoGen's type for a missing kernel or image.
            raise ValueError(*error.args) from error
        return executor

    def _lay_out(self, results: list[Result]) -> str:
        parts: list[str] = []
        for result in results:
            if self._uses_own_text(result):
                parts.append(result.output)
                continue
            text = "\n".join(text_pieces(result))
            if text or result.ok:
                parts.append(text)
            parts += map(str, result.files)
            if not result.ok:
                parts = ["\n".join(parts), f"ERROR: ERROR: {failure(result)}"]
            parts += note_lines(result)
        return "\n".join(parts)

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> DockerJupyterCodeResult:
        results = await self._run(code_blocks, cancellation_token)
        files = [path for result in results for path in result.files]
        exit_code = int(not all(result.ok for result in results))
        return DockerJupyterCodeResult(exit_code, self._lay_out(results), files)

    async def start(self) -> None:
        await self._ready()

    async def stop(self) -> None:
        if executor := self._executor:
            self._executor = None
            await executor.stop()
            if self._server._executors.get(self._container_name) is executor:
                del self._server._executors[self._container_name]

    async def restart(self) -> None:
        if self._executor:
            await (await self._ready()).restart()

    def _to_config(self) -> DockerJupyterCodeExecutorConfig:
        return DockerJupyterCodeExecutorConfig(
            **self._kernel_config(), jupyter_server=self._server._config
        )

    @classmethod
    def _from_config(cls, config: DockerJupyterCodeExecutorConfig) -> Self:
        arguments = arguments_from(config)
        return cls(DockerJupyterServer(**arguments.pop("jupyter_server")), **arguments)
