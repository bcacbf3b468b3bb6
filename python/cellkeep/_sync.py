"""The blocking executor."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ._base import BaseExecutor
from ._blocks import Block, as_block
from ._exporting import ExportReport, export
from ._files import AnyPath, FileList, get_file, list_files, put_file
from ._handle import RECHECK_SECONDS
from ._history import History
from ._operations import Operation, Query, execute, fork, plain, query, rollback
from ._results import Event, Result, Rollback
from ._saving import SaveReport, save
from ._values import get_value, set_value

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")


class Executor(BaseExecutor):
    """Runs blocks one at a time. Ctrl-C stops the block, and leaves the executor usable."""

    def _follow(self, operation: Operation[Any]) -> Generator[Event, None, None]:
        handle = self._handle
        try:
            handle.begin(operation)
            patience = 0.0
            while operation.events or not operation.finished:
                if operation.events:
                    yield operation.events.popleft()
                else:
                    handle.wait(patience)
                    handle.pump()
                    patience = RECHECK_SECONDS
        finally:
            handle.abandon(operation)

    def _perform(self, operation: Operation[T]) -> T:
        for _ in self._follow(operation):
            pass
        return operation.outcome()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Harmless when started already."""
        self._perform(plain("start"))

    def stop(self) -> None:
        """End all that runs. The executor can be started again."""
        self._perform(plain("stop"))

    def restart(self) -> None:
        """A fresh kernel in the same place, with the same files."""
        self._perform(plain("restart"))

    def run(
        self,
        code: str | Block,
        language: str | None = None,
        *,
        timeout: float | None = None,
        atomic: bool | None = None,
        comment: str | None = None,
    ) -> Result:
        """Run one block. An exception, timeout or crash in it is a result."""
        return self._perform(execute(as_block(code, language, timeout, atomic, comment)))

    def run_all(self, blocks: Iterable[str | Block], *, keep_going: bool = False) -> list[Result]:
        """Stops at a cancel, and at the first failure unless `keep_going`."""
        results: list[Result] = []
        for operation in self._each(blocks, results, keep_going):
            results.append(self._perform(operation))
        return results

    def stream(
        self,
        code: str | Block,
        language: str | None = None,
        *,
        timeout: float | None = None,
        atomic: bool | None = None,
        comment: str | None = None,
    ) -> Generator[Event, None, None]:
        """Run one block and yield its events as they come. Closing early cancels the block."""
        operation = execute(as_block(code, language, timeout, atomic, comment))
        operation.wants_events = True
        yield from self._follow(operation)
        yield Event("done", result=operation.outcome())

    def set(self, name: str, value: object, *, timeout: float | None = None) -> None:
        """Give a variable a copy of the value. What is not data goes as a pickle."""
        self._perform(set_value(name, value, timeout))

    def get(self, expression: str, *, timeout: float | None = None) -> Any:
        """A copy of the expression's value, which must be data: nothing is ever unpickled."""
        return self._perform(get_value(expression, timeout))

    def variables(self) -> dict[str, Any]:
        """The user's `variables`, each with a name, type and shape, and how many were `omitted`."""
        return self._perform(query(Query.VARIABLES))

    def checkpoint(self, label: str) -> None:
        """Keep the kernel's memory as it is now."""
        self._perform(query(Query.CHECKPOINT, label))

    def checkpoints(self) -> list[dict[str, Any]]:
        """The named checkpoints, each with `label`, `execution_count` and `created`."""
        return list(self._perform(query(Query.CHECKPOINTS))["checkpoints"])

    def history(self) -> History:
        """The steps so far, each with its parent, what it changed, and whether it is held."""
        return History(self._perform(query(Query.HISTORY)))

    def rollback(self, label: str | None = None, *, step: int | None = None) -> Rollback:
        """Return memory, and with `undo_files` the work directory, to a checkpoint or a step."""
        return Rollback(self._perform(rollback(label, step)))

    def drop_checkpoint(self, label: str) -> None:
        self._perform(query(Query.DROP_CHECKPOINT, label))

    def fork(
        self, *, step: int | None = None, isolated: bool = False, seed: int | None = None
    ) -> Self:
        """A started, independent executor with a copy of this one's memory, now or at a `step`.

        An `isolated` one also has its own processes, network, limits and copy of the files. With a
        `seed`, the global random states of Python, NumPy and PyTorch begin from that. Threads that
        call it at once take turns.
        """
        with self._handle.turn_to_fork():
            return self._adopt(self._perform(fork(isolated, seed, step)))

    def save(
        self, path: AnyPath, *, with_work_dir: bool = False, portable: bool = False
    ) -> SaveReport:
        """Write a file for `resume=path`. A temporary work directory always goes with it."""
        return self._perform(save(path, with_work_dir, portable))

    def export(self, path: AnyPath, *, clean: bool = False, verify: bool = False) -> ExportReport:
        """Write what has run as .ipynb, .py or .html.

        A `clean` export has only the steps that led to the present state, with the packages and
        input files that they used. `verify` also replays those afresh, and compares their output.
        """
        return self._perform(export(path, clean, verify))

    def put_file(self, local_path: AnyPath, path: AnyPath | None = None) -> Path:
        """Copy a file into the work directory, whole or not at all. Gives its path there."""
        return self._perform(put_file(local_path, path))

    def get_file(self, path: AnyPath, local_path: AnyPath | None = None) -> Path:
        """Copy a file out, by default to the current folder. Gives the copy's absolute path."""
        return self._perform(get_file(path, local_path))

    def list_files(self, path: AnyPath | None = None) -> FileList:
        """All that is in the work directory, or below `path` in it."""
        return self._perform(list_files(path))
