"""An executor on a server does what one here does."""

import asyncio
import gc
import json
import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import cellkeep
import pandas as pd
import pytest
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock
from cellkeep import AsyncExecutor, Executor
from cellkeep.autogen import JupyterCodeExecutor
from serving import serving
from suites import PYTHON

FOREVER = "import time\nprint('begun', flush=True)\ntime.sleep(600)"
SHOW = "from IPython.display import HTML\n"


@pytest.fixture(scope="module")
def server(request):
    with serving(request.getfixturevalue("cellkeep"), ["--sandbox", "--python", PYTHON]) as server:
        yield server


@pytest.fixture(scope="module")
def executor(server):
    with Executor(**server.access("bob"), temporary_output_dir=True) as started:
        yield started


def test_results_are_those_of_an_executor_here(server):
    blocks = [
        "x = [1]; print('é\\0'); open('made.txt', 'w').close(); x",
        "{}['key']",
        cellkeep.Block("x.append(2); 1 / 0", atomic=True),
        "x.clear(); import os; os.abort()",
        cellkeep.Block("echo $A; exit 7", "bash"),
        cellkeep.Block("x", "cobol"),
        "x, early",
    ]

    def observe(**place):
        with Executor(**place, env={"A": "b=c"}, preload="early = 3") as executor:
            results = executor.run_all(blocks, keep_going=True)
            assert executor.can_run("Python3") and not executor.can_run("cobol")
            fields = [json.loads(result.to_json()) | {"duration_ms": 0} for result in results]
            # A traceback's text has the addresses and paths of its process.
            for each in fields[1:4]:
                del each["output"], each["outputs"]
            return fields, executor.variables(), executor.describe()["language_info"]

    assert observe(**server.access()) == observe(sandbox=True)


def test_the_files_that_output_names_are_on_this_machine(server, tmp_path):
    code = SHOW + "display(HTML('a'), display_id='d').update(HTML('b')); print('z' * 5000)"
    with Executor(**server.access(), output_dir="shown", max_output=1000) as executor:
        events = list(executor.stream(code))
        plain = executor.run(SHOW + "HTML('<i>c</i>')")
    result = events[-1].result
    (update,) = [event for event in events if event.type == "update"]
    assert update.files == result.files and result.files[0].read_text() == "b"
    assert plain.files[0].read_text() == "<i>c</i>" and str(plain.files[0]) in plain.output
    (whole,) = tmp_path.glob("shown/*.txt")
    assert str(whole) in result.output and "z" * 5000 in whole.read_text()
    assert set(tmp_path.glob("shown/*")) == {whole, *result.files, *plain.files}


def test_a_stream_is_whole_for_a_reader_who_is_away(server, executor):
    events = executor.stream("for n in range(600): display(n)")
    shown = [next(events).text]
    server.await_use("calls", 0)
    shown += [event.text for event in events if event.type == "display"]
    assert [int(each) for each in shown] == list(range(600))


def test_a_block_can_be_cancelled_left_and_stopped(server):
    with Executor(**server.access()) as executor:
        for _ in executor.stream(f"x = 5\n{FOREVER}"):
            with pytest.raises(cellkeep.BusyError):
                executor.run("1")
            break
        assert executor.last_result.status == "cancelled"
        for event in executor.stream(FOREVER):
            threading.Thread(target=executor.cancel).start()
            last = event
        assert (last.result.status, last.result.state) == ("cancelled", "kept")
        assert executor.run("x").output == "5\n"

        events = executor.stream(FOREVER)
        next(events)
        executor.stop()
        assert list(events)[-1].result.status == "cancelled"
        with pytest.raises(cellkeep.NotStartedError):
            executor.run("x")
        executor.start()
        assert executor.run("x").error.name == "NameError"


def test_ctrl_c_at_any_moment_leaves_the_executor_usable(server):
    moments = random.Random(1)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with Executor(**server.access(), executor="command") as executor:
            for _ in range(25):
                with pytest.raises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_REAL, 10 ** moments.uniform(-5, -1.5))
                    executor.run("sleep 600", "sh")
                assert executor.run("echo fresh", "sh").output == "fresh\n"
    finally:
        signal.signal(signal.SIGALRM, previous)


async def test_asyncio(server):
    async def double(number):
        return 2 * number

    async with AsyncExecutor(**server.access(), tools={"double": double}) as executor:
        results = await asyncio.gather(*(executor.run(f"double({n})") for n in range(3)))
        assert [result.output for result in results] == ["0\n", "2\n", "4\n"]
        begun = asyncio.Event()

        async def follow():
            async for _ in executor.stream(FOREVER):
                begun.set()

        task = asyncio.create_task(follow())
        await begun.wait()
        task.cancel()
        await asyncio.wait([task])
        assert executor.last_result.status == "cancelled"
        async with await executor.fork() as fork:
            assert (await fork.run("double(21)")).output == "42\n"


def test_input_is_answered(server):
    with Executor(**server.access(), allow_input=True) as executor:
        for event in executor.stream("print(input('Name? '), input('Town? '))"):
            if event.type == "input":
                executor.send_input({"Name? ": "Zoë", "Town? ": "Oslo"}[event.data["prompt"]])
        assert event.result.output.endswith("Zoë Oslo\n")
        with pytest.raises(cellkeep.InvalidError, match="no block is waiting"):
            executor.send_input("late")


def test_files(executor, tmp_path):
    content = os.urandom(3 * 2**20)
    source = Path("a b%?#é.bin")
    source.write_bytes(content)
    source.chmod(0o755)
    os.utime(source, (1e9, 1e9))
    Path("empty").touch()
    assert executor.put_file(source, Path("in", source)) == Path("in", source)
    assert executor.put_file(tmp_path / "empty") == Path("empty")
    assert executor.list_files("in") == [
        (cellkeep.FileInfo(Path("in", source), len(content), "file", 10**9))
    ]
    copy = executor.get_file(f"in/{source}", "copy")
    assert (copy, copy.read_bytes(), copy.stat().st_mtime) == (tmp_path / "copy", content, 1e9)
    assert os.access(copy, os.X_OK)
    assert executor.get_file("empty", "copy").read_bytes() == b""

    Path("link").symlink_to("copy")
    for attempt, problem in [
        (lambda: executor.get_file("absent"), "cannot get absent"),
        (lambda: executor.get_file("/etc/passwd"), "not inside the work directory"),
        (lambda: executor.get_file("empty", "link"), "it is a link"),
        (lambda: executor.get_file("empty", "absent/x"), "No such file"),
        (lambda: executor.put_file("empty", "../x"), "not inside the work directory"),
        (lambda: executor.put_file("empty", "a\0b"), "NUL"),
        (lambda: executor.put_file(tmp_path), "it is a folder"),
    ]:
        with pytest.raises(cellkeep.InvalidError, match=problem):
            attempt()
    assert sorted(os.listdir()) == sorted([source.name, "copy", "empty", "link"])
    with pytest.raises(cellkeep.UnsupportedError, match="on the server"):
        print(executor.work_dir)


def test_values_and_tools(executor):
    frame = pd.DataFrame({"n": range(200_000)})
    executor.set("frame", frame)

    def refuse():
        raise cellkeep.ToolRefusedError("not today")

    executor.set_tools({"twice": lambda table: table * 2, "no": refuse, "fail": lambda: {}["k"]})
    result = executor.run("doubled = twice(frame)")
    assert [(call.name, call.status) for call in result.tool_calls] == [("twice", "ok")]
    assert executor.get("doubled").equals(frame * 2)
    assert executor.run("no()").error == ("PermissionError", "the call was refused: not today")
    assert executor.run("fail()").error == ("KeyError", "'k'")
    with pytest.raises(cellkeep.InvalidError):
        executor.set_tools({"good": print, "not a name": print})
    assert set(executor.tools) == {"twice", "no", "fail"}
    executor.set_tools({})
    assert executor.run("twice(1)").error.name == "NameError"
    with pytest.raises(cellkeep.InvalidError):
        executor.get("object()")


def test_history_checkpoints_and_forks(executor):
    first = executor.run("import random; items = [1]")
    executor.checkpoint("one")
    second = executor.run("items.append(2)")
    assert second.parent == first.index
    with executor.fork(step=first.index, seed=7) as fork:
        assert fork.run("items, random.random()").output == "([1], 0.32383276483316237)\n"
    with executor.fork(isolated=True) as fork:
        fork.run("open('mine', 'w').close()")
        assert fork.list_files("mine") and executor.run("test -e mine", "sh").exit_code == 1
    with pytest.raises(cellkeep.InvalidError, match="seed"):
        executor.fork(seed=2**62)
    assert executor.rollback("one") == []
    assert executor.get("items") == [1]
    executor.rollback(step=second.index)
    assert executor.get("items") == [1, 2]
    assert "items.append(2)" in str(executor.history())
    executor.restart()
    assert executor.variables()["variables"] == []


def test_a_pool_is_filled_there(server):
    before = server.in_use("sessions")
    with Executor(**server.access()) as template:
        template.run("import random; items = []")
        with cellkeep.Pool(1, template=template, max_sessions=1) as pool:
            for _ in range(2):
                with pool.take(seed=7) as taken:
                    code = "open('f', 'x').close(); items.append(random.random()); items"
                    assert taken.run(code).output == "[0.32383276483316237]\n"
                    with pytest.raises(TimeoutError, match="limit"):
                        pool.take(0)
            with pytest.raises(cellkeep.BusyError, match="template"):
                template.run("1")
        assert template.get("items") == []
    with cellkeep.Pool(1, **server.access(), executor="command") as pool, pool.take() as taken:
        assert taken.run("echo 1", "sh").output == "1\n"
    with (
        cellkeep.Pool(1, **server.access(), docker=True) as pool,
        pytest.raises(cellkeep.InvalidError, match="server's to set"),
    ):
        pool.take()
    assert server.in_use("sessions") == before


def test_a_save_comes_here_and_resumes_there(server, tmp_path):
    access = server.access() | {"secret": {"KEY": "sesame-street"}}
    Path("notes").write_text("mine")
    with Executor(**access) as executor:
        executor.run("import os; key = os.environ['KEY']; rest = (n for n in range(3)); next(rest)")
        executor.run("open('f', 'w').write('kept')")
        report = executor.save("s.cellkeep")
        executor.save("portable.cellkeep", portable=True)
        with pytest.raises(cellkeep.InvalidError, match="no saved session"):
            executor.save("notes")
    assert (report.path, report.exact) == (tmp_path / "s.cellkeep", True)
    assert "/proc/" not in report.note and report.path.stat().st_mode & 0o777 == 0o600
    with Executor(**access, resume="s.cellkeep") as executor:
        assert (executor.resumed.path, executor.resumed.exact) == (report.path, True)
        result = executor.run("next(rest), open('f').read()")
        assert result.output.startswith("(1, 'kept')") and "/proc/" not in result.output
    with Executor(sandbox=True, resume="portable.cellkeep") as executor:
        assert "key" in executor.resumed.left_out
    with pytest.raises(cellkeep.InvalidError, match=f"cannot resume {tmp_path}/notes"):
        Executor(**access, resume="notes").start()


def test_an_export_comes_here_without_the_clients_secrets(server, tmp_path):
    with Executor(**server.access(), secret={"KEY": "sesame-street"}) as executor:
        executor.run("1 / 0")
        executor.run("import os; print(os.environ['KEY'], 6 * 7)", comment="The *answer*.")
        report = executor.export("clean.ipynb", verify=True)
        executor.export("Whole story.html")
        with pytest.raises(cellkeep.InvalidError, match="name ends in"):
            executor.export("other.txt")
    assert (report.path, report.steps, report.verified) == (tmp_path / "clean.ipynb", [2], True)
    clean, page = report.path.read_text(), Path("Whole story.html").read_text()
    assert "The *answer*." in clean and "$KEY 42" in clean and "1 / 0" not in clean
    assert "<em>answer</em>" in page and "ZeroDivisionError" in page and "sesame" not in page


def test_a_clients_variables_have_no_say_in_what_a_sandbox_sees(server, tmp_path, monkeypatch):
    Path("private").touch()
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with Executor(**server.access(), executor="command", env=["JAVA_HOME", "UNSET"]) as executor:
        result = executor.run('echo "$JAVA_HOME"; test -e "$JAVA_HOME/private"', "sh")
    assert (result.output, result.exit_code) == (f"{tmp_path}\n", 1)


@pytest.mark.parametrize(
    ("given", "kind", "problem"),
    [
        ({"sandbox": False}, cellkeep.InvalidError, "sandbox is the server's to set"),
        ({"allow_read": ["/"]}, cellkeep.InvalidError, "allow-read is the server's to set"),
        ({"timeout": 4000}, cellkeep.InvalidError, "at most 3600 seconds"),
        ({"max_structured": "1g"}, cellkeep.InvalidError, "at most 33554432 bytes"),
        ({"colour": 1}, cellkeep.InvalidError, "no option 'colour'"),
        ({"token": "not-the-token-of-anyone"}, cellkeep.UnavailableError, "not know this token"),
        ({"token": "a\r\nHost: b"}, cellkeep.InvalidError, "cannot be printed"),
        ({"token": None}, cellkeep.InvalidError, "CELLKEEP_TOKEN"),
        ({"url": None}, cellkeep.InvalidError, "give its url"),
        ({"url": "localhost:8765"}, cellkeep.InvalidError, "such as 'http://"),
    ],
)
def test_a_mistake_is_named(server, given, kind, problem):
    with pytest.raises(kind, match=problem):
        Executor(**server.access() | given).start()


def test_an_executor_that_is_dropped_or_left_running_is_stopped(server):
    before = server.in_use("sessions")
    executor = Executor(**server.access(), executor="command")
    executor.start()
    assert server.in_use("sessions") == before + 1
    del executor
    gc.collect()
    server.await_use("sessions", before)

    code = f"import cellkeep; e = cellkeep.Executor(url='{server.url}/mcp'); e.start()"
    token = {"CELLKEEP_TOKEN": server.access()["token"]}
    subprocess.run([sys.executable, "-c", code], env=os.environ | token, check=True)
    assert server.in_use("sessions") == before


async def test_autogens_kernel_runs_there_and_keeps_the_token_out_of_its_config(server):
    async with JupyterCodeExecutor(output_dir="out", options=server.access()) as executor:
        code = SHOW + "print(40 + 2); display(HTML('a'))"
        result = await executor.execute_code_blocks(
            [CodeBlock(code, "python")], CancellationToken()
        )
        assert result.output.startswith("42") and result.output_files[0].read_text() == "a"
        assert executor.dump_component().config["options"] == {"url": server.url}


def test_the_manuals_example_runs(server):
    page = (Path(__file__).parents[2] / "docs/reference/remote.md").read_text()
    (example,) = cellkeep.extract_blocks(page)
    code = example.code.replace("http://127.0.0.1:8765", server.url)
    assert "assert " in code and server.url in code
    exec(code, {"TOKEN": server.access()["token"]})
