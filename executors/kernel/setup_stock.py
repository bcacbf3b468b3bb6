"""Fits a stock kernel for its first block. It runs unseen, outside the user's names."""

import contextlib
import os
import site
import sys
from typing import Any

from IPython.core.getipython import get_ipython

# Larger messages would each be held whole by the client.
MOST_BUFFERED = 1 << 20
FLUSH_SECONDS = 0.02


def enter(shell: Any, work_dir: str) -> None:
    """The kernel started elsewhere, so that no file here could shadow one of its imports."""
    started_in = os.getcwd()
    sys.path[:] = [entry for entry in sys.path if entry != started_in]
    os.chdir(work_dir)
    shell.history_manager.dir_hist[:] = [type(shell.history_manager.dir_hist[0])(work_dir)]
    if site.ENABLE_USER_SITE and site.getusersitepackages() not in sys.path:
        sys.path.append(site.getusersitepackages())


def make_exit_exit(shell: Any) -> None:
    """IPython's exit(3) sets a flag and lets the block run on."""

    def leave(self: Any, code: object = None, keep_kernel: object = None) -> None:
        if code is None and not keep_kernel:
            shell.keepkernel_on_exit = False
            shell.ask_exit()
        raise SystemExit(code)

    type(shell.exiter).__call__ = leave


def send_in_pieces(stream: Any) -> None:
    write = stream.write
    buffered = 0

    def bounded_write(text: str) -> Any:
        nonlocal buffered
        if not isinstance(text, str) or buffered + len(text) < MOST_BUFFERED:
            written = write(text)
            buffered += len(text)
            return written
        for start in range(0, len(text), MOST_BUFFERED):
            write(text[start : start + MOST_BUFFERED])
            stream.flush()
        buffered = 0
        return len(text)

    stream.flush_interval = FLUSH_SECONDS
    stream.write = bounded_write


def bound_output(shell: Any) -> None:
    """IPython 9 keeps a copy of all output, and puts `write` back as it was when a cell ends."""

    def before_first_block() -> None:
        shell.events.callbacks["pre_execute"] = [
            each for each in shell.events.callbacks["pre_execute"] if each is not before_first_block
        ]
        with contextlib.suppress(AttributeError):
            send_in_pieces(sys.stdout)
            send_in_pieces(sys.stderr)

    shell._tee = lambda channel: contextlib.nullcontext()
    shell.events.register("pre_execute", before_first_block)


def set_up(work_dir: str) -> None:
    shell: Any = get_ipython()
    enter(shell, work_dir)
    # The rest is tuning, through names that another version may not have.
    with contextlib.suppress(AttributeError):
        make_exit_exit(shell)
        bound_output(shell)
        # The pause is for clients that do not wait for the idle message.
        shell.kernel._execute_sleep = 0
        # Without a limit the kernel queues output for a slow client rather than dropping it.
        thread = shell.kernel.iopub_thread
        thread.schedule(lambda: setattr(thread.socket, "sndhwm", 0))
