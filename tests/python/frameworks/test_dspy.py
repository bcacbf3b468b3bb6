import asyncio
from concurrent.futures import ThreadPoolExecutor

import cellkeep
import dspy
import pydantic
import pytest
from cellkeep.dspy import CellkeepExecutor
from dspy.primitives.code_interpreter import CodeExecutionError, CodeInterpreterError, FinalOutput
from dspy.utils import DummyLM

pytestmark = pytest.mark.usefixtures("nothing_left")


def scripted(*blocks):
    return DummyLM([{"plan": "Next.", "code": f"```python\n{code}\n```"} for code in blocks])


def price(item: str) -> int:
    """Gives a price."""
    return {"tea": 3, "cake": 4}[item]


async def tip() -> int:
    """Gives the tip."""
    return 10


@pytest.mark.parametrize("waits", [True, False], ids=["call", "acall"])
def test_a_module_goes_on_after_a_crash(closed, waits):
    model = scripted(
        "bill = [price(item) for item in items] + [tip()]\nmood = llm_query('How is it?')\nbill",
        "print('so far'); bill.clear(); import os; os.abort()",
        "price('soup')",
        "SUBMIT(total=sum(bill))",
        "SUBMIT(sum(bill), mood=mood)",
    )
    rlm = dspy.RLM(
        "items: list[str] -> total: int, mood",
        tools=[price, tip],
        sub_lm=DummyLM([{"answer": "splendid"}]),
        interpreter_factory=CellkeepExecutor.factory(**closed),
    )
    with dspy.context(lm=model):
        items = ["tea", "cake"]
        prediction = rlm(items=items) if waits else asyncio.run(rlm.acall(items=items))
    first, crash, error, partial, _ = [step["output"] for step in prediction.trajectory]
    assert first == "[3, 4, 10]"
    assert "so far" in crash and "SIGABRT" in crash and "restored" in crash
    assert "KeyError" in error and "mood" in partial
    assert prediction.total == 17 and "splendid" in prediction.mood
    assert "live Python kernel" in str(model.history[0]["messages"])


def test_parallel_calls_each_have_a_kernel_and_their_own_model():
    rlm = dspy.RLM("name -> answer", interpreter_factory=CellkeepExecutor)

    def ask(name):
        steps = [{"plan": "Ask.", "code": "SUBMIT(name + llm_query('Who?'))"}, {"I": name * 2}]
        with dspy.context(lm=DummyLM(steps)):
            return rlm(name=name).answer

    with ThreadPoolExecutor() as threads:
        for name, answer in zip("xyz", threads.map(ask, "xyz"), strict=True):
            assert answer.startswith(name) and name * 2 in answer


class Bill(pydantic.BaseModel):
    total: int


def test_code_can_use_dspy_itself_with_the_callers_model():
    class Pay(dspy.Signature):
        bill: Bill = dspy.InputField()
        paid: Bill = dspy.OutputField()

    model = scripted(
        "import dspy\nextra = dspy.Predict('question -> tip: int')(question='How much?').tip",
        "import os; os.abort()",
        "SUBMIT({'total': bill['total'] + extra + price(item='tea')})",
    )
    factory = CellkeepExecutor.factory(timeout=300)
    rlm = dspy.RLM(Pay, tools=[price], sub_lm=DummyLM([{"tip": 10}]), interpreter_factory=factory)
    with dspy.context(lm=model):
        assert rlm(bill=Bill(total=100)).paid == Bill(total=113)


def test_the_interface():
    with pytest.raises(cellkeep.InvalidError, match="colour"):
        CellkeepExecutor.factory(colour="red")
    with CellkeepExecutor(tools={"tip": tip}) as interpreter:
        interpreter.tools.update(price=price, bills=lambda: [Bill(total=1)])
        assert interpreter.execute("bills(), tip()") == "([{'total': 1}], 10)"
        assert interpreter.execute("x = price(item)", {"item": "tea"}) is None
        assert interpreter.execute("SUBMIT(x)") == FinalOutput({"output": 3})
        guarded = "try: SUBMIT(1)\nexcept: SUBMIT(2)"
        assert interpreter.execute(guarded) == FinalOutput({"output": 1})
        with pytest.raises(SyntaxError):
            interpreter.execute("x +")
        with pytest.raises(CodeExecutionError, match="type object"):
            interpreter.execute("SUBMIT(object())")
        with pytest.raises(CodeExecutionError, match="NameError"):
            del interpreter.tools["price"]
            interpreter.execute("price('tea')")
        with ThreadPoolExecutor(6) as threads:
            outputs = threads.map(lambda n: interpreter.execute("n", {"n": n}), range(12))
            assert list(outputs) == [str(number) for number in range(12)]
    with pytest.raises(CodeInterpreterError, match="shut down"):
        interpreter.execute("1")


def test_lost_variables_end_the_session():
    interpreter = CellkeepExecutor(checkpoints=False)
    with pytest.raises(CodeInterpreterError, match="are lost") as raised:
        interpreter.execute("import os; os.abort()")
    assert raised.type is CodeInterpreterError


def test_the_manuals_example(run_manual):
    assert run_manual("DSPy", model=scripted("SUBMIT(len(text.split()))"))["words"] == 3
