"""The command line, and the start of the front and of fresh workers."""

from __future__ import annotations

import gc
import marshal
import os
import signal
import sys
from types import CodeType
from typing import TYPE_CHECKING, Callable, NoReturn

if TYPE_CHECKING:
    from .front.warm_front import FrontImage

CANNOT_RUN = 78
USAGE = (
    "usage: cellkeep_kernel -f FILE [--checkpoints on|off] [--checkpoint-memory BYTES]"
    " [--standalone on|off]"
)
# Many sessions never import these.
COMPILED_ON_USE = {
    "arrival",
    "enclosure",
    "dozing",
    "images",
    "magics",
    "model",
    "moved_databases",
    "queries",
    "tools",
    "variables",
}
# Takes the package from the descriptor in the first argument. It imports only built-in modules,
# because the work directory is still on the path.
RELAUNCH = (
    "import marshal,sys\n"
    "with open(int(sys.argv.pop(1)),'rb') as f: MODULES=marshal.load(f)\n"
    "exec(MODULES['cellkeep_kernel.__main__'])"
)


def fail(message: str, code: int) -> NoReturn:
    os.write(2, " ".join(message.split()).encode(errors="replace") + b"\n")
    os._exit(code)


def cannot_run(error: BaseException) -> NoReturn:
    fail(f"The bundled kernel cannot run in {sys.executable}: {error}", CANNOT_RUN)


class Launch:
    """How this kernel was started, and so how to start more of its processes."""

    def __init__(self, modules: dict[str, bytes | CodeType], arguments: list[str]) -> None:
        self.modules = modules
        options = dict(zip(arguments[::2], arguments[1::2]))
        self.connection_file = options.pop("-f", "")
        self.checkpoints = options.pop("--checkpoints", "on")
        self.checkpoint_memory = options.pop("--checkpoint-memory", "0")
        self.standalone = options.pop("--standalone", "off") == "on"
        self.work_dir = os.getcwd()
        # Private: --worker SOCKET,STDOUT,STDERR,FRONT makes a worker. --adopt WORKER,SOCKET and
        # both ends of both pipes makes a front for a worker that already exists. --model SOCKET
        # makes what front/warm_front.py has an image of.
        self.as_worker = [int(n) for n in options.pop("--worker", "").split(",") if n]
        self.adopted = [int(n) for n in options.pop("--adopt", "").split(",") if n]
        self.as_model = int(options.pop("--model", "0"))
        self.execution_count = int(options.pop("--count", "0"))
        self.front_image: FrontImage | None = None
        self.doze: Callable[[dict[int, int]], None] | None = None  # See front/dozing.py.
        self.may_make_front_image = "image_loader.bin" in modules
        if (
            options
            or len(arguments) % 2
            or not (self.connection_file or self.as_worker or self.as_model)
            or self.checkpoints not in ("on", "off")
            or not self.checkpoint_memory.isdecimal()
        ):
            fail(USAGE, 2)

    def checkpoint_options(self) -> list[str]:
        return ["--checkpoints", self.checkpoints, "--checkpoint-memory", self.checkpoint_memory]

    def native(self, name: str) -> bytes:
        """The content of one of the files that are built from C."""
        content = self.modules[name]
        assert isinstance(content, bytes)
        return content

    def enter_work_dir(self) -> str:
        """A block may have removed it, and perhaps made it again."""
        os.makedirs(self.work_dir, exist_ok=True)
        os.chdir(self.work_dir)
        return self.work_dir

    def compile_package(self) -> dict[str, bytes | CodeType]:
        """The front does this for the worker, which is still busy importing IPython."""
        for name, source in self.modules.items():
            is_needed = name.startswith("cellkeep_kernel.") and COMPILED_ON_USE.isdisjoint(
                name.split(".")
            )
            if isinstance(source, bytes) and is_needed:
                self.modules[name] = compile(source, f"<{name}>", "exec", dont_inherit=True)
        return self.modules

    def relaunch(self) -> tuple[list[str], int]:
        """A command that lacks only the package's descriptor and options; and that descriptor."""
        from .shared.system import memory_file

        package = memory_file(marshal.dumps(self.modules))
        flags = {"-I": "isolated", "-E": "ignore_environment", "-s": "no_user_site"}
        chosen = [flag for flag, name in flags.items() if getattr(sys.flags, name)]
        if sys.version_info >= (3, 13):  # Its -c imports linecache, from the work directory.
            chosen.append("-P")
        return [sys.executable, *chosen, "-c", RELAUNCH], package

    def spawn_worker(self, socket: int, pipes: list[int]) -> int:
        """Start a worker by exec: by now the front holds ZeroMQ, which a worker must not."""
        numbers = ",".join(map(str, [socket, *pipes, os.getpid()]))
        return self.spawn(["--worker", numbers], [socket, *pipes], {})

    def spawn(self, arguments: list[str], descriptors: list[int], variables: dict[str, str]) -> int:
        self.enter_work_dir()
        command, package = self.relaunch()
        passed = [package, *descriptors]
        command += [str(package), *arguments]
        for descriptor in passed:
            os.set_inheritable(descriptor, True)
        try:
            return os.posix_spawn(command[0], command, {**os.environ, **variables})
        finally:
            for descriptor in passed:
                os.set_inheritable(descriptor, False)
            os.close(package)


def run_worker(launch: Launch, socket: int, stdout: int, stderr: int, front: int) -> NoReturn:
    from .shared.system import die_with
    from .worker import children, own_pid
    from .worker.channel import Channel
    from .worker.imports import import_ipython

    os.setsid()
    die_with(front)
    own_pid.install()
    children.install()
    channel = Channel(socket, [stdout, stderr])
    try:
        import_ipython()
        if compiled := channel.socket.receive():
            launch.modules.update(compiled.body)
        from .worker.worker import Worker

        worker = Worker(channel, launch.modules)
    except Exception as error:
        cannot_run(error)
    worker.serve()


def main(modules: dict[str, bytes | CodeType]) -> NoReturn:
    gc.disable()  # Start-up makes little garbage, and looking for it is slow.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    launch = Launch(modules, sys.argv[1:])
    if launch.as_worker:
        run_worker(launch, *launch.as_worker)
    if launch.as_model:
        from .front.model import await_loading

        launch = await_loading(launch, launch.as_model)
    try:
        from .shared.packet_socket import PacketSocket, packet_socket_pair
        from .shared.system import PR_SET_CHILD_SUBREAPER, close_all, end_with, prctl

        prctl(PR_SET_CHILD_SUBREAPER, 1)
    except (ImportError, AttributeError, OSError) as error:
        cannot_run(error)

    if launch.adopted:
        worker, near, *ends = launch.adopted
        socket = PacketSocket(near)
    else:
        socket, far = packet_socket_pair()
        ends = [*os.pipe(), *os.pipe()]
        front = os.getpid()
        worker = os.fork()
        if worker == 0:
            socket.close()
            close_all(ends[::2])
            run_worker(launch, far, ends[1], ends[3], front)
        os.close(far)

    if not launch.standalone:  # The front ends with its client; see termination.c.
        signal.signal(signal.SIGTERM, lambda number, frame: None)
    try:
        from .front.wire import Wire

        if not launch.adopted:  # A fork may do without it.
            from .front import zmq_sockets  # noqa: F401
    except Exception as error:
        cannot_run(error)
    from .front.capture import Capture
    from .front.front import Front
    from .front.main_loop import MainLoop, Peer

    try:
        wire = Wire(launch.connection_file)
    except Exception as error:
        fail(f"Cannot serve the connection file {launch.connection_file}: {error!r}", 1)
    gc.enable()
    loop = MainLoop(wire, Capture(wire, ends), Peer(socket, worker))
    loop.kills_when_insisted, loop.doze = launch.standalone, launch.doze
    if launch.standalone and os.environ.get("JPY_PARENT_PID") == str(os.getppid()):
        end_with(os.getppid())
    Front(launch, loop).serve()
