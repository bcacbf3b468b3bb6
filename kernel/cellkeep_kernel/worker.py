"""The process that runs blocks."""

from __future__ import annotations

import builtins
import gc
import os
import select
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

import IPython
from IPython.core.error import StdinNotImplementedError

from . import imports, libraries
from .channel import Channel, encode, flush_streams
from .farewell import finish
from .link import Message
from .parking import park
from .shell import Shell, describe_error
from .system import die_with

END_OF_INPUT = "\x04"  # What Jupyter's clients answer for Ctrl-D.


def kernel_info() -> dict[str, Any]:
    version = sys.version.split()[0]
    return {
        "status": "ok",
        "protocol_version": "5.3",
        "implementation": "cellkeep",
        "implementation_version": "1",
        "language_info": {
            "name": "python",
            "version": version,
            "mimetype": "text/x-python",
            "file_extension": ".py",
            "codemirror_mode": {"name": "ipython", "version": 3},
            "pygments_lexer": "ipython3",
            "nbconvert_exporter": "python",
        },
        "banner": f"Python {version}, IPython {IPython.__version__}, cellkeep's kernel",
        "help_links": [],
        "cellkeep": {"protocol": 1},
    }


def exit_code(code: object) -> int:
    if code is None:
        return 0
    if isinstance(code, int):
        return int(code) if 0 <= code <= 255 else 1
    with suppress(Exception):
        print(code, file=sys.stderr)
    return 1


class Worker:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.armed = False  # Whether SIGINT raises, or is only remembered.
        self.interrupt_held = False
        self.allow_stdin = False
        sys.argv = [""]
        self.shell: Any = Shell.create(channel, self.arm)
        builtins.input = self.input
        hooks = {
            "pandas": imports.widen_pandas,
            "polars": imports.widen_polars,
            "duckdb": libraries.track_duckdb,
            "getpass": lambda module: setattr(module, "getpass", self.getpass),
        }
        sys.meta_path.insert(0, imports.AfterImport(hooks))
        imports.open_path_to_blocks()
        self.reclaim_interrupt()
        gc.freeze()  # Only the kernel's own objects: collections then leave their pages shared.
        gc.enable()

    def on_interrupt(self, number: int, frame: object) -> None:
        if self.armed or os.getpid() != self.channel.pid:
            raise KeyboardInterrupt
        self.interrupt_held = True

    def arm(self) -> None:
        self.armed = True
        if self.interrupt_held:
            self.interrupt_held = False
            raise KeyboardInterrupt

    def reclaim_interrupt(self) -> None:
        signal.signal(signal.SIGINT, self.on_interrupt)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    def next_message(self) -> Message:
        """Waits apart from reading, so that an exception from a signal handler loses nothing."""
        while True:
            poller = select.poll()
            poller.register(self.channel.link.descriptor, select.POLLIN)
            try:
                poller.poll()
            except BaseException as error:
                if self.armed:
                    raise
                print(f"Between blocks, a signal handler raised {error!r}", file=sys.stderr)
                continue
            if message := self.channel.link.receive(wait=False):
                return message

    def serve(self) -> NoReturn:
        try:
            self.channel.link.send("ready", kernel_info())
            while True:
                kind, body, descriptors = self.next_message()
                if kind == "park":
                    self.park(descriptors)
                elif kind == "shutdown":
                    self.shut_down()
                elif kind != "input":  # That would be a late answer to an interrupted prompt.
                    self.answer(kind, body)
        except EOFError:
            pass
        except BaseException as error:
            os.write(2, f"The kernel cannot go on: {error!r}\n".encode(errors="replace"))
        finally:
            os._exit(1)

    def answer(self, kind: str, request: dict[str, Any]) -> None:
        # The front signals only after "started", so anything held was meant for an earlier request.
        self.interrupt_held = False
        self.channel.link.send("started", True)
        try:
            try:
                content = (
                    self.execute(request)
                    if kind == "execute_request"
                    else self.query(kind, request)
                )
            finally:
                self.armed = False
            reply = encode(content)
        except BaseException as error:
            self.armed = False
            content = {"status": "error", **describe_error(error, [])}
            if kind.startswith("cellkeep_"):
                content.update(ename="Unavailable", evalue=f"This was stopped by {error!r}.")
            reply = encode(content)
        flush_streams()
        if os.getpid() != self.channel.pid:  # A child that the block forked has run off its end.
            os._exit(content.get("cellkeep", {}).get("exit_code", content["status"] != "ok"))
        self.reclaim_interrupt()
        self.channel.link.send("reply", reply)

    def query(self, kind: str, request: dict[str, Any]) -> dict[str, Any]:
        from . import queries

        self.arm()
        return {"status": "ok", **queries.HANDLERS[kind](self.shell, request)}

    def execute(self, request: dict[str, Any]) -> dict[str, Any]:
        shell, number = self.shell, request["execution_count"]
        silent = bool(request.get("silent"))
        self.allow_stdin = bool(request.get("allow_stdin"))
        # Blocks that were undone have still used up their numbers.
        history = shell.history_manager
        for inputs in (history.input_hist_parsed, history.input_hist_raw):
            inputs.extend([""] * (number - len(inputs)))
        shell.execution_count = shell.block_number = number
        shell.last_error = None
        shell.payload_manager.clear_payload()
        result = shell.run_cell(
            request["code"], store_history=bool(request.get("store_history", True)), silent=silent
        )
        error = result.error_before_exec
        if error is None:
            error = result.error_in_exec
        content: dict[str, Any] = {"status": "ok", "user_expressions": {}}
        if isinstance(error, SystemExit):
            content["cellkeep"] = {"exit_code": exit_code(error.code)}
            if content["cellkeep"]["exit_code"]:
                content.update(describe_error(error, []), status="error")
        elif error is not None:
            content.update(shell.report_of(error), status="error")
        elif request.get("user_expressions"):
            content["user_expressions"] = shell.user_expressions(request["user_expressions"])
        content["payload"] = shell.payload_manager.read_payload()
        return content

    def input(self, prompt: object = "", password: bool = False) -> str:
        if sys.stdin is not sys.__stdin__:  # The block has supplied its own input.
            print(prompt, end="")
            if line := sys.stdin.readline():
                return line[:-1] if line.endswith("\n") else line
            raise EOFError("EOF when reading a line")
        in_block = threading.current_thread() is threading.main_thread() and self.armed
        if not (self.allow_stdin and in_block and os.getpid() == self.channel.pid):
            raise StdinNotImplementedError("There is no one to type input in this session.")
        self.channel.link.send("input", encode({"prompt": str(prompt), "password": password}))
        message = self.next_message()
        if message.kind == "shutdown":
            self.shut_down()
        if message.body == END_OF_INPUT:
            raise EOFError("EOF when reading a line")
        return str(message.body)

    def getpass(self, prompt: str = "Password: ", stream: object = None, **ignored: object) -> str:
        return self.input(prompt, password=True)

    def park(self, descriptors: list[int]) -> None:
        """Returns in the worker, and again in every worker that is later woken from the copy."""
        waking = park(self.channel, descriptors)
        if waking is None:
            return
        if waking.fork:
            if waking.fork["work_dir"]:
                os.environ["PWD"] = waking.fork["work_dir"]
            if waking.fork["fresh"]:
                libraries.reseed()
                history = self.shell.history_manager
                history.dir_hist[:] = [type(history.dir_hist[0])(os.getcwd())]
                if len(history.input_hist_raw) > 1:  # A reset unshares nearly 1 MB of pages.
                    history.reset()
            self.channel.link.send("ready", kernel_info())
        else:
            self.channel.link.send("woken", (os.getpid(), waking.notes))
        die_with(waking.front)

    def shut_down(self) -> NoReturn:
        try:
            finish(self.shell)
            self.channel.link.send("finished")
        finally:
            os._exit(0)
