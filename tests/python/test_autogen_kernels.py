"""The Jupyter drop-ins beside AutoGen's own executors, on the same inputs."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock
from autogen_ext.code_executors import docker_jupyter, jupyter
from autogen_ext.code_executors.docker_jupyter._jupyter_server import JupyterConnectionInfo
from cellkeep.autogen import DockerJupyterCodeExecutor, DockerJupyterServer, JupyterCodeExecutor

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
FOREVER = "import time\nprint('begun', flush=True)\nopen('begun', 'w').close()\ntime.sleep(600)"
# ipykernel is slow to start in a container on a busy machine.
PATIENT = {"start_timeout": 180}
BOTH_FORMS = f"display({{'image/jpeg': {PNG!r}, 'image/png': {PNG!r}}}, raw=True)"
CALLS = [
    [],
    ["x = 21"],
    ["x * 2"],
    ["print('é')", "y = 1", "print('two'); 'three'"],
    ["import sys; print('warning', file=sys.stderr)"],
    ["print('\\x1b[31mred\\x1b[0m 1%\\r100%')"],
    [f"display({{'image/png': {PNG!r}, 'text/plain': 'a dot'}}, raw=True)"],
    ["from IPython.display import HTML, JSON, Markdown; HTML('<b>é</b>')", "print('after')"],
    ["Markdown('# é')", "JSON({'a': [1, None]})"],
    ["print('x' * 200_000)"],
    ["import time; print('a slow', end=' '); time.sleep(0.5); print('line')"],
    ["import asyncio; await asyncio.sleep(0, 'awaited')"],
    [CodeBlock("1 + 1", "cobol"), CodeBlock("2 + 2", "")],
]


async def run(executor, *blocks, token=None):
    blocks = [CodeBlock(each, "python") if isinstance(each, str) else each for each in blocks]
    return await executor.execute_code_blocks(blocks, token or CancellationToken())


def comparable(result):
    output = result.output
    for path in result.output_files:
        assert path.is_absolute() and path.parent == Path.cwd() / "out"
        output = output.replace(str(path), path.suffix)
    files = [(path.suffix, path.read_bytes()) for path in result.output_files]
    return type(result).__name__, result.exit_code, output, files


async def test_jupyter_gives_what_autogen_gives(whole_prints, monkeypatch):
    monkeypatch.setenv("INHERITED", "yes")
    calls = [
        *CALLS,
        ["import os; os.environ['INHERITED'], os.getcwd(), sys.prefix"],
        ["print('before')", "def f():\n    return 1 / 0\nf()", "print('after')"],
        ["def broken(:"],
        ["input()"],
        [BOTH_FORMS],
        [CodeBlock("%pwd", "bash")],
    ]
    async with (
        jupyter.JupyterCodeExecutor(output_dir="out") as theirs,
        JupyterCodeExecutor(output_dir="out") as ours,
    ):
        await ours.start()
        for call in calls:
            assert comparable(await run(ours, *call)) == comparable(await run(theirs, *call)), call
        for executor in (theirs, ours):
            await executor.restart()
            assert "NameError" in (await run(executor, "x")).output
            assert executor.output_dir == Path("out")


@pytest.mark.parametrize("kind", [jupyter.JupyterCodeExecutor, JupyterCodeExecutor])
async def test_jupyter_raises_what_autogen_raises(kind):
    with pytest.raises(ValueError, match="greater than or equal to 1"):
        kind(timeout=0)
    with pytest.raises(RuntimeError, match="Executor must be started before executing cells"):
        await run(kind(), "1")
    async with kind() as executor:
        token = CancellationToken()
        token.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run(executor, "1", token=token)


async def test_jupyter_goes_on_after_a_timeout_a_cancel_and_a_crash(appears):
    async with JupyterCodeExecutor(timeout=3) as executor:
        with pytest.raises(asyncio.TimeoutError, match="begun"):
            await run(executor, "x = 5", FOREVER)
        assert (await run(executor, "x")).output == "5"

        Path("begun").unlink()
        token = CancellationToken()
        running = asyncio.create_task(run(executor, FOREVER, token=token))
        await appears("begun")
        threading.Thread(target=token.cancel).start()
        for cancelled in (running, run(executor, "x = 6", token=token)):
            with pytest.raises(asyncio.CancelledError):
                await cancelled
        assert (await run(executor, "x")).output == "5"

        crash = await run(executor, "import os; os.abort()")
        assert crash.exit_code == 134 and "[cellkeep: " in crash.output
        assert "NameError" in (await run(executor, "x")).output


async def test_jupyter_drops_autogens_smaller_faults():
    async with JupyterCodeExecutor() as executor:
        flushed = await run(executor, "for c in 'abc': print(c, end='', flush=True)")
        assert flushed.output == "abc"
        assert (await run(executor, CodeBlock("echo $((1 + 1))", "bash"))).output == "2\n"
        assert (await run(executor, "import sys; sys.exit(0)")).exit_code == 0
        assert (await run(executor, "sys.exit(3)")).exit_code == 3
        assert "number of items" in (await run(executor, "len?")).output
        svg = await run(executor, "display({'image/svg+xml': '<svg/>'}, raw=True)")
        assert (svg.output, svg.output_files[0].read_text()) == ('"<svg/>"', "<svg/>")
        both = await asyncio.gather(*(run(executor, f"x = {n}", "x") for n in (1, 2)))
        assert [result.output for result in both] == ["\n1", "\n2"]


async def test_jupyter_with_our_own_arguments():
    own = {"atomic": True, "compact": True, "raise_on_timeout": False}
    async with JupyterCodeExecutor(timeout=3, **own) as executor:
        await run(executor, "cents = [1]")
        for ending, code in [("typo", 1), ("__import__('os').abort()", 134), (FOREVER, 124)]:
            assert (await run(executor, f"cents[0] *= 100\n{ending}")).exit_code == code
            assert (await run(executor, "cents")).output == "[1]\n"
        assert (await run(executor, "print('1%\\r100%')")).output == "100%\n"
        assert len((await run(executor, "print('x\\n' * 10**6)")).output) < 40_000
    with pytest.raises(ValueError, match="kernel_name"):
        JupyterCodeExecutor("ir", atomic=True)


@pytest.mark.parametrize("compact", [False, True])
async def test_one_display_gives_one_file(compact):
    code = f"""{BOTH_FORMS}
display({{'image/jpeg': {PNG!r}}}, raw=True)
display({{'application/vnd.vega.v5+json': {{}}, 'image/png': {PNG!r}}}, raw=True)
shown = display({{'image/svg+xml': '<svg/>', 'image/png': {PNG!r}}}, raw=True, display_id=True)
shown.update({{'image/svg+xml': '<svg/>', 'text/html': '<b/>'}}, raw=True)"""
    async with JupyterCodeExecutor(output_dir="out", compact=compact) as executor:
        result = await run(executor, code)
    assert [path.suffix for path in result.output_files] == [".png", ".jpg", ".png", ".html"]
    assert set(Path("out").absolute().iterdir()) == set(result.output_files)
    named = re.findall(r"/\S+/out/[\w.-]+", result.output)
    assert named == (list(map(str, result.output_files)) if compact else [])


async def test_output_past_the_cap_says_so():
    async with JupyterCodeExecutor(options={"max_output": 1000}) as executor:
        output = (await run(executor, "for n in range(5000): print(n)")).output
    assert output.startswith("0\n1\n") and output.endswith("4999\n") and "left out" in output


async def test_another_kernel_runs_its_own_language():
    async with JupyterCodeExecutor("ir") as executor:
        assert (await run(executor, "cat(6 * 7)", CodeBlock("cat(1)", "R"))).output == "42\n1"


@pytest.fixture
def gateway(whole_prints):
    """What runs in AutoGen's container, here on the host."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = ["ip=127.0.0.1", f"port={port}", "port_retries=0", "auth_token=secret"]
    command = [sys.executable, "-m", "kernel_gateway"]
    with subprocess.Popen(command + [f"--KernelGatewayApp.{each}" for each in settings]) as server:
        while server.poll() is None:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield JupyterConnectionInfo("127.0.0.1", use_https=False, port=port, token="secret")
        server.terminate()


async def test_docker_jupyter_gives_what_autogen_gives(docker_image, gateway):
    Path("out").mkdir()
    # The two have different versions of IPython, so this traceback is made by hand.
    show = "get_ipython().InteractiveTB.structured_traceback = lambda *_, **__: ['a', 'b']"
    async with (
        docker_jupyter.DockerJupyterCodeExecutor(gateway, output_dir=Path("out")) as theirs,
        DockerJupyterServer(custom_image_name=docker_image) as server,
        DockerJupyterCodeExecutor(server, output_dir=Path("out"), options=PATIENT) as ours,
    ):
        for call in [*CALLS, [show], ["{}['k']"], ["print(1)", "{}['k']", "print(2)"]]:
            assert comparable(await run(ours, *call)) == comparable(await run(theirs, *call)), call
        for executor in (theirs, ours):
            await executor.restart()
            assert "NameError" in (await run(executor, "x")).output

    async with DockerJupyterServer(custom_image_name=docker_image) as server:
        theirs = docker_jupyter.DockerJupyterCodeExecutor(gateway, timeout=3)
        ours = DockerJupyterCodeExecutor(server, timeout=3, options=PATIENT)
        await theirs.start()
        while (await run(theirs, "1")).exit_code:  # Its timeout covers the kernel's start too.
            pass
        expected, found = await asyncio.gather(
            *(run(each, "import time; time.sleep(600)") for each in (theirs, ours))
        )
        await theirs.stop()
        assert (found.exit_code, expected.exit_code) == (1, 1)
        assert found.output.startswith(expected.output + "\n[cellkeep: ")
        assert (await run(ours, "time.__name__")).output == "'time'"

        for executor in (
            docker_jupyter.DockerJupyterCodeExecutor(gateway, kernel_name="missing"),
            DockerJupyterCodeExecutor(server, kernel_name="missing"),
        ):
            with pytest.raises(ValueError, match="missing"):
                await executor.start()
            await executor.stop()
    with pytest.raises(ValueError, match="DockerJupyterServer"):
        DockerJupyterCodeExecutor(gateway)


async def test_a_server_s_executors_share_its_folder_and_end_with_it(docker_image, tmp_path):
    name = f"cellkeep-test-{time.time_ns()}"

    def containers():
        listing = ["docker", "ps", "--all", f"--filter=name={name}", "--format={{.Names}}"]
        return sorted(subprocess.check_output(listing, text=True).split())

    async with DockerJupyterServer(
        custom_image_name=docker_image,
        container_name=name,
        docker_env={"GREETING": "hi"},
        work_dir="/home/it's mine",
        bind_dir="shared",
        closed=True,
    ) as server:
        first = DockerJupyterCodeExecutor(server, options=PATIENT)
        second = DockerJupyterCodeExecutor(server, checkpoints=True, options=PATIENT)
        await run(first, "import os; open('f', 'w').write(os.environ['GREETING'] + os.getcwd())")
        assert Path("shared/f").read_text() == "hi/home/it's mine"
        crash = await run(second, "text = open('f').read()", "import os; print(1); os.abort()")
        assert crash.exit_code == 1 and "exit code 134" in crash.output
        result = await run(second, "print(text[:2])", BOTH_FORMS)
        assert result.output.startswith("hi\n")
        assert result.output_files == list((tmp_path / "shared").glob("cellkeep-*"))
        assert [path.suffix for path in result.output_files] == [".png"]
        assert len(containers()) == 2 and containers()[0] == name
    assert containers() == []


USE_A_SERVER = """
import asyncio, sys
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock
from cellkeep.autogen import DockerJupyterCodeExecutor, DockerJupyterServer

async def main(image, code):
    options = {"user": "nobody", "start_timeout": 180}
    async with DockerJupyterServer(custom_image_name=image) as server:
        executor = DockerJupyterCodeExecutor(server, output_dir="out", options=options)
        result = await executor.execute_code_blocks([CodeBlock(code, "sh")], CancellationToken())
        print(result.exit_code, result.output)

asyncio.run(main(*sys.argv[1:]))
"""


def test_a_server_s_temporary_folder_goes_whoever_made_its_files(docker_image, tmp_path):
    temporary, outside = tmp_path / "temporary", tmp_path / "outside"
    temporary.mkdir()
    outside.touch(0o400)
    code = f"mkdir -p a/b .c; touch a/b/d .c/e; ln -s {outside} a/f; chmod 500 a"
    # Root could remove anything, so it gives that right up.
    powerless = [] if os.getuid() else ["setpriv", "--bounding-set=-dac_override,-fowner"]
    printed = subprocess.check_output(
        [*powerless, sys.executable, "-c", USE_A_SERVER, docker_image, code],
        env=os.environ | {"TMPDIR": str(temporary)},
        text=True,
    )
    assert printed.strip() == "0"
    assert list(temporary.iterdir()) == []
    assert outside.stat().st_mode & 0o777 == 0o400
