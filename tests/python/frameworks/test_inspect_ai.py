"""Whole evaluations, with a scripted model."""

import cellkeep
import pytest
from cellkeep.inspect_ai import CellkeepSandbox, cellkeep_sandbox, run_python
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import sandbox

pytestmark = pytest.mark.usefixtures("nothing_left")


@pytest.fixture(autouse=True)
def quiet(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_DISPLAY", "none")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def scripted(*calls):
    """It makes those calls, and then repeats the last one's result."""

    def answer(messages, *settings):
        results = [message for message in messages if message.role == "tool"]
        if len(results) < len(calls):
            output = ModelOutput.for_tool_call("mockllm/model", *calls[len(results)])
        else:
            output = ModelOutput.from_content("mockllm/model", results[-1].text)
        output.usage = ModelUsage()  # Or Inspect would download a tokenizer.
        return output

    return get_model("mockllm/model", custom_outputs=answer)


def python(code):
    return "run_python", {"code": code}


@scorer(metrics=[mean()])
def value_of_total():
    async def score(state, target):
        result = await sandbox().as_type(CellkeepSandbox).run_python("total")
        return Score(value=float(result.output.strip() == target.text))

    return score


def test_each_sample_has_its_own_variables_and_files_which_all_tools_share():
    samples = [
        Sample("Add.", target=str(n + 11), files={"in.txt": f"{n}\n"}, setup="echo 1 >>/tmp/more")
        for n in range(3)
    ]
    model = scripted(
        python("numbers.append(int(open('in.txt').read()))"),
        ("bash", {"command": "cat /tmp/more >>copy"}),
        python("import ctypes; ctypes.string_at(0)"),
        python("total = sum(numbers) + int(open('copy').read())"),
        python("from IPython.display import Image; Image(b'\\x89PNG\\r\\n\\x1a\\n', format='png')"),
    )
    task = Task(
        samples,
        solver=[use_tools(run_python(), bash()), generate()],
        scorer=value_of_total(),
        sandbox=cellkeep_sandbox(preload="numbers = [10]"),
    )
    (log,) = eval(task, model)
    assert log.status == "success", log.error
    assert [sample.score.value for sample in log.samples] == [1.0] * 3
    results = [message for message in log.samples[0].messages if message.role == "tool"]
    assert "restored" in results[2].text
    assert [part.type for part in results[4].content] == ["text", "image"]
    assert read_eval_log(log.location).eval.sandbox == task.sandbox


def test_the_manuals_example(run_manual):
    model = scripted(python("x = 6"), python("x * 7"))
    (log,) = run_manual("Inspect", model=model)["logs"]
    assert log.results.scores[0].metrics["accuracy"].value == 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"work_dir": "."}, "cannot share a work directory"),
        ({"secret": {"KEY": "value"}}, "its log"),
        ({"url": "http://127.0.0.1", "token": "value"}, "its log"),
        ({"timeout": "soon"}, "timeout"),
    ],
)
def test_options_that_would_go_wrong_are_refused_at_once(options, complaint):
    with pytest.raises(cellkeep.InvalidError, match=complaint):
        cellkeep_sandbox(**options)
