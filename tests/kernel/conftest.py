import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from suites import PATIENCE

from .harness import PYTHONS, Connection, Kernel, new_connection_file

# Stands in for the supervisor: it reports its arguments, and ends the front with the socket.
SUPERVISOR = f"""#!{sys.executable} -S
import os, sys
os.write(1, " ".join([str(os.getpid()), *sys.argv[1:]]).encode())
os.read(0, 1)
os.kill(int(sys.argv[2]), 9)
"""


@pytest.fixture(scope="session")
def prefix(cellkeep, tmp_path_factory):
    """Where the kernel is installed, with the library that the build adds to its sources."""
    folder = tmp_path_factory.mktemp("prefix")
    words = ["kernels", "install", "--prefix", folder, "--python", sys.executable]
    subprocess.run([cellkeep, *words], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def package(prefix):
    return prefix / "share/jupyter/kernels/cellkeep/cellkeep_kernel"


@pytest.fixture(scope="module")
def registered(prefix):
    """Lets Jupyter's clients find the kernelspec `cellkeep`."""
    with mock.patch.dict(os.environ, JUPYTER_PATH=str(prefix / "share/jupyter")):
        yield


@pytest.fixture(params=PYTHONS)
def python(request):
    return request.param


@pytest.fixture
def new_folder():
    """Names folders whose paths are short enough for sockets."""
    with tempfile.TemporaryDirectory(prefix="ck") as root:
        names = (Path(root, str(number)) for number in range(1000))
        yield lambda: next(names)


@pytest.fixture
def launch(new_folder, tmp_path, package):
    with ExitStack() as cleanup:

        def start(*flags, python=sys.executable, package=package, transport="ipc", **options):
            connection_file = new_connection_file(new_folder(), transport)
            kernel = Kernel(
                [python, "-B", str(package), *flags], connection_file, tmp_path, **options
            )
            cleanup.callback(kernel.close)
            return kernel

        yield start


@pytest.fixture
def kernel(launch):
    return launch()


@pytest.fixture
def each_kernel(launch, python):
    """A kernel in each interpreter, for what depends on the version of Python or IPython."""
    return launch(python=python)


@pytest.fixture
def package_copy(new_folder, package):
    return shutil.copytree(package, new_folder() / package.name)


@pytest.fixture
def fork(new_folder):
    with ExitStack() as cleanup:

        def start(source, **fields):
            """Returns a connection to the fork, or the reply if it was refused."""
            folder = new_folder()
            program = folder / "supervisor"
            order = {
                "connection_file": new_connection_file(folder),
                "supervisor_socket": str(folder / "lifeline"),
                "supervisor_program": str(program),
            }
            program.write_text(SUPERVISOR)
            program.chmod(0o700)
            listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
            listener.settimeout(PATIENCE)
            listener.bind(order["supervisor_socket"])
            listener.listen()
            reply = source.ask("fork", **{**order, "work_dir": None, "fresh": False, **fields})
            if reply["status"] != "ok":
                return reply
            lifeline = cleanup.enter_context(listener.accept()[0])
            supervisor, verb, front = lifeline.recv(100).split()
            assert verb == b"forked"
            child = Connection(order["connection_file"])
            cleanup.callback(child.close)
            child.reply, child.supervisor, child.front = reply, int(supervisor), int(front)
            return child

        yield start
