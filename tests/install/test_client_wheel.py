"""The wheel with no C, in an environment of its own, as far as Linux can stand in for Windows."""

import os
import subprocess
import sys
import zipfile

import pytest
from installing import PIP_OPTIONS, ROOT, run
from serving import serving

# The standard library has looked at the system by then. Only the package must do without these.
LIKE_WINDOWS = """
import asyncio, ctypes, socket, os, select, signal, sys, httpx, httpcore, tempfile, shutil
for name in "fcntl grp posix pty pwd resource syslog termios tty".split():
    sys.modules[name] = None
for name in '''fork register_at_fork getuid geteuid getgid setsid killpg mkfifo pread pwrite uname
        fchmod fchown sendfile sysconf O_CLOEXEC O_NOFOLLOW O_NONBLOCK O_DIRECTORY'''.split():
    delattr(os, name)
del select.poll, signal.SIGPIPE, signal.SIGKILL, signal.SIGALRM
asyncio.SelectorEventLoop.add_reader = None
family = vars(socket).pop("AF_UNIX")
import cellkeep, cellkeep._remote.pool
socket.AF_UNIX = family  # On Linux, asyncio itself needs it.
"""
USE = """
from pathlib import Path
Path("in.txt").write_text("5")
with cellkeep.Executor(url=sys.argv[1], tools={"six": lambda: 6}, output_dir="out") as executor:
    executor.put_file("in.txt")
    executor.set("seven", {"n": 7})
    executor.run("from IPython.display import HTML")
    *_, done = executor.stream("HTML(str(six() * seven['n']))")
    print(done.result.files[0].read_text(), executor.get_file("in.txt", "copy").read_text())
    executor.save("saved")

async def resume():
    async with cellkeep.AsyncExecutor(url=sys.argv[1], resume="saved") as executor:
        async with await executor.fork() as fork:
            print(await fork.get("seven"), cellkeep.__version__)
asyncio.run(resume())
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return run(ROOT / "tools/wheel", "any", tmp_path_factory.mktemp("dist")).strip()


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    """With only what the wheel asks for on other systems."""
    folder = tmp_path_factory.mktemp("client")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *PIP_OPTIONS]
    run(*pip, "--no-compile", "--no-deps", wheel)
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (each for each in archive.namelist() if each.endswith("/METADATA"))
        lines = archive.read(name).decode().splitlines()
    needs = [line.partition(" ")[2] for line in lines if line.startswith("Requires-Dist:")]
    run(*pip, "--no-compile", *(each for each in needs if ";" not in each))
    return folder / "bin/python"


def test_it_is_pure(wheel):
    assert wheel.endswith("-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert {os.path.splitext(name)[1] for name in names} == {".py", ".typed"}


def test_it_drives_a_server(python, cellkeep, tmp_path):
    with serving(cellkeep, []) as server:
        env = {"CELLKEEP_TOKEN": server.access()["token"]}
        printed = run(python, "-c", LIKE_WINDOWS + USE, server.url, cwd=tmp_path, env=env)
    version = run(cellkeep, "--version").split()[-1]
    assert printed == f"42 5\n{{'n': 7}} {version}\n"


@pytest.mark.parametrize(
    "code",
    [
        "cellkeep.Executor()",
        "cellkeep.AsyncExecutor(docker=True)",
        "cellkeep.Pool(1)",
        "cellkeep.extract_blocks('')",
        "import cellkeep.__main__",
    ],
)
def test_what_needs_the_library_says_what_to_do(python, tmp_path, code):
    command = [python, "-c", LIKE_WINDOWS + code]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env={})
    assert done.returncode == 1
    assert "use cellkeep.Executor(url=" in done.stderr.splitlines()[-1]
