import asyncio
import gc
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cellkeep
import psutil
import pytest
from cellkeep.deepagents import CellkeepExecutor
from deepagents import create_deep_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from suites import wait_until

pytestmark = pytest.mark.usefixtures("nothing_left")


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


def scripted(*steps):
    """Each step is a list of calls, which are made at once."""
    replies = [
        AIMessage("", tool_calls=[
            {"name": name, "args": arguments, "id": f"call-{step}-{index}"}
            for index, (name, arguments) in enumerate(calls)
        ])
        for step, calls in enumerate(steps)
    ]  # fmt: skip
    return Scripted(messages=iter([*replies, AIMessage("done")]))


def answers(state):
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]


def meet(mine, other):
    return f"touch {mine}; until [ -e {other} ]; do sleep 0.01; done; echo {mine} met"


@pytest.mark.parametrize("waits", [True, False], ids=["invoke", "ainvoke"])
def test_an_agent_goes_on_after_crashes(closed, waits):
    model = scripted(
        [("write_file", {"file_path": "/workspace/sales.txt", "content": "3\n4\n"})],
        [("run_python", {"code": "sales = [int(line) for line in open('sales.txt')]"})],
        [("run_python", {"code": "sales.clear(); import os; os.abort()"})],
        [("execute", {"command": "echo so far; kill -SEGV $$"})],
        [("execute", {"command": meet("a", "b")}), ("execute", {"command": meet("b", "a")})],
        [("run_python", {"code": "open('total.txt', 'w').write(f'total={sum(sales)}')"})],
        [("read_file", {"file_path": "/workspace/total.txt"})],
    )
    with CellkeepExecutor(**closed) as sandbox:
        agent = create_deep_agent(model, tools=[sandbox.run_python], backend=sandbox)
        task = {"messages": "Add up the sales."}
        state = agent.invoke(task) if waits else asyncio.run(agent.ainvoke(task))
    _, _, crash, segfault, first, second, _, total = answers(state)
    assert "SIGABRT" in crash and "restored" in crash
    assert "so far" in segfault and "SIGSEGV" in segfault
    assert "a met" in first and "b met" in second
    assert "total=7" in total


def test_the_manuals_example_keeps_a_large_result_in_the_work_directory(run_manual):
    model = scripted(
        [("execute", {"command": "seq 50000"})],
        [("execute", {"command": "tail -qn 3 large_tool_results/*"})],
    )
    assert "50000" in answers(run_manual("deepagents", model=model)["state"])[1]


def test_a_timeout_gives_the_output_so_far():
    with CellkeepExecutor(timeout=1) as sandbox:
        response = sandbox.execute("echo begun; sleep 600")
        assert response.exit_code == 124 and response.output.startswith("begun\n\n[cellkeep: ")
        assert sandbox.execute("sleep 1.2", timeout=0).exit_code == 0


def test_a_flood_is_stopped_and_leaves_no_file():
    with CellkeepExecutor(output_dir="outputs") as sandbox:
        response = sandbox.execute("yes 0123456789abcdef0123456789abcdef")
        assert response.truncated and response.exit_code == 1
        assert response.output.endswith("stopped after 16777216 characters.]")
    assert os.listdir("outputs") == []


def test_text_stays_text(tmp_path):
    path = str(tmp_path / "it's $(a) `b`\n-c")
    with CellkeepExecutor(work_dir=".") as sandbox:
        for content in b"_END_\n\xff", b"":
            assert sandbox.upload_files([(path, content)])[0].error is None
            assert sandbox.download_files([path])[0].content == content
        assert sandbox.execute("# filename: script\necho ran").output == "ran\n"
    assert os.listdir() == [Path(path).name]


def test_one_bad_file_does_not_cost_the_others(closed):
    with CellkeepExecutor(**closed) as sandbox:
        sandbox.execute("mkfifo /tmp/pipe; truncate -s 200M /tmp/large")
        paths = ["/tmp", "/tmp/pipe", "/etc/new", "/tmp/a\0", "/tmp/fine"]
        assert [each.error for each in sandbox.upload_files([(path, b"x") for path in paths])] == [
            "is_directory",
            "invalid_path",
            "permission_denied",
            "invalid_path",
            None,
        ]
        assert "Permission denied" in sandbox.upload_files([("/new/file", b"x")])[0].error
        pipe, large = sandbox.download_files(["/tmp/pipe", "/tmp/large"])
        assert pipe.error == "invalid_path" and "larger than" in large.error


@pytest.mark.parametrize("options", [{"executor": "command"}, {"kernel": "python3"}], ids=str)
def test_without_forks_calls_take_turns(options):
    with CellkeepExecutor(**options) as sandbox, ThreadPoolExecutor(6) as threads:
        responses = threads.map(sandbox.execute, [f"echo {number}" for number in range(6)])
        assert [each.output for each in responses] == [f"{number}\n" for number in range(6)]


def test_commands_and_python_have_the_same_files_when_files_are_undone(closed):
    with CellkeepExecutor(**closed, undo_files=True, undo_dir="undo") as sandbox:
        sandbox.execute("echo from the shell > note")
        sandbox.run_python("open('note', 'w').close(); import os; os.abort()")
        assert sandbox.run_python("print(open('note').read())").startswith("from the shell")


def test_commands_go_on_in_a_new_container_when_theirs_is_lost(closed):
    with CellkeepExecutor(**closed) as sandbox:
        sandbox.run_python("kept = 1")
        container = sandbox.execute("touch mine; cat /etc/hostname").output.strip()
        subprocess.run(["docker", "kill", container], check=True, capture_output=True)
        wait_until(lambda: sandbox.execute("ls").output == "mine\n")
        assert "variables are gone" in sandbox.run_python("1")


async def test_cancelling_a_task_ends_its_command(appears):
    with CellkeepExecutor(work_dir=".", sandbox=False) as sandbox:
        task = asyncio.create_task(sandbox.aexecute("echo $$ > new; mv new pid; exec sleep 600"))
        await appears("pid")
        task.cancel()
        await asyncio.wait([task])
        wait_until(lambda: not psutil.pid_exists(int(Path("pid").read_text())))


def test_a_stop_ends_calls_under_way_and_later_ones():
    with ThreadPoolExecutor() as threads, CellkeepExecutor(work_dir=".") as sandbox:
        calls = [
            threads.submit(sandbox.execute, "touch shell; sleep 600"),
            threads.submit(sandbox.run_python, "open('python', 'w')\nwhile True: pass"),
        ]
        wait_until(lambda: len(os.listdir()) == 2)
        sandbox.stop()
        calls.append(threads.submit(sandbox.execute, "true"))
        assert [type(call.exception()) for call in calls] == [cellkeep.NotStartedError] * 3


def test_one_that_is_dropped_stops_by_itself():
    assert CellkeepExecutor().execute("sleep 600 & echo begun").output == "begun\n"

    def is_gone():
        gc.collect()
        return not psutil.Process().children()

    wait_until(is_gone)
