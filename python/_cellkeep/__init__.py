"""The compiled library and command. Apart from `cellkeep`, so that the command starts quickly."""

import os
import signal
import sys

LIBRARY = os.path.join(os.path.dirname(__file__), "libcellkeep.so")
COMMAND = os.path.join(os.path.dirname(__file__), "cellkeep")
WITHOUT_LIBRARY = (
    "this copy of cellkeep is only a client: it lacks the C library, which runs code and reads "
    "documents, and needs Linux. Start `cellkeep serve` on Linux, be it in WSL or a container, and "
    "use cellkeep.Executor(url=..., token=...). On Linux, `pip install --force-reinstall "
    "--no-binary cellkeep cellkeep` builds the library"
)


def main() -> None:
    """Become the command, which then prefers this interpreter to the others on PATH."""
    if not os.path.exists(COMMAND):
        sys.exit(f"cellkeep: {WITHOUT_LIBRARY}")
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(COMMAND, ["cellkeep", *sys.argv[1:]], {**os.environ, "PATH": path})
