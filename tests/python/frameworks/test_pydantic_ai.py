import os

import cellkeep
import pytest
from cellkeep.pydantic_ai import CellkeepExecutor, CellkeepWorkspace, run_python
from pydantic_ai import Agent, ModelResponse, RunContext, TextPart, ToolCallPart, UserError
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.workspaces import (
    ReadOnlyWorkspace,
    Workspace,
    WorkspaceOutputLimitError,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

pytestmark = pytest.mark.usefixtures("nothing_left")


def scripted(*steps):
    """Each step is a list of calls, which are made at once, or None to end a run."""
    steps = iter(steps)

    async def reply(messages, info):
        return ModelResponse(next(steps, None) or [TextPart("done")])

    return FunctionModel(reply)


def python(code):
    return ToolCallPart("run_python", {"code": code})


def meet(mine, other):
    command = f"touch {mine}; until [ -e {other} ]; do sleep 0.01; done; echo {mine} met"
    return ToolCallPart("shell", {"command": command})


async def shell(ctx: RunContext, command: str) -> str:
    result = await ctx.workspace.run(command, shell=True)
    return f"{result.exit_code}: {result.stdout}"


def answers(result):
    parts = [part for message in result.new_messages() for part in message.parts]
    return [part.content for part in parts if part.part_kind == "tool-return"]


async def test_an_agent_goes_on_after_crashes(closed):
    model = scripted(
        [python("sales = [int(line) for line in open('sales.txt')]")],
        [python("sales.clear(); import os; os.abort()")],
        [ToolCallPart("shell", {"command": "echo so far; kill -SEGV $$"})],
        [meet("a", "b"), meet("b", "a"), python("sum(sales)"), python("len(sales)")],
    )
    async with CellkeepExecutor(**closed) as backend:
        await Workspace(backend).write_text("sales.txt", "3\n4\n")
        result = await Agent(model, tools=[run_python, shell]).run("Add.", workspace=backend)
    _, crash, *rest = answers(result)
    assert "SIGABRT" in crash and "restored" in crash
    assert rest == ["139: so far\n", "0: a met\n", "0: b met\n", "7\n", "2\n"]


async def test_each_conversation_keeps_a_workspace_of_its_own():
    model = scripted(
        [python("x = 1")], None, [python("x")], None, [python("x")], None, [python("x")]
    )
    async with CellkeepWorkspace() as workspaces:
        agent = Agent(model, capabilities=[workspaces])
        history = (await agent.run("First.")).all_messages()
        assert "NameError" in answers(await agent.run("Another."))[0]
        assert answers(await agent.run("Again.", message_history=history)) == ["1\n"]
    with pytest.raises(WorkspaceUnavailableError):
        await agent.run("Too late.", message_history=history)


def test_the_manuals_example(run_manual, capsys):
    run_manual("Pydantic AI", model=scripted([python("x = 1")], None, [python("x")]))
    assert capsys.readouterr().out == "done\n"


async def test_python_is_no_way_round_a_read_only_workspace():
    async with CellkeepExecutor(work_dir=".") as backend:
        agent = Agent(scripted([python("open('new', 'w')")]), tools=[run_python])
        with pytest.raises(UserError, match="read-only"):
            await agent.run("Write.", workspace=ReadOnlyWorkspace(Workspace(backend)))
    assert os.listdir() == []


async def test_limits_raise_with_the_output_so_far():
    async with CellkeepExecutor(timeout=1) as backend:
        with pytest.raises(WorkspaceTimeoutError) as timeout:
            await backend.run("echo out; echo err >&2; sleep 600", shell=True)
        assert (timeout.value.stdout, timeout.value.stderr) == ("out\n", "err\n")
        with pytest.raises(WorkspaceOutputLimitError) as flood:
            await backend.run(["yes", "flood" * 20], timeout=600)
        assert flood.value.stdout.startswith("flood")


async def test_a_tree_moves_and_copies_with_its_modes_and_links():
    async with CellkeepExecutor() as backend:
        workspace = Workspace(backend)
        await backend.run("mkdir a; echo echo ran > a/b=c; chmod +x a/*; ln -s b=c a/d", shell=True)
        await workspace.copy("a", "copied/a")
        await workspace.move("copied", "moved")
        assert (await backend.run(["moved/a/b=c"])).stdout == "ran\n"
        assert (await backend.run(["readlink", "moved/a/d"])).stdout == "b=c\n"


async def test_bad_arguments_are_refused_before_anything_starts():
    with pytest.raises(cellkeep.InvalidError, match="colour"):
        CellkeepWorkspace(colour="red")
    backend = CellkeepExecutor()
    for bad in (
        {"timeout": 0},
        {"timeout": float("nan")},
        {"env": {"A=B": ""}},
        {"env": {"A": "\0"}},
    ):
        with pytest.raises(ValueError):
            await backend.run(["true"], **bad)
    assert backend.ref is None


async def test_a_place_that_cannot_be_had_is_unavailable():
    async with CellkeepExecutor(init="exit 3") as backend:
        with pytest.raises(WorkspaceUnavailableError, match="3"):
            await backend.working_dir()
