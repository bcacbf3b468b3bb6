"""What all four executors share."""

import asyncio
import json
import logging
import os
import warnings
from collections.abc import Coroutine, Iterable, Mapping
from pathlib import Path
from typing import Any

from autogen_core import CancellationToken
from autogen_core.code_executor import CodeExecutor
from pydantic import BaseModel

from .. import AsyncExecutor, Options, Result
from .._adapters import Keywords

# AutoGen returns all that was printed. This is more than any model reads, and still a bound.
WHOLE_OUTPUT: Options = {"traceback": "full", "max_output": "64m", "max_structured": "1g"}
# There, 0 is the most that the server allows.
WHOLE_OUTPUT_OF_SERVER: Options = {"traceback": "full", "max_output": 0}

# A container as AutoGen makes it: the engine's defaults.
OPEN_CONTAINER: Options = {
    "network": "bridge",
    "user": "",
    "cap_add": ["default"],
    "new_privileges": True,
    "memory": 0,
    "pids_limit": 0,
}


class Config(BaseModel):
    """Fields of our own are None unless used, so that a plain dump also loads in AutoGen."""

    timeout: int | float = 60
    compact: bool | None = None
    options: dict[str, Any] | None = None


class DropIn(CodeExecutor):
    def __init__(self, timeout: float, compact: bool, options: Options | Keywords | None) -> None:
        if timeout < 1:
            raise ValueError("Timeout must be greater than or equal to 1.")
        self._timeout = timeout
        self._compact = compact
        self._options = dict(options or {})
        self._is_on_server = bool(self._options.get("url"))

    def _new_executor(self, **own: Any) -> AsyncExecutor:
        whole = WHOLE_OUTPUT_OF_SERVER if self._is_on_server else WHOLE_OUTPUT
        layout = {} if self._compact else whole
        options: dict[str, Any] = {"timeout": self._timeout, **layout, **own, **self._options}
        return AsyncExecutor(**options)

    def _uses_own_text(self, result: Result) -> bool:
        """Past the cap, only cellkeep's own text says what was left out, and where it is."""
        return self._compact or result.truncated

    def _common_config(self) -> dict[str, Any]:
        options = {name: value for name, value in self._options.items() if name != "token"}
        return {
            "timeout": self._timeout,
            "compact": self._compact or None,
            "options": json.loads(json.dumps(options, default=os.fspath)) or None,
        }


def arguments_from(config: BaseModel) -> dict[str, Any]:
    return config.model_dump(exclude_none=True)


def container_options(closed: bool, auto_remove: bool) -> dict[str, Any]:
    return {"docker": True, "keep_container": not auto_remove, **({} if closed else OPEN_CONTAINER)}


def text_or_none(path: Path | None) -> str | None:
    return None if path is None else str(path)


def warn_if_current(folder: Path, argument: str, stacklevel: int) -> None:
    if folder.resolve() == Path.cwd():
        message = f"Using the current directory as {argument} is deprecated."
        warnings.warn(message, DeprecationWarning, stacklevel=stacklevel + 1)


def delete(files: Iterable[Path]) -> None:
    for path in files:
        try:
            if path.parent.resolve() == path.parent:  # Code may have left a link on the way.
                path.unlink(missing_ok=True)
        except OSError as error:
            logging.getLogger(__package__).error(
                "Failed to delete temporary file %s: %s", path, error
            )


def as_text(value: Any) -> str:
    """Jupyter allows a list of lines wherever it allows text."""
    return "".join(map(str, value)) if isinstance(value, list) else str(value)


def is_stream(output: Mapping[str, Any]) -> bool:
    return bool(output["output_type"] == "stream")


async def unless_cancelled(work: Coroutine[Any, Any, None], token: CancellationToken) -> bool:
    """False if the token ended the work. A token may be cancelled from any thread."""
    if token.is_cancelled():
        work.close()
        return False
    # A token keeps its callbacks for good, so this one must not keep the task and its results.
    running = [asyncio.ensure_future(work)]
    by_token = False

    def cancel_task() -> None:
        nonlocal by_token
        by_token = any(task.cancel() for task in running)

    def on_token() -> None:
        for task in running:
            task.get_loop().call_soon_threadsafe(cancel_task)

    token.add_callback(on_token)
    try:
        await running[0]
    except asyncio.CancelledError:
        if not by_token:
            raise
        return False
    finally:
        running.clear()
    return True
