"""IPython's shell, fitted to the kernel: output goes to the front, and nothing to disk."""

# IPython is only partly typed, and differently in each version.
# mypy: disable-error-code="no-untyped-call, union-attr"

from __future__ import annotations

import atexit
import builtins
import codeop
import os
import re
import sys
import warnings
from contextlib import nullcontext
from keyword import iskeyword
from typing import Any, Callable, NoReturn

from IPython.core import interactiveshell
from IPython.core.autocall import ExitAutocall
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import UsageError
from IPython.core.profiledir import ProfileDir
from traitlets import Instance

from . import notebook
from .channel import Channel
from .charts import draw_charts
from .event_loop import SessionLoop
from .failures import report_failures
from .imports import work_dir_hidden
from .long_errors import shortened

# Text without any of this has no escapes, prompts or leading indent for IPython to transform.
SPECIAL_SYNTAX = re.compile(
    r"[%!?]|\A\s|^\s*(?:[,;/]|>>>|\.\.\.|In \[|\[(?:nav|ins)\])", re.MULTILINE
)
# A line that IPython could take for a magic without its percent sign, or for a macro.
FIRST_WORD = re.compile(r"([\w.]+)\s*([=(,]?)")


class Results(DisplayHook):
    exec_result: Any = None  # As a trait, it is validated twice in every block.

    @property
    def prompt_count(self) -> int:
        return int(self.shell.block_number)

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        content = {"execution_count": self.prompt_count, "data": format_dict}
        self.shell.channel.publish("execute_result", {**content, "metadata": md_dict or {}})

    def log_output(self, format_dict: Any) -> None:
        """Only the text: IPython would keep every image and table for the session's life."""
        reprs = self.shell.history_manager.output_hist_reprs
        reprs[self.prompt_count] = format_dict.get("text/plain", "")

    def finish_displayhook(self) -> None:
        self._is_active = False


class Displays(DisplayPublisher):
    def publish(
        self,
        data: Any,
        metadata: Any = None,
        source: Any = None,
        *,
        transient: Any = None,
        update: bool = False,
        **ignored: Any,
    ) -> None:
        self._validate_data(data, metadata)
        content = {"data": data, "metadata": metadata or {}, "transient": transient or {}}
        self.shell.channel.publish("update_display_data" if update else "display_data", content)

    def clear_output(self, wait: bool = False) -> None:
        self.shell.channel.publish("clear_output", {"wait": bool(wait)})


class Exit(ExitAutocall):
    def __call__(self, code: object = None) -> NoReturn:
        raise SystemExit(code)


def warn_except_on_exit(message: Any, category: Any = None, stacklevel: int = 1) -> None:
    if not str(message).startswith("To exit:"):
        warnings.warn(message, category, stacklevel + 1)


def page(shell: Shell, data: Any, start: int = 0, screen_lines: int = 0) -> None:
    bundle = data if isinstance(data, dict) else {"text/plain": data}
    shell.payload_manager.write_payload({"source": "page", "data": bundle, "start": max(start, 0)})


def describe_error(error: BaseException, traceback: list[str]) -> dict[str, Any]:
    try:
        text = str(error)
    except Exception:
        text = "<exception str() failed>"
    return shortened({"ename": type(error).__name__, "evalue": text, "traceback": traceback})


class Deferred:
    """An attribute of the shell that a method of it sets, called on first use."""

    def __init__(self, method: str) -> None:
        self.method = method

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, shell: Shell | None, owner: type) -> Any:
        if shell is None:
            return self
        with work_dir_hidden():
            getattr(shell, self.method)()
        return vars(shell)[self.name]


class Shell(interactiveshell.InteractiveShell):
    channel: Channel
    on_code_start: Callable[[], None]
    stock_transforms: list[Any]
    block_number = 0
    last_error: dict[str, Any] | None = None  # As last published in this block.
    session_loop = SessionLoop()
    kernel = Instance(notebook.Kernel, allow_none=True)  # Some libraries ask for the trait.
    Completer = Deferred("load_completer")
    magics_manager = Deferred("load_magics")
    register_magics = Deferred("load_magics")
    alias_manager = Deferred("load_magics")
    # Plain attributes: as traits, they are validated and announced in every block.
    execution_count = 1
    last_execution_succeeded = True
    last_execution_result: Any = None

    @classmethod
    def create(cls, channel: Channel, on_code_start: Callable[[], None]) -> Shell:
        vars(interactiveshell).update(warn=warn_except_on_exit, PickleShareDB=lambda folder: {})
        config = notebook.KernelConfig()
        config.HistoryManager.hist_file = ":memory:"
        config.Completer.use_jedi = False  # It is slow, and keeps a cache on disk.
        shell: Shell = cls.instance(
            config=config,
            profile_dir=ProfileDir(),
            displayhook_class=Results,
            display_pub_class=Displays,
        )
        atexit.unregister(shell.atexit_operations)
        shell.channel = channel
        shell.on_code_start = on_code_start
        shell.db = {}
        # With this flag, an open bracket is only "incomplete input", at the block's last line.
        shell.compile.flags &= ~getattr(codeop, "PyCF_ALLOW_INCOMPLETE_INPUT", 0)
        shell.loop_runner = shell.session_loop.run
        shell.set_hook("show_in_pager", page, 99)
        shell.stock_transforms = shell.transforms()
        report_failures(shell)
        draw_charts(shell)
        notebook.pass_for_ipykernel(shell)
        return shell

    def init_ipython_dir(self, ipython_dir: Any) -> None:
        pass

    def init_virtualenv(self) -> None:
        pass

    def init_environment(self) -> None:
        self.exiter = Exit(self)
        os.environ.update(PAGER="cat", GIT_PAGER="cat")
        if not os.environ.get("MPLBACKEND"):
            os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"

    def init_completer(self) -> None:
        pass

    def init_magics(self) -> None:
        for formatter in (self.InteractiveTB, self.SyntaxTB):
            if not hasattr(formatter, "set_theme_name"):  # Before IPython 9, a magic did this.
                formatter.set_colors(self.colors)

    def init_alias(self) -> None:
        pass

    def load_completer(self) -> None:
        # Jedi goes unused, and its import fails for a user who has no home.
        modules: dict[str, Any] = sys.modules
        modules.setdefault("jedi", None)
        try:
            super().init_completer()
        finally:
            if modules["jedi"] is None:
                del modules["jedi"]

    def load_magics(self) -> None:
        from .magics import add_magics

        super().init_magics()
        super().init_alias()
        add_magics(self)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Its name is one of the signs of a notebook."""
        hidden = notebook.is_better_as_text(sys._getframe(1))
        return interactiveshell.InteractiveShell if hidden else type(self)

    def get_parent(self) -> dict[str, Any]:
        return self.kernel.get_parent()

    parent_header = property(get_parent)

    def enable_matplotlib(self, gui: Any = None) -> Any:
        if notebook.needs_a_screen(gui):
            print(f"This kernel has no {gui} backend; figures are shown inline.", file=sys.stderr)
            gui = "inline"
        return super().enable_matplotlib(gui or "inline")

    def enable_gui(self, gui: Any = None) -> None:
        if gui not in (None, "inline"):
            raise UsageError(f"This kernel has no {gui} event loop; use %matplotlib inline.")

    def ask_exit(self) -> NoReturn:
        raise SystemExit

    def set_next_input(self, s: str, replace: bool = False) -> None:
        payload = {"source": "set_next_input", "text": s, "replace": replace}
        self.payload_manager.write_payload(payload)

    def _tee(self, channel: str) -> Any:
        return nullcontext()  # IPython 9 would keep all that was ever printed.

    def _format_exception_for_storage(self, exception: Any, *more: Any, **options: Any) -> Any:
        return self.report_of(exception)  # IPython 9 would format it a second time.

    def transforms(self) -> list[Any]:
        manager = self.input_transformer_manager
        return [
            *manager.cleanup_transforms,
            *manager.line_transforms,
            *manager.token_transformers,
            *self.input_transformers_post,
            *self.prefilter_manager.transformers,
            self.autocall,
        ]

    def transform_cell(self, raw_cell: str) -> str:
        """Plain Python skips the transforms, which cost more than running a short block."""
        cell = raw_cell if raw_cell.endswith("\n") else raw_cell + "\n"
        word = FIRST_WORD.match(cell) if cell.count("\n") == 1 else None
        if (
            SPECIAL_SYNTAX.search(raw_cell)
            or (word and word[2] != "=" and self.may_be_command(word[1]))
            or self.transforms() != self.stock_transforms
        ):
            return str(super().transform_cell(raw_cell))
        return cell

    def may_be_command(self, name: str) -> bool:
        if name in self.user_ns:
            return type(self.user_ns[name]).__module__.startswith(("IPython", __name__))
        return name.isidentifier() and not (iskeyword(name) or hasattr(builtins, name))

    def should_run_async(self, raw_cell: str, **options: Any) -> bool:
        cell = options.get("transformed_cell") or raw_cell
        if "await" not in cell and "async" not in cell:
            return False
        return bool(super().should_run_async(raw_cell, **options))

    def run_ast_nodes(self, *arguments: Any, **options: Any) -> Any:
        self.on_code_start()
        return super().run_ast_nodes(*arguments, **options)

    def system(self, cmd: str) -> None:
        """Run a ! command on the worker's own descriptors, so that it reads no terminal."""
        import shutil
        import subprocess

        captured = sys.stdout is not sys.__stdout__
        done = subprocess.run(
            [shutil.which("bash") or "/bin/sh", "-c", self.var_expand(cmd, depth=1)],
            stdout=subprocess.PIPE if captured else None,
            stderr=subprocess.STDOUT,
            check=False,
        )
        if captured:
            sys.stdout.write(done.stdout.decode(errors="replace"))
        self.user_ns["_exit_code"] = done.returncode
        if getattr(self, "system_raise_on_error", False):
            done.check_returncode()

    def showtraceback(self, exc_tuple: Any = None, *arguments: Any, **options: Any) -> None:
        _, error, traceback = exc_tuple or sys.exc_info()
        if isinstance(error, SystemExit):
            return
        if self.session_loop.cancelling and type(error).__name__ == "CancelledError":
            exc_tuple = (
                KeyboardInterrupt,
                KeyboardInterrupt().with_traceback(traceback),
                traceback,
            )
        with work_dir_hidden():
            super().showtraceback(exc_tuple, *arguments, **options)

    def _showtraceback(self, etype: Any, evalue: BaseException, stb: list[str]) -> None:
        self.last_error = describe_error(evalue, stb)
        self.channel.publish("error", self.last_error)

    def report_of(self, error: BaseException) -> dict[str, Any]:
        """IPython prints some errors, such as a group of exceptions, and shows no traceback."""
        return self.last_error or describe_error(error, [])
