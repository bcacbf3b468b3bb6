"""The process that runs blocks.

After a checkpoint, each page that is written to is copied, and even a reference count is a write.
So what is done for every block touches as few objects as it can.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # signal without its slow enums.
import builtins
import gc
import os
import select
import sys
import threading
from contextlib import suppress
from typing import Any, Mapping, NoReturn

import IPython
from IPython.core.error import StdinNotImplementedError

from ..shared.packet_socket import Message
from ..shared.system import Refusal, die_with
from . import databases, fonts, imports, notebook, pools, seeds, streams
from .changes import Watch
from .channel import Channel, encode, flush_streams
from .children import children
from .comms import Comms
from .exiting import finish
from .pausing import Pauser
from .provenance import Provenance
from .shell import Shell, describe_error
from .temporary import TemporaryFiles
from .termination import load_helper, shield_from_termination

END_OF_INPUT = "\x04"  # What Jupyter's clients answer for Ctrl-D.
PLAIN_CONTENT = {"status": "ok", "user_expressions": {}, "payload": []}
PLAIN_REPLY = encode(PLAIN_CONTENT)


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
    def __init__(self, channel: Channel, modules: Mapping[str, Any]) -> None:
        self.channel = channel
        self.pauser = Pauser(channel, modules.get("checkpoint.so"))
        helper = load_helper(modules.get("termination.so", b""))
        self.renew_shield = shield_from_termination(helper)
        self.temporary_files = TemporaryFiles(channel)
        self.poller = select.poll()
        self.poller.register(channel.socket.descriptor, select.POLLIN)
        self.armed = False  # Whether SIGINT raises, or is only remembered.
        self.interrupt_held = False
        self.allow_stdin = False
        sys.argv = [""]
        self.shell: Any = Shell.create(channel, self.arm)
        self.kernel: Any = self.shell.kernel
        self.watch = Watch(self.shell)
        self.comms = Comms(channel)
        builtins.input = self.input
        hooks = {
            "pandas": imports.widen_pandas,
            "polars": imports.widen_polars,
            "duckdb": databases.track_duckdb,
            "asyncio": self.shell.session_loop.offer_to,
            "ipykernel.zmqshell": lambda module: notebook.pass_isinstance(self.shell, module),
            "comm": self.comms.connect,
            "ipykernel.ipkernel": self.comms.connect_again,
            "matplotlib": notebook.keep_matplotlib_inline,
            "matplotlib.text": fonts.fall_back_to_installed,
            "tqdm.notebook": lambda module: notebook.keep_tqdm_to_text(self.kernel, module),
            "multiprocessing.context": pools.fork_by_default,
            "multiprocessing.util": pools.quieten_trackers,
            "tempfile": self.temporary_files.watch,
            "getpass": lambda module: setattr(module, "getpass", self.getpass),
        }
        sys.meta_path.insert(0, imports.AfterImport(hooks))
        imports.open_path_to_blocks()
        self.provenance = Provenance(self.shell, helper)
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
        _signal.signal(_signal.SIGINT, self.on_interrupt)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, (_signal.SIGINT,))

    def next_message(self) -> Message:
        """Waits apart from reading, so that an exception from a signal handler loses nothing."""
        while True:
            try:
                self.poller.poll()
            except BaseException as error:
                if self.armed:
                    raise
                print(f"Between blocks, a signal handler raised {error!r}", file=sys.stderr)
                continue
            if message := self.channel.socket.receive(wait=False):
                return message

    def serve(self) -> NoReturn:
        try:
            self.channel.socket.send("ready", kernel_info())
            while True:
                kind, body, _ = self.next_message()
                if kind == "pause":
                    self.reply_and_pause(None)
                elif kind == "claim":
                    self.prepare_for_copies()
                elif kind == "census":
                    self.channel.socket.send("census", self.take_census())
                elif kind == "freshen":
                    self.freshen()
                elif kind == "seed":
                    seeds.seed_with(body)
                elif kind == "finish":
                    self.finish_before_discard(body)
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
        self.channel.socket.send("started", True)
        try:
            try:
                content = (
                    self.execute_with_tools(request)
                    if kind == "execute_request"
                    else self.query(kind, request)
                )
            finally:
                self.armed = False
            reply = PLAIN_REPLY if content == PLAIN_CONTENT else encode(content)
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
        self.renew_shield()
        if seen := self.watch.end_block(content["status"] == "ok" and "cellkeep" not in content):
            reply += b"\0" + seen
        if request.get("pauses"):
            self.reply_and_pause(reply)
        else:
            self.channel.socket.send("reply", (reply, None))

    def query(self, kind: str, request: dict[str, Any]) -> dict[str, Any]:
        if kind == "cellkeep_comms_request":
            self.kernel.request, self.comms.has_client, self.allow_stdin = request, True, False
            self.arm()
            return {"status": "ok", **self.comms.answer(request, self.kernel.parent_header())}
        from . import queries

        self.arm()
        return {"status": "ok", **queries.HANDLERS[kind](self.shell, request)}

    def execute_with_tools(self, request: dict[str, Any]) -> dict[str, Any]:
        options = request["envelope"][1].get("cellkeep")
        if not (isinstance(options, dict) and "tools" in options):
            return self.execute(request)
        from . import tools

        tools.begin_block(self.shell, options["tools"])
        try:
            return self.execute(request)
        finally:
            self.armed = False
            tools.end_block()

    def execute(self, request: dict[str, Any]) -> dict[str, Any]:
        shell, number = self.shell, request["execution_count"]
        silent = bool(request.get("silent"))
        self.allow_stdin = bool(request.get("allow_stdin"))
        # Blocks that were undone have still used up their numbers.
        history = shell.history_manager
        if len(history.input_hist_raw) < number:
            for inputs in (history.input_hist_parsed, history.input_hist_raw):
                inputs.extend([""] * (number - len(inputs)))
        shell.execution_count = shell.block_number = number
        children.table = request["exit_table"]
        pools.restart_workers()
        shell.last_error = None
        self.kernel.request = request
        self.comms.has_client = request["has_client"]
        self.provenance.begin(request["code"])
        shell.payload_manager.read_payload().clear()
        is_in_history = bool(request.get("store_history", True))
        if is_in_history and not silent:
            self.watch.begin_block(request["code"])
        result = shell.run_cell(request["code"], store_history=is_in_history, silent=silent)
        self.provenance.end(result, is_step=is_in_history and not silent)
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
        self.channel.socket.send("input", encode({"prompt": str(prompt), "password": password}))
        message = self.next_message()
        if message.kind == "shutdown":
            self.shut_down()
        if message.body == END_OF_INPUT:
            raise EOFError("EOF when reading a line")
        return str(message.body)

    def getpass(self, prompt: str = "Password: ", stream: object = None, **ignored: object) -> str:
        return self.input(prompt, password=True)

    def reply_and_pause(self, reply: bytes | None) -> None:
        """Returns in the worker, and again in every worker that is later woken from a copy."""
        try:
            order = self.pauser.reply_and_pause(reply)
        except Refusal as refusal:
            self.channel.socket.send("reply", (reply or (str(refusal), refusal.remedy), None))
            return
        if order is None:
            return
        if order["is_fork"]:
            if order["fresh"]:
                self.freshen()
            if order["seed"] is not None:
                seeds.seed_with(order["seed"])
            self.temporary_files.claim()
            self.channel.socket.send("ready", kernel_info())
        die_with(order["front"])

    def prepare_for_copies(self) -> None:
        """Besides claiming, does once what would cost each fork pages of its own."""
        self.temporary_files.claim()
        with suppress(Exception), imports.work_dir_hidden():
            self.shell.logger  # noqa: B018  # IPython imports it in the first block.
        self.provenance.note_packages()
        pools.pool_modules()

    def take_census(self) -> dict[str, Any]:
        """For an image."""
        hidden = self.shell.user_ns_hidden
        count = sum(
            not (name.startswith("__") or name == "_" or (name in hidden and hidden[name] is value))
            for name, value in list(self.shell.user_ns.items())
            if type(name) is str
        )
        modules = [name for name in list(sys.modules) if type(name) is str and "." not in name]
        temporary = list(self.temporary_files.paths)
        return {"variables": count, "temporary": temporary, "modules": modules}

    def freshen(self) -> None:
        """Make a copy of a pool's template look like a new session."""
        seeds.seed_at_random()
        history = self.shell.history_manager
        history.dir_hist[:] = [type(history.dir_hist[0])(os.getcwd())]
        if len(history.input_hist_raw) > 1:  # A reset unshares nearly 1 MB of pages.
            history.reset()

    def finish_before_discard(self, descriptors: list[int]) -> None:
        with suppress(Exception):
            pools.end_pools()
        with suppress(Exception):
            if descriptors:
                databases.finish_files(descriptors)
                streams.close_files(descriptors)
        self.channel.socket.send("reply", (None, None))

    def shut_down(self) -> NoReturn:
        try:
            self.temporary_files.begin_exit()
            finish(self.shell)
            self.channel.socket.send("finished")
        finally:
            os._exit(0)
