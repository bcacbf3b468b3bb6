"""Fits a stock kernel for its first block. It runs outside the user's names."""

import codeop
import contextlib
import os
import signal
import site
import sys
import threading
from typing import Any, Callable

from IPython.core.getipython import get_ipython

# In characters. The client holds each message whole, and queues some.
MOST_BUFFERED = 1 << 20
MOST_IN_A_MESSAGE = 1 << 18
FLUSH_SECONDS = 0.02


def enter(shell: Any, work_dir: str) -> None:
    """The kernel started elsewhere, so that no file here could shadow one of its imports."""
    started_in = os.getcwd()
    if started_in != work_dir:
        sys.path[:] = [entry for entry in sys.path if entry != started_in]
    os.chdir(work_dir)
    shell.history_manager.dir_hist[:] = [type(shell.history_manager.dir_hist[0])(work_dir)]
    if site.ENABLE_USER_SITE and site.getusersitepackages() not in sys.path:
        sys.path.append(site.getusersitepackages())


def require(owner: object, *names: str) -> None:
    """For names that a tweak only sets, or reads later: their absence must show at once."""
    for name in names:
        getattr(owner, name)


def apply_each(shell: Any, *tweaks: Callable[[Any], None]) -> None:
    """Tweaks use names that another version may not have. The shell lists those left out."""
    for tweak in tweaks:
        try:
            tweak(shell)
        except AttributeError as error:
            shell.cellkeep_skipped[tweak.__name__] = str(error)


def make_exit_exit(shell: Any) -> None:
    """IPython's exit(3) sets a flag and lets the block run on."""

    def leave(self: Any, code: object = None, keep_kernel: object = None) -> None:
        if code is None and not keep_kernel:
            shell.keepkernel_on_exit = False
            shell.ask_exit()
        raise SystemExit(code)

    type(shell.exiter).__call__ = leave


def spare_the_sender(shell: Any) -> None:
    """The I/O thread wakes itself through a pipe that only it empties, and hangs if that fills."""
    sender = shell.kernel.iopub_thread
    require(sender, "thread", "io_loop")
    schedule, events, handle_events = sender.schedule, sender._events, sender._handle_event

    def schedule_from_any_thread(event: Any) -> None:
        if threading.current_thread() is sender.thread:
            events.append(event)
            sender.io_loop.add_callback(handle_events, None)
        else:
            schedule(event)

    sender.schedule = schedule_from_any_thread


def send_in_pieces(stream: Any) -> None:
    """Collects text until the kernel's I/O thread sends, since its own `write` is slow."""
    write, send, schedule = stream.write, stream._flush, stream._schedule_flush
    waiting: list[str] = []
    size = 0
    forked = False

    def collect(text: str) -> Any:
        nonlocal size
        if forked or not isinstance(text, str):
            return write(text)
        if len(text) > MOST_BUFFERED:  # So that an interrupt can stop it part of the way.
            starts = range(0, len(text), MOST_BUFFERED)
            return sum(collect(text[start : start + MOST_BUFFERED]) for start in starts)
        waiting.append(text)
        size += len(text)
        if size >= MOST_BUFFERED:
            stream.flush()
        elif not stream._flush_pending:
            write("")
        return len(text)

    def send_collected() -> None:
        nonlocal size
        size, count = 0, len(waiting)
        text = "".join(waiting[:count])
        del waiting[:count]
        for start in range(0, len(text) or 1, MOST_IN_A_MESSAGE):
            stream._flush_pending = True  # Or the write would ask for another turn.
            if text:
                write(text[start : start + MOST_IN_A_MESSAGE])
            send()
        if waiting:
            schedule()

    def leave_to_ipykernel() -> None:
        nonlocal forked
        forked = True
        stream._flush = send

    require(stream, "_flush_pending")
    os.register_at_fork(after_in_child=leave_to_ipykernel)
    stream.flush_interval = FLUSH_SECONDS
    stream.write, stream._flush = collect, send_collected


def send_stdout_in_pieces(shell: Any) -> None:
    send_in_pieces(sys.stdout)


def send_stderr_in_pieces(shell: Any) -> None:
    send_in_pieces(sys.stderr)


def keep_no_copy_of_output(shell: Any) -> None:
    """IPython 9 keeps a copy of all output. Earlier ones never call this."""
    shell._tee = lambda channel: contextlib.nullcontext()


def tweak_streams_later(shell: Any) -> None:
    """IPython 9 puts `write` back as it was when a cell ends, and this code runs in one."""

    def before_first_block() -> None:
        shell.events.callbacks["pre_execute"] = [
            each for each in shell.events.callbacks["pre_execute"] if each is not before_first_block
        ]
        apply_each(shell, send_stdout_in_pieces, send_stderr_in_pieces)

    shell.events.register("pre_execute", before_first_block)


def shield_the_reply(shell: Any) -> None:
    """An interrupt that lands just after the code would cut the reply short, or end the kernel."""
    kernel = shell.kernel
    after_code = kernel._restore_input

    def stop_heeding_interrupts() -> None:
        # The kernel sets the handler anew for each request. A subshell's thread may not set it.
        with contextlib.suppress(ValueError):
            signal.signal(signal.SIGINT, lambda number, frame: None)
        after_code()

    kernel._restore_input = stop_heeding_interrupts


def name_open_brackets(shell: Any) -> None:
    """With this flag, an open bracket is only "incomplete input", at the block's last line."""
    shell.compile.flags &= ~getattr(codeop, "PyCF_ALLOW_INCOMPLETE_INPUT", 0)


def reply_without_pause(shell: Any) -> None:
    """The pause is for clients that do not wait for the idle message."""
    require(shell.kernel, "_execute_sleep")
    shell.kernel._execute_sleep = 0


def drop_no_output(shell: Any) -> None:
    """Without a limit the kernel queues output for a slow client rather than dropping it."""
    thread = shell.kernel.iopub_thread
    socket = thread.socket
    thread.schedule(lambda: setattr(socket, "sndhwm", 0))


def fork_by_default(shell: Any) -> None:
    """As before Python 3.14. Only a forked worker has the functions that blocks have defined."""
    if sys.version_info >= (3, 14):
        import multiprocessing.context

        context: Any = multiprocessing.context
        context._default_context._default_context = context._concrete_contexts["fork"]


def fall_back_to_installed_fonts(shell: Any) -> None:
    from cellkeep_kernel.worker import fonts, imports

    sys.meta_path.insert(0, imports.AfterImport({"matplotlib.text": fonts.fall_back_to_installed}))


def hook_tools() -> None:
    from cellkeep_kernel.worker import tools

    tools.hook_into_ipykernel(get_ipython())


def set_up(work_dir: bytes, termination_library: bytes) -> None:
    from cellkeep_kernel.worker import (
        changes,
        charts,
        failures,
        long_errors,
        provenance,
        termination,
    )

    shell: Any = get_ipython()
    enter(shell, os.fsdecode(work_dir) or os.getcwd())
    helper = termination.load_helper(termination_library)
    renew_shield = termination.shield_from_termination(helper)
    shell.events.register("post_execute", lambda: renew_shield())
    provenance.follow_ipykernel(shell, helper)
    shell.cellkeep_skipped = {}
    apply_each(
        shell,
        make_exit_exit,
        name_open_brackets,
        keep_no_copy_of_output,
        spare_the_sender,
        tweak_streams_later,
        shield_the_reply,
        reply_without_pause,
        drop_no_output,
        fork_by_default,
        fall_back_to_installed_fonts,
        changes.hook_into_ipykernel,
        charts.draw_charts,
        failures.report_failures,
        long_errors.shorten_stock_errors,
    )
