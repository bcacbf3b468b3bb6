import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas
import pytest
from cellkeep.smolagents import CellkeepExecutor
from mcp import StdioServerParameters
from PIL import Image
from smolagents import (
    AgentImage,
    ChatMessage,
    CodeAgent,
    FinalAnswerTool,
    MCPClient,
    Model,
    tool,
)
from smolagents.local_python_executor import InterpreterError

pytestmark = pytest.mark.usefixtures("nothing_left")


class Scripted(Model):
    def __init__(self, *blocks):
        super().__init__(model_id="scripted")
        self.blocks = iter(blocks)

    def generate(self, messages, **settings):
        return ChatMessage("assistant", f"Thought: next.\n<code>\n{next(self.blocks)}\n</code>")


def agent_for(*blocks, tools=(), options=None, **settings):
    executor = CellkeepExecutor(**options or {})
    return CodeAgent(
        list(tools), Scripted(*blocks), executor=executor, verbosity_level=-1, **settings
    )


def seen(agent):
    """What the model was told of each step."""
    return [str(step.error or step.observations) for step in agent.memory.steps[1:]]


@tool
def price(item: str, count: int = 1) -> int:
    """Gives a price.

    Args:
        item: What to buy.
        count: How many.
    """
    return {"tea": 3, "cake": 4}[item] * count


def test_an_agent_goes_on_after_a_crash(closed):
    with agent_for(
        "bill = [price('tea'), price('cake', count=2)]\nprint('asked')\nbill",
        "print('so far'); bill.clear(); import os; os.abort()",
        "price('soup')",
        "try:\n    final_answer(sum(bill))\nexcept Exception:\n    pass\nbill.clear()",
        "final_answer(bill)",
        tools=[price],
        options={"atomic": True, **closed},
    ) as agent:
        assert agent.run("Add up the bill.") == 11
        first, crash, error, _ = seen(agent)
        assert first == "Execution logs:\nasked\nLast output from code snippet:\n[3, 8]"
        assert "so far" in crash and "SIGABRT" in crash and "restored" in crash
        assert "KeyError" in error and "soup" in error
        assert agent.run("And its items?") == [3, 8]


def test_code_may_give_the_name_final_answer_to_something_else():
    with agent_for(
        "final_answer = 6 * 7",
        "print(final_answer)",
        "final_answer(final_answer)",
        "def final_answer(value): return value",
        "final_answer('again')",
        "for final_answer in [1, 2]: pass\nfinal_answer(answer=3)",
    ) as agent:
        assert agent.run("First.") == 42
        assert "42" in seen(agent)[1]
        assert agent.run("Second.") == "again"
        assert agent.run("Third.") == 3


def test_mcp_tools_and_managed_agents_work_in_a_closed_container(closed):
    server = StdioServerParameters(
        command=sys.executable,
        args=[str(Path(__file__).with_name("shop_server.py"))],
        env={"SHOP_KEY": "secret"},
    )
    with (
        MCPClient(server, structured_output=False) as tools,
        agent_for(
            "final_answer(f'{stock(what)} cakes')",
            tools=tools,
            options=closed,
            name="clerk",
            description="Counts things.",
        ) as clerk,
        agent_for(
            "teas = stock('tea', shelves=2)\n"
            "said = clerk('Count.', additional_args={'what': 'cake'})",
            "import os; os.abort()",
            "import importlib.util, os, socket\n"
            "final_answer([teas, said, [name for _, name in socket.if_nameindex()],\n"
            "    os.environ.get('SHOP_KEY'), importlib.util.find_spec('smolagents')])",
            tools=tools,
            options={"timeout": 300, **closed},
            managed_agents=[clerk],
        ) as manager,
    ):
        teas, said, *inside = manager.run("Take stock.")
    assert teas == "6" and "4 cakes" in said
    assert inside == [["lo"], None, None]


def test_tables_and_images_cross():
    @tool
    def mirror(picture: Image.Image) -> Image.Image:
        """Mirrors a picture.

        Args:
            picture: Any.
        """
        return AgentImage(picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT))

    table = pandas.DataFrame({"price": [3, 4]})
    picture = Image.frombytes("L", (2, 1), b"\1\2")
    with agent_for(
        "final_answer(object())",
        "final_answer([table.price.sum(), table * 2, mirror(picture)])",
        tools=[mirror],
    ) as agent:
        given = {"table": table, "picture": picture}
        total, doubled, mirrored = agent.run("Look.", additional_args=given)
        assert "type object cannot cross" in seen(agent)[0]
    assert total == 7 and doubled.price.tolist() == [6, 8] and mirrored.tobytes() == b"\2\1"


def test_a_fresh_kernel_gets_the_tools_and_the_given_variables():
    with agent_for(
        "import os; os.abort()",
        "final_answer(price(item) + tip() + base)",
        tools=[price],
        options={"kernel": "python3", "tools": {"tip": lambda: 10}, "preload": "base = 100"},
    ) as agent:
        assert agent.run("Pay.", additional_args={"item": "tea"}) == 113
        assert "are lost" in seen(agent)[0]


def test_the_agents_own_final_answer_tool_is_used_and_needs_no_approval():
    class Shouting(FinalAnswerTool):
        def forward(self, answer):
            return answer.upper()

    with agent_for(
        "price('tea')",
        "import sys; sys.exit(0)",
        "final_answer(answer='done')",
        tools=[price, Shouting()],
        options={"approve": lambda name, arguments: False},
    ) as agent:
        assert agent.run("Shout.") == "DONE"
        assert "PermissionError" in seen(agent)[0]


@pytest.mark.parametrize("kernel", [None, "python3"])
def test_no_except_clause_swallows_the_answer(kernel):
    with CellkeepExecutor(kernel=kernel, timeout=20) as executor:
        executor("import contextlib, sys\nran = []")
        executor("def give():\n try: final_answer(1)\n except: ran.append('in a function')")
        for code in (
            "try: final_answer(1)\nexcept: final_answer(2)",
            "try: final_answer(1)\nexcept (OSError, BaseException): pass\nran.append('after')",
            "while True:\n try: give()\n except SystemExit: continue",
            "try: final_answer(1)\nfinally:\n try: 1 / 0\n except: pass\n ran.append('cleaned')",
            "with contextlib.suppress(BaseException): final_answer(1)",
            "with contextlib.suppress(BaseException): final_answer(1)\nfinal_answer(2)",
        ):
            given = executor(code)
            assert (given.output, given.is_final_answer) == (1, True), code
        with pytest.raises(InterpreterError, match="ZeroDivisionError"):
            executor("try: final_answer(1)\nfinally: 1 / 0")
        later = executor("try: sys.exit(3)\nexcept: ran.append('an exit')\nran")
        assert (later.output, later.is_final_answer) == ("['cleaned', 'an exit']", False)


def test_calls_from_threads_each_get_their_own_answer():
    with CellkeepExecutor() as executor, ThreadPoolExecutor(6) as threads:
        outputs = threads.map(executor, [f"final_answer({number})" for number in range(12)])
        assert [each.output for each in outputs] == list(range(12))


def test_an_executor_that_is_shared_with_a_managed_agent_says_so():
    with CellkeepExecutor() as executor:
        clerk = CodeAgent([], Scripted(), executor=executor, name="clerk", description="Counts.")
        model = Scripted("clerk('Count.')", "final_answer(None)")
        manager = CodeAgent([], model, executor=executor, managed_agents=[clerk])
        manager.run("Take stock.")
    assert "give each agent its own" in seen(manager)[0]


def test_the_manuals_example(run_manual):
    model = Scripted("import statistics\nfinal_answer(statistics.mean(prices()))")
    assert run_manual("smolagents", model=model)["answer"] == 3.75
