"""The drop-ins as AutoGen's agents, tools and component loader use them."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest
from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeExecutor
from autogen_ext.code_executors import docker, docker_jupyter, jupyter, local
from autogen_ext.models.replay import ReplayChatCompletionClient
from autogen_ext.tools.code_execution import PythonCodeExecutionTool
from cellkeep import autogen

pytestmark = pytest.mark.filterwarnings(
    "ignore:Using LocalCommandLineCodeExecutor", "ignore:.*approval"
)

ORIGINALS = [
    jupyter.JupyterCodeExecutor,
    local.LocalCommandLineCodeExecutor,
    docker.DockerCommandLineCodeExecutor,
    docker_jupyter.DockerJupyterCodeExecutor,
    docker_jupyter.DockerJupyterServer,
]
SETTINGS = [
    {"kernel_name": "ir", "timeout": 7, "output_dir": "out"},
    {"timeout": 7, "work_dir": "w", "functions_module": "kit", "cleanup_temp_files": False},
    {
        "image": "some-image",
        "container_name": "name",
        "timeout": 7,
        "work_dir": "w",
        "auto_remove": False,
        "stop_container": False,
        "functions_module": "kit",
        "extra_volumes": {"/a": {"bind": "/b", "mode": "ro"}},
        "extra_hosts": {"name": "127.0.0.2"},
        "init_command": "true",
        "delete_tmp_files": True,
    },
]


def through_json(component):
    return json.loads(component.dump_component().model_dump_json())


@pytest.mark.parametrize("original", ORIGINALS)
def test_arguments_and_defaults_are_autogens(original):
    def parameters(kind):
        listed = inspect.signature(kind).parameters.values()
        return [(p.name, p.kind, [] if p.default == () else p.default) for p in listed]

    theirs, ours = parameters(original), parameters(getattr(autogen, original.__name__))
    assert ours[: len(theirs)] == theirs
    assert {kind for _, kind, _ in ours[len(theirs) :]} == {inspect.Parameter.KEYWORD_ONLY}


@pytest.mark.parametrize(("original", "settings"), list(zip(ORIGINALS, SETTINGS, strict=False)))
def test_a_config_is_autogens_and_loads_again(original, settings):
    kind = getattr(autogen, original.__name__)
    dumped = through_json(kind(**settings))
    assert dumped["config"] == through_json(original(**settings))["config"]
    own = kind(**settings, compact=True, options={"grace": 1, "python": Path("/usr/bin/python3")})
    for config in (dumped, through_json(own)):
        loaded = CodeExecutor.load_component(config)
        assert type(loaded) is kind and through_json(loaded) == config
    assert config["config"]["options"] == {"grace": 1, "python": "/usr/bin/python3"}


def test_a_docker_jupyter_config_holds_its_server():
    server = autogen.DockerJupyterServer(custom_image_name="x", docker_env={"A": "1"}, closed=True)
    config = through_json(autogen.DockerJupyterCodeExecutor(server, atomic=True))
    assert config["config"]["jupyter_server"]["closed"] and config["config"]["atomic"]
    assert through_json(CodeExecutor.load_component(config)) == config


async def converse(executor, replies):
    model = ReplayChatCompletionClient([*(f"```python\n{code}\n```" for code in replies), "DONE"])
    agents = [AssistantAgent("analyst", model), CodeExecutorAgent("runner", code_executor=executor)]
    team = RoundRobinGroupChat(agents, termination_condition=TextMentionTermination("DONE"))
    async with executor:
        result = await team.run(task="Go.")
    return [message.content for message in result.messages if message.source == "runner"]


async def test_a_team_has_the_same_conversation(whole_prints):
    # Or the first kernel to plot may say that it is building the font cache.
    subprocess.run([sys.executable, "-c", "import matplotlib.font_manager"], check=True)
    replies = [
        "import pandas as pd\nsales = pd.DataFrame({'city': list('aab'), 'total': [1, 2, 4]})",
        "sales['totl']",
        "totals = sales.groupby('city').total.sum()\nprint(totals.to_dict())",
        "totals.plot.bar();",
    ]
    expected = await converse(jupyter.JupyterCodeExecutor(output_dir="a"), replies)
    found = await converse(autogen.JupyterCodeExecutor(output_dir="b"), replies)
    assert found == expected
    assert "KeyError: 'totl'" in found[1] and found[2] == "{'a': 3, 'b': 4}\n"
    assert next(Path("b").glob("*.png")).read_bytes() == next(Path("a").glob("*.png")).read_bytes()


async def test_a_team_outlasts_a_timeout_and_a_crash():
    executor = autogen.JupyterCodeExecutor(timeout=3, checkpoints=True, raise_on_timeout=False)
    replies = ["x = 42", "while True: pass", "import os; os.abort()", "x"]
    _, late, crash, answer = await converse(executor, replies)
    assert "exit code: 124" in late and "exit code: 134" in crash
    assert answer == "42"


async def test_a_tool_loaded_from_its_config_runs_code():
    config = through_json(PythonCodeExecutionTool(autogen.LocalCommandLineCodeExecutor(5, "w")))
    tool = PythonCodeExecutionTool.load_component(config)
    result = await tool.run_json({"code": "print(6 * 7)"}, CancellationToken())
    assert (result.success, result.output) == (True, "42\n")
