"""A code executor for Google's Agent Development Kit: `Agent(code_executor=CellkeepExecutor())`."""

from __future__ import annotations

import base64
import mimetypes
import shlex
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._adapters import naming_other_places, needs_extra, report, with_defaults
from ._blocks import Block
from ._commands import follow
from ._results import Result
from ._sync import Executor

with needs_extra("adk"):
    from google.adk.code_executors.base_code_executor import BaseCodeExecutor
    from google.adk.code_executors.code_execution_utils import (
        CodeExecutionInput,
        CodeExecutionResult,
        File,
    )
    from pydantic import Field, PrivateAttr

if TYPE_CHECKING:
    from google.adk.agents.invocation_context import InvocationContext
    from google.adk.sessions import Session
    from typing_extensions import Self

__all__ = ["CellkeepExecutor"]

NEW_KERNEL = "[cellkeep: This ran in a new kernel. All earlier variables are gone.]\n"
# A script's output carries the files that it made, of which ADK takes up to 16 MiB.
MAX_SCRIPT_OUTPUT = 64 * 2**20
SKILL_WRAPPER_END = "_materialize_and_run()"

SessionKey = tuple[str, str, str]


@dataclass
class Kernel:
    executor: Executor
    turn: threading.Lock = field(default_factory=threading.Lock)
    # Calls that are running or waiting. Only a kernel with none is stopped to make room.
    calls: int = 0
    has_run_block: bool = False
    # ADK sends every input file with every block, which must not undo what code did to them.
    files: set[File] = field(default_factory=set)

    def put(self, file: File) -> None:
        if file in self.files:
            return
        content = file.content
        with tempfile.NamedTemporaryFile() as copy:
            copy.write(content if isinstance(content, bytes) else base64.b64decode(content))
            copy.flush()
            self.executor.put_file(copy.name, file.name)
        self.files.add(file)


def key_of(session: Session) -> SessionKey:
    return session.app_name, session.user_id, session.id


def has_run_code(session: Session) -> bool:
    contents = [event.content for event in session.events if event.content]
    return any(part.code_execution_result for each in contents for part in each.parts or [])


def displays(result: Result) -> list[File]:
    return [
        File(path.name, path.read_bytes(), mimetypes.guess_type(path)[0] or "text/plain")
        for path in result.files
    ]


def run_script(executor: Executor, code: str, timeout: float | None) -> CodeExecutionResult:
    """In a process of its own beside the kernel, and with the output whole, since ADK parses it."""
    python = shlex.quote(executor.describe()["python"] or "python3")
    end = uuid.uuid4().hex
    script = f"PYTHONIOENCODING=utf-8 exec {python} -u - <<'{end}'\n{code}\n{end}\n"
    command = follow(executor, Block(script, "sh", timeout=timeout), MAX_SCRIPT_OUTPUT)
    result = command.result
    if not result:
        problem = f"[cellkeep: It was stopped after printing {MAX_SCRIPT_OUTPUT} characters.]"
        return CodeExecutionResult(stderr=problem, exit_code=1)
    # As in ADK's own executor, a script that ended well has no stderr, which would mean failure.
    problem = ""
    if not result.ok:
        note = result.note or f"It ended with exit code {result.exit_code}."
        problem = f"{command.text('stderr')}[cellkeep: {note}]"
    return CodeExecutionResult(command.text("stdout"), problem, exit_code=result.exit_code)


class CellkeepExecutor(BaseCodeExecutor):
    """Gives each of ADK's sessions a kernel. It takes ADK's fields and cellkeep's options."""

    stateful: bool = True
    max_sessions: int = Field(default=16, ge=1)
    """Past this many kernels, those that have been idle longest are stopped."""

    _options: dict[str, Any] = PrivateAttr()
    # In the order of their last use.
    _kernels: dict[SessionKey, Kernel] = PrivateAttr(default_factory=dict)
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(self, **options: Any) -> None:
        fields = {name: options.pop(name) for name in type(self).model_fields if name in options}
        super().__init__(**fields)
        self._options = with_defaults(options)
        Executor(**self._options)  # A bad option is refused now, and not in the first run.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self, session: Session | None = None) -> None:
        """End one session's kernel, or all. A block that is running is cut short."""
        with self._lock:
            keys = [key for key in self._kernels if not session or key == key_of(session)]
            kernels = [self._kernels.pop(key) for key in keys]
        for kernel in kernels:
            kernel.executor.stop()

    @contextmanager
    def _kernel_of(self, session: Session) -> Iterator[Kernel]:
        key = key_of(session)
        with self._lock:
            kernel = self._kernels.pop(key, None) or Kernel(Executor(**self._options))
            kernel.calls += 1
            self._kernels[key] = kernel
            idle = [key for key, other in self._kernels.items() if not other.calls]
            excess = max(len(self._kernels) - self.max_sessions, 0)
            oldest = [self._kernels.pop(key) for key in idle[:excess]]
        try:
            for other in oldest:
                other.executor.stop()
            with kernel.turn:
                yield kernel
        finally:
            with self._lock:
                kernel.calls -= 1

    @contextmanager
    def _kernel_for_one_call(self) -> Iterator[Kernel]:
        executor = Executor(**self._options)
        try:
            yield Kernel(executor)
        finally:
            executor.stop()

    def _is_script(self, given: CodeExecutionInput) -> bool:
        """Whether it is a skill's script, and no block of the model's."""
        if self.stateful:  # ADK then gives an id to all code that is to keep its state.
            return given.execution_id is None
        return given.code.rstrip().endswith(SKILL_WRAPPER_END)

    def execute_code(
        self, invocation_context: InvocationContext, code_execution_input: CodeExecutionInput
    ) -> CodeExecutionResult:
        session, given = invocation_context.session, code_execution_input
        with self._kernel_of(session) if self.stateful else self._kernel_for_one_call() as kernel:
            with naming_other_places():
                kernel.executor.start()
            for file in given.input_files:
                kernel.put(file)
            if self._is_script(given):
                return run_script(kernel.executor, given.code, self.timeout_seconds)
            return self._run_block(kernel, invocation_context, given.code)

    def _run_block(
        self, kernel: Kernel, context: InvocationContext, code: str
    ) -> CodeExecutionResult:
        has_forgotten = self.stateful and not kernel.has_run_block and has_run_code(context.session)
        result = kernel.executor.run(code, timeout=self.timeout_seconds)
        kernel.has_run_block = True
        text = (NEW_KERNEL if has_forgotten else "") + report(result)
        # To ADK, any stderr means failure, and it then shows the model nothing else.
        return CodeExecutionResult(
            stdout=text if result.ok else "",
            stderr="" if result.ok else text,
            # Without that service, ADK raises if there are any.
            output_files=displays(result) if context.artifact_service else [],
            exit_code=result.exit_code,
        )
