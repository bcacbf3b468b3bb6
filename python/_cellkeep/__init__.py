"""The compiled library and command. Apart from `cellkeep`, so that the command starts quickly."""

import os
import signal
import sys

LIBRARY = os.path.join(os.path.dirname(__file__), "libcellkeep.so")
COMMAND = os.path.join(os.path.dirname(__file__), "cellkeep")


def main() -> None:
    """Become the command, which then prefers this interpreter to the others on PATH."""
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(COMMAND, ["cellkeep", *sys.argv[1:]], {**os.environ, "PATH": path})
