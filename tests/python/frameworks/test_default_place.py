"""Where each adapter runs a model's code when it is given no place, or a server."""

import asyncio
from types import SimpleNamespace

import cellkeep
import pytest
from cellkeep import adk, deepagents, dspy, pydantic_ai, smolagents
from google.adk.code_executors.code_execution_utils import CodeExecutionInput
from google.adk.sessions import Session
from serving import serving

pytestmark = pytest.mark.usefixtures("nothing_left")


def in_adk(code, **options):
    session = Session(app_name="app", user_id="ann", id="chat")
    context = SimpleNamespace(session=session, artifact_service=None)
    with adk.CellkeepExecutor(**options) as executor:
        return executor.execute_code(context, CodeExecutionInput(code, execution_id="chat")).stdout


def in_deepagents(code, **options):
    with deepagents.CellkeepExecutor(**options) as executor:
        return executor.run_python(code)


def in_dspy(code, **options):
    with dspy.CellkeepExecutor(**options) as executor:
        return executor.execute(code)


def in_pydantic_ai(code, **options):
    async def run():
        async with pydantic_ai.CellkeepExecutor(**options) as executor:
            return await executor.run_python(code)

    return asyncio.run(run())


def in_smolagents(code, **options):
    with smolagents.CellkeepExecutor(**options) as executor:
        return executor(code).output


@pytest.fixture(params=[in_adk, in_deepagents, in_dspy, in_pydantic_ai, in_smolagents])
def run(request):
    return request.param


def test_the_host_has_to_be_asked_for(run, tmp_path):
    (tmp_path / "note").touch()
    code = f"import os; os.path.exists('{tmp_path}/note')"
    assert run(code, docker=False, sandbox=None).strip() == "False"
    assert run(code, sandbox=False).strip() == "True"


def test_without_a_sandbox_it_refuses_with_the_remedy(run, tmp_path, monkeypatch):
    with pytest.raises(cellkeep.InvalidError, match=r"already running.*sandbox=False"):
        run("1", connection_file="kernel.json")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Exception, match=r"(?s)apt install bubblewrap.*sandbox=False"):
        run("1")


def test_a_server_takes_the_sandboxs_place(run, request, tmp_path):
    flags = ["--env=WHERE=there", f"--work-dir={tmp_path}/shared"]
    code = "import os; open('mine', 'x').close(); os.environ['WHERE']"
    with serving(request.getfixturevalue("cellkeep"), flags) as server:
        # Each has files of its own, though the server's sessions share a folder.
        assert [run(code, **server.access()).strip() for _ in range(2)] == ["'there'"] * 2
        assert server.in_use("sessions") == 0


def test_commands_and_answers_come_from_a_server(request):
    with serving(request.getfixturevalue("cellkeep"), []) as server:
        with deepagents.CellkeepExecutor(**server.access()) as executor:
            path, content = f"{executor.working_dir()}/a", bytes(range(256)) * 1000
            executor.upload_files([(path, content)])
            assert executor.download_files([path])[0].content == content
            assert executor.run_python("len(open('a', 'rb').read())") == "256000\n"
        with smolagents.CellkeepExecutor(**server.access(), tools={"six": lambda: 6}) as executor:
            assert executor("final_answer({'n': six() * 7})").output == {"n": 42}

        async def echo():
            async with pydantic_ai.CellkeepExecutor(**server.access()) as executor:
                return await executor.run(["echo", "a b"])

        assert asyncio.run(echo()).stdout == "a b\n"
