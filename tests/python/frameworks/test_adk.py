import asyncio
import os

import cellkeep
import pytest
from cellkeep.adk import CellkeepExecutor
from google.adk import Agent, Runner
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.sessions import InMemorySessionService
from google.genai.types import Content, Part

pytestmark = pytest.mark.usefixtures("nothing_left")


class Scripted(BaseLlm):
    """Runs the blocks that the user's latest message has after "run:", with ";;" between them."""

    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        texts = [part.text or "" for content in llm_request.contents for part in content.parts]
        task = max(index for index, text in enumerate(texts) if text.startswith("run:"))
        done = sum("#scripted" in text for text in texts[task:])
        blocks = texts[task].removeprefix("run:").split(";;")[done:]
        reply = f"```python\n{blocks[0]} #scripted\n```" if blocks else "done"
        yield LlmResponse(content=Content(role="model", parts=[Part(text=reply)]))


def runner_for(executor):
    runner = InMemoryRunner(Agent(name="analyst", model=Scripted(), code_executor=executor))
    runner.auto_create_session = True
    return runner


async def converse(runner, *blocks, user="ann", attached=()):
    """Whether each block succeeded, and what the model was told."""
    message = Content(role="user", parts=[*attached, Part(text="run:" + ";;".join(blocks))])
    events = runner.run_async(user_id=user, session_id="chat", new_message=message)
    parts = [part async for event in events if event.content for part in event.content.parts]
    results = [part.code_execution_result for part in parts if part.code_execution_result]
    return [
        (each.outcome == "OUTCOME_OK", each.output.removeprefix("Code execution result:").strip())
        for each in results
    ]


async def test_an_agent_goes_on_after_a_crash(closed):
    with CellkeepExecutor(**closed) as executor:
        runner = runner_for(executor)
        _, crash, total = await converse(
            runner,
            "sales = [3, 4]",
            "print('so far'); sales.clear(); import os; os.abort()",
            "import warnings; warnings.warn('careful'); sum(sales)",
        )
        assert not crash[0] and "so far" in crash[1] and "restored" in crash[1]
        assert total[0] and "careful" in total[1] and total[1].endswith("7")
        assert await converse(runner, "sales") == [(True, "[3, 4]")]


async def test_sessions_are_apart_and_run_side_by_side(tmp_path):
    def meet(user, other):
        wait = f"while not os.path.exists('{tmp_path}/{other}'): time.sleep(0.01)"
        first = f"import os, time; name = '{user}'; open(name, 'w'); open('{tmp_path}/{user}', 'w')"
        return converse(runner, f"{first}\n{wait}", "name, os.listdir()", user=user)

    with CellkeepExecutor(allow_write=[tmp_path]) as executor:
        runner = runner_for(executor)
        ann, bob = await asyncio.gather(meet("ann", "bob"), meet("bob", "ann"))
    assert (ann[1][1], bob[1][1]) == ("('ann', ['ann'])", "('bob', ['bob'])")


async def test_calls_to_one_session_take_turns():
    with CellkeepExecutor() as executor:
        runner = runner_for(executor)
        await converse(runner, "import time; seen = []")
        await asyncio.gather(*(converse(runner, "time.sleep(0.1); seen += [1]") for _ in range(4)))
        assert await converse(runner, "len(seen)") == [(True, "4")]


async def test_a_session_whose_kernel_was_stopped_is_told():
    with CellkeepExecutor(max_sessions=2) as executor:
        runner = runner_for(executor)
        for user in "ann", "bob", "ann", "eve":
            assert "new kernel" not in (await converse(runner, "x = 1", user=user))[0][1]
        assert await converse(runner, "x") == [(True, "1")]
        [(ok, text)] = await converse(runner, "x", user="bob")
        assert not ok and "new kernel" in text

        sessions = runner.session_service
        executor.stop(
            await sessions.get_session(app_name=runner.app_name, user_id="bob", session_id="chat")
        )
        assert "new kernel" in (await converse(runner, "1", user="bob"))[0][1]
        assert await converse(runner, "x") == [(True, "1")]


async def test_a_table_goes_in_once_and_a_plot_comes_out(docker_image):
    table = Part.from_bytes(data=b"price\n3\n4\n", mime_type="text/csv")
    with CellkeepExecutor(optimize_data_file=True, docker=True, image=docker_image) as executor:
        runner = runner_for(executor)
        explored, _, kept = await converse(
            runner,
            "data_1_1.plot(); open('data_1_1.csv', 'w').write('cleaned')",
            "open('data_1_1.csv').read()",
            attached=[table],
        )
    assert "Total rows: 2" in explored[1] and kept == (True, "'cleaned'")
    where = {"app_name": runner.app_name, "user_id": "ann", "session_id": "chat"}
    [name] = await runner.artifact_service.list_artifact_keys(**where)
    plot = (await runner.artifact_service.load_artifact(filename=name, **where)).inline_data
    assert plot.mime_type == "image/png" and plot.data.startswith(b"\x89PNG")


async def test_a_display_needs_no_artifact_service():
    with CellkeepExecutor() as executor:
        runner = Runner(
            app_name="plain",
            agent=Agent(name="analyst", model=Scripted(), code_executor=executor),
            session_service=InMemorySessionService(),
            auto_create_session=True,
        )
        [(ok, text)] = await converse(runner, "import IPython; IPython.display.HTML('<b>bold</b>')")
    assert ok and "bold" in text


async def test_adks_fields_and_cellkeeps_options_both_hold():
    with pytest.raises(cellkeep.InvalidError, match="colour"):
        CellkeepExecutor(colour="red")
    executor = CellkeepExecutor(stateful=False, timeout_seconds=2, executor="command", work_dir=".")
    written, timeout = await converse(runner_for(executor), "open('a', 'w')", "while True: pass")
    assert written[0] and os.listdir() == ["a"]
    assert not timeout[0] and "2 s" in timeout[1]


def test_the_manuals_example(run_manual):
    class Once(BaseLlm):
        replies: list = ["done", "```python\n6 * 7\n```"]  # noqa: RUF012

        async def generate_content_async(self, llm_request, stream=False):
            yield LlmResponse(content=Content(role="model", parts=[Part(text=self.replies.pop())]))

    events = run_manual("Google ADK", model=Once(model="once"))["events"]
    assert "42" in events[1].content.parts[0].code_execution_result.output
