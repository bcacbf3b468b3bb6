"""Makes a failure of each error that IPython would show and then go on from.

That happens to code that is run on a block's behalf, as by %run, %%capture or run_cell. The magic
is left to finish, so that it keeps what it captured or defined, and the error is raised after it.

The stock kernel runs this file too, so it imports nothing of the package.
"""

from __future__ import annotations

import sys
import warnings
from types import FrameType, TracebackType
from typing import Any

SCRIPT_RUNNERS = ("safe_execfile", "safe_execfile_ipy", "safe_run_module")


def is_ours(frame: FrameType) -> bool:
    return frame.f_globals is globals()


def hide_our_frames(traceback: TracebackType | None) -> None:
    """They have no source. An interrupt, print() or a tool then ends at the user's line."""
    while traceback:
        after = traceback.tb_next
        while after and after.tb_frame.f_code.co_filename.startswith("<cellkeep_"):
            after = after.tb_next
        traceback.tb_next = after
        traceback = after


def chain_of(error: BaseException | None) -> list[BaseException]:
    chain: dict[int, BaseException] = {}
    while error is not None and id(error) not in chain:
        chain[id(error)] = error
        error = error.__context__ if error.__cause__ is None else error.__cause__
    return list(chain.values())


def swallows(frame: FrameType) -> bool:
    """Whether this caller of showtraceback ran the user's code. A broken repr is no failure."""
    from IPython.core.magic import Magics

    while "traceback" in frame.f_code.co_name and frame.f_back:  # A wrapper, such as rich's.
        frame = frame.f_back
    if frame.f_code.co_name in SCRIPT_RUNNERS:
        warnings.filterwarnings("ignore", "Unknown failure executing", module="IPython")
        return True
    return isinstance(frame.f_locals.get("self"), Magics)


class Failures:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.shown: BaseException | None = None  # It is on its way up, and needs no second showing.
        self.show, self.run = shell.showtraceback, shell.run_cell
        self.line_magic, self.cell_magic = shell.run_line_magic, shell.run_cell_magic

    def pass_up(self, error: BaseException) -> None:
        """To the innermost magic, or else to the result of the block, which runs on."""
        frame = sys._getframe().f_back
        while frame:
            if is_ours(frame) and "swallowed" in frame.f_locals:
                frame.f_locals["swallowed"].append(error)
                self.shown = error
                return
            if frame.f_code.co_name == "run_code" and frame.f_locals.get("self") is self.shell:
                if result := frame.f_locals["result"]:
                    result.error_in_exec = error
                    self.shown = error
                return
            frame = frame.f_back

    def run_cell(self, *arguments: Any, **options: Any) -> Any:
        result = self.run(*arguments, **options)
        if result and not result.success:
            before = result.error_before_exec
            self.pass_up(result.error_in_exec if before is None else before)
        return result

    def run_line_magic(self, magic_name: str, line: str, _stack_depth: int = 1) -> Any:
        swallowed: list[BaseException] = []
        value = self.line_magic(magic_name, line, _stack_depth + 1)
        if swallowed:
            raise swallowed[-1]
        return value

    def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
        swallowed: list[BaseException] = []
        value = self.cell_magic(magic_name, line, cell)
        if swallowed:
            raise swallowed[-1]
        return value

    def showtraceback(self, exc_tuple: Any = None, *arguments: Any, **options: Any) -> None:
        _, error, traceback = exc_tuple or sys.exc_info()
        shown, self.shown = self.shown, None
        if error is None or error is not shown:
            hide_our_frames(traceback)
            for earlier in chain_of(error)[1:]:
                hide_our_frames(earlier.__traceback__)
            self.show(exc_tuple, *arguments, **options)
        if error is not None and swallows(sys._getframe(1)):
            self.pass_up(error)

    def show_usage_error(self, error: BaseException) -> None:
        """As an error: printed, it would come again with the reply."""
        self.shell._showtraceback(type(error), error, [f"UsageError: {error}"])


def report_failures(shell: Any) -> None:
    failures = Failures(shell)
    shell.run_cell = failures.run_cell
    shell.run_line_magic = failures.run_line_magic
    shell.run_cell_magic = failures.run_cell_magic
    shell.showtraceback = failures.showtraceback
    shell.show_usage_error = failures.show_usage_error
