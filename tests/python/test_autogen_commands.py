"""The command-line drop-ins beside AutoGen's own executors, on the same inputs."""

import asyncio
import json
import os
import subprocess
import sys
import venv
import zipfile
from contextlib import asynccontextmanager
from pathlib import Path

import pip
import pytest
from autogen_core import CancellationToken
from autogen_core.code_executor import (
    Alias,
    CodeBlock,
    FunctionWithRequirements,
    with_requirements,
)
from autogen_ext.code_executors import docker, local
from cellkeep.autogen import DockerCommandLineCodeExecutor, LocalCommandLineCodeExecutor
from cellkeep.autogen._docker import gpus_from
from docker.types import DeviceRequest

pytestmark = pytest.mark.filterwarnings("ignore:Using LocalCommandLineCodeExecutor")

FOREVER = ("echo begun; touch begun; sleep 600", "sh")
CALLS = [
    ["print('é')"],
    ["x = 1", "print('x' in globals(), __name__)"],
    [("print(1)", "Python"), ("echo 2", "BASH"), ("echo 3", "sh"), ("echo 4", "shell")],
    [("echo ${BASH_VERSION:+bash}", "bash"), ("print(5)", "py")],
    ["print('\\x1b[31mred\\x1b[0m 1%\\r100%', end='')"],
    ["print('x' * 200_000)"],
    ["print(1)", "import sys; sys.exit(3)", "print(2)"],
    ["def f():\n    return 1 / 0\nf()"],
    [("echo failed >&2; exit 137", "sh")],
    ["# filename: tool.py\nprint('tool')", ("python tool.py", "sh")],
    ["# filename: ../outside.py\nprint(1)"],
    [("pip() { echo $*; }\npip install nothing", "sh")],
    [""],
]


@with_requirements(global_imports=[Alias("math", "m")])
def area(radius: float) -> int:
    """The area of a circle."""
    return round(m.pi * radius**2)  # noqa: F821


def double(number):
    return 2 * number


FUNCTIONS = [area, double, FunctionWithRequirements.from_str("def one():\n    return 1")]


async def run(executor, *blocks, token=None):
    blocks = [CodeBlock(*((each, "python") if isinstance(each, str) else each)) for each in blocks]
    return await executor.execute_code_blocks(blocks, token or CancellationToken())


async def observe(executor, call):
    result = await run(executor, *call)
    folder = str(Path(executor.work_dir).resolve())
    output, code_file = result.output.replace(folder, "DIR"), result.code_file
    if code_file:
        # In a container, AutoGen takes the tag for the file's ending.
        output = output.replace(Path(code_file).name, "FILE")
        code_file = Path(code_file).stem, Path(code_file).exists()
    return type(result), result.exit_code, output, code_file


def inspect(executor):
    return json.loads(subprocess.check_output(["docker", "inspect", executor.container_name]))[0]


@asynccontextmanager
async def autogen_container(image, **arguments):
    async with docker.DockerCommandLineCodeExecutor(image, **arguments) as executor:
        try:
            yield executor
        finally:  # Its own stop takes ten seconds.
            subprocess.run(["docker", "rm", "--force", executor.container_name], check=True)


@pytest.mark.parametrize("cleanup", [True, False])
async def test_local_gives_what_autogen_gives(cleanup, monkeypatch):
    arguments = {"functions": FUNCTIONS, "functions_module": "kit", "cleanup_temp_files": cleanup}
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    theirs = local.LocalCommandLineCodeExecutor(work_dir="a", **arguments)
    ours = LocalCommandLineCodeExecutor(work_dir="b", **arguments)
    calls = [
        *CALLS,
        [],
        ["from kit import *; print(area(2), double(4), one())"],
        [("echo out; echo err >&2", "sh"), ("echo again >&2", "sh")],
        ["print(1)", ("x", "cobol")],
        [("x", "")],
        [("kill -9 $$", "sh")],
        ["import os, sys; print(os.getcwd(), sys.prefix, os.environ['CHANGES'])"],
    ]
    for number, call in enumerate(calls):
        monkeypatch.setenv("CHANGES", str(number == len(calls) - 1))
        assert await observe(ours, call) == await observe(theirs, call), call
    assert Path("b/tool.py").exists() == Path("a/tool.py").exists() == (not cleanup)
    assert ours.format_functions_for_prompt() == theirs.format_functions_for_prompt()
    for name in ("timeout", "functions_module", "cleanup_temp_files", "SUPPORTED_LANGUAGES"):
        assert getattr(ours, name) == getattr(theirs, name)
    await ours.stop()


@pytest.mark.parametrize("kind", [local.LocalCommandLineCodeExecutor, LocalCommandLineCodeExecutor])
async def test_local_raises_and_warns_as_autogen_does(kind):
    with pytest.raises(ValueError, match="greater than or equal to 1"):
        kind(timeout=0.5)
    with pytest.raises(ValueError, match="identifier"):
        kind(functions_module="a.b")
    with pytest.warns(DeprecationWarning, match="current directory") as caught:
        kind(work_dir=".")
    assert [(each.category, each.filename) for each in caught] == [
        (UserWarning, __file__),
        (DeprecationWarning, __file__),
    ]
    for needs, message in [
        ({"python_packages": ["./missing.whl"]}, "Pip install failed"),
        ({"global_imports": ["no_such_module"]}, "Functions failed to load"),
    ]:
        async with kind(functions=[with_requirements(**needs)(double)]) as executor:
            with pytest.raises(ValueError, match=message):
                await run(executor, "1")
    async with kind(timeout=1) as executor:
        late = await run(executor, ("exec sleep 600", "sh"))
        assert (late.exit_code, late.output) == (124, "\nTimeout")
        with pytest.warns(UserWarning, match=r"Restarting .* not supported\. No action is taken\."):
            await executor.restart()
        folder = executor.work_dir
    assert not folder.exists()


async def test_local_keeps_output_and_honours_the_token(appears):
    async with LocalCommandLineCodeExecutor(timeout=2, work_dir="w") as executor:
        late = await run(executor, FOREVER)
        assert (late.exit_code, late.output) == (124, "begun\n\nTimeout")
        Path("w/begun").unlink()
    async with LocalCommandLineCodeExecutor(work_dir="w") as executor:
        token = CancellationToken()
        running = asyncio.create_task(run(executor, "print(1)", FOREVER, token=token))
        await appears("w/begun")
        assert (await run(executor, "print('beside it')")).output == "beside it\n"
        token.cancel()
        assert ((await running).exit_code, (await running).output) == (125, "1\nbegun\n\nCancelled")

        Path("w/begun").unlink()
        running = asyncio.create_task(run(executor, FOREVER))
        await appears("w/begun")
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
    assert os.listdir("w") == ["begun"]


async def test_a_background_process_lives_until_stop():
    async with LocalCommandLineCodeExecutor() as executor:
        pid = int((await run(executor, ("sleep 600 >/dev/null 2>&1 & echo $!", "sh"))).output)
        assert (await run(executor, (f"kill -0 {pid}", "sh"))).exit_code == 0
    assert not Path(f"/proc/{pid}").exists()


async def test_an_environment_that_keeps_changing_piles_nothing_up(monkeypatch):
    async with LocalCommandLineCodeExecutor() as executor:
        parents = []
        for number in range(25):
            monkeypatch.setenv("NUMBER", str(number))
            seen, parent = (await run(executor, ("echo $NUMBER $PPID", "sh"))).output.split()
            assert seen == str(number)
            parents.append(Path("/proc", parent))
        assert sum(parent.exists() for parent in parents) == 17


async def test_cleaning_up_follows_no_link():
    Path("precious").mkdir()
    Path("precious/tool.sh").touch()
    swap = "# filename: sub/tool.sh\nmv sub moved; ln -s ../precious sub"
    async with LocalCommandLineCodeExecutor(work_dir="w") as executor:
        assert (await run(executor, (swap, "sh"))).exit_code == 0
    assert Path("precious/tool.sh").exists()


async def test_a_code_file_that_cannot_be_deleted_is_logged(caplog):
    async with LocalCommandLineCodeExecutor() as executor:
        assert (await run(executor, ('rm "$0"', "sh"))).exit_code == 0
        assert not caplog.messages
        result = await run(executor, ('rm "$0"; mkdir "$0"', "sh"))
    (message,) = caplog.messages
    assert message.startswith(f"Failed to delete temporary file {result.code_file}: ")


async def test_requirements_are_installed_in_the_virtual_environment():
    wheel = Path("it's here/tiny-1-py3-none-any.whl").absolute()
    wheel.parent.mkdir()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    builder = venv.EnvBuilder(symlinks=True)
    builder.create("env")
    context = builder.ensure_directories("env")
    # Quicker than installing pip there.
    (next(Path("env/lib").glob("*/site-packages")) / "pip").symlink_to(pip.__path__[0])
    where = FunctionWithRequirements.from_str(
        "def where():\n    return tiny.__file__", [str(wheel)], ["tiny"]
    )
    async with LocalCommandLineCodeExecutor(
        functions=[where], virtual_env_context=context
    ) as executor:
        result = await run(executor, "import functions; print(functions.where())")
    assert result.output.startswith(str(Path("env").absolute()))


async def test_docker_gives_what_autogen_gives(docker_image, tmp_path):
    Path("data").mkdir()
    Path("data/file").write_text("mounted")
    arguments = {
        "functions": FUNCTIONS,
        "extra_volumes": {str(tmp_path / "data"): {"bind": "/data", "mode": "ro"}},
        "extra_hosts": {"some.name": "127.0.0.2"},
        "init_command": "echo once >> /tmp/init",
    }
    calls = [
        *CALLS,
        ["from functions import *; print(area(2), double(4), one())"],
        [("cat /data/file /tmp/init; grep some.name /etc/hosts", "sh")],
        [("touch /data/new", "sh")],
        [("pwd; id; echo $HOME; ls /sys/class/net; grep -E 'CapEff|NoNew' /proc/$$/status", "sh")],
        ["print(1)", "# filename: /etc/outside.py\nprint(2)"],
    ]
    async with (
        autogen_container(docker_image, work_dir="a", **arguments) as theirs,
        DockerCommandLineCodeExecutor(docker_image, work_dir="b", **arguments) as ours,
    ):
        for call in calls:
            assert await observe(ours, call) == await observe(theirs, call), call
        for name in ("Memory", "NanoCpus", "ReadonlyRootfs"):
            assert inspect(ours)["HostConfig"][name] == inspect(theirs)["HostConfig"][name]
        assert (ours.bind_dir, theirs.bind_dir) == (Path("b"), Path("a"))


async def test_docker_fails_as_autogen_does(docker_image, appears):
    async def check(executor):
        with pytest.raises(ValueError, match="No code blocks"):
            await run(executor)
        with pytest.raises(ValueError, match="Unsupported language: cobol"):
            await run(executor, ("x", "cobol"))
        late = await run(executor, ("echo begun; exec sleep 600", "sh"))
        assert (late.exit_code, late.output) == (124, "begun\n\n Timeout")
        token = CancellationToken()
        running = asyncio.create_task(run(executor, ("touch begun; sleep 600", "sh"), token=token))
        await appears(executor.work_dir / "begun")
        token.cancel()
        result = await running
        assert (result.exit_code, result.output) == (1, "Code execution was cancelled.")
        assert not Path(result.code_file).exists()

    for kind in (docker.DockerCommandLineCodeExecutor, DockerCommandLineCodeExecutor):
        executor = kind(docker_image)
        for attempt in (run(executor, "1"), executor.restart()):
            with pytest.raises(ValueError, match=r"Container is not running\. Must first be"):
                await attempt
        with pytest.raises(RuntimeError, match="Working directory not properly initialized"):
            print(executor.work_dir)
    arguments = {"timeout": 3, "delete_tmp_files": True}
    async with (
        autogen_container(docker_image, **arguments) as theirs,
        DockerCommandLineCodeExecutor(docker_image, **arguments) as ours,
    ):
        await asyncio.gather(check(theirs), check(ours))
        folder = ours.work_dir
    assert not folder.exists()


async def test_a_closed_container_that_is_restarted_and_kept(docker_image):
    executor = DockerCommandLineCodeExecutor(docker_image, closed=True, auto_remove=False)
    try:
        async with executor:
            probe = "ls /sys/class/net; id -u; grep CapEff /proc/self/status"
            result = await run(executor, (probe, "sh"))
            assert result.output == f"lo\n{os.getuid()}\nCapEff:\t{'0' * 16}\n"
            await run(executor, ("touch /tmp/kept; sleep 600 >/dev/null 2>&1 & echo $! >pid", "sh"))
            await executor.restart()
            after = await run(executor, ("ls /tmp/kept; grep -s sleep /proc/$(cat pid)/comm", "sh"))
            assert after.output == "/tmp/kept\n"
        assert inspect(executor)["State"]["Status"] == "exited"
    finally:
        subprocess.run(["docker", "rm", "--force", executor.container_name], check=False)


def test_device_requests_become_the_gpus_option():
    gpu = {"capabilities": [["gpu"]]}
    assert gpus_from(None) is None
    assert gpus_from([DeviceRequest(count=-1, **gpu)]) == "all"
    assert gpus_from([DeviceRequest(count=2, **gpu)]) == "2"
    assert gpus_from([DeviceRequest(device_ids=["0", "3"], **gpu)]) == "device=0,3"
    with pytest.raises(ValueError, match="gpu"):
        DockerCommandLineCodeExecutor(device_requests=[DeviceRequest(capabilities=[["tpu"]])])
