"""Skills' scripts, through ADK's own toolset."""

import pytest
from cellkeep.adk import CellkeepExecutor
from google.adk import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.skills import models
from google.adk.tools.skill_toolset import SkillToolset
from google.genai.types import Content, Part

pytestmark = pytest.mark.usefixtures("nothing_left")

LONG = "".join(f"{number}\n" for number in range(1, 50001))


def skill(name, scripts):
    return models.Skill(
        frontmatter=models.Frontmatter(name=name, description="A skill."),
        instructions="Run its scripts.",
        resources=models.Resources(
            scripts={path: models.Script(src=source) for path, source in scripts.items()}
        ),
    )


MAIN = "import helper, os; print(helper.NAME, os.getenv('SEEN')); os.environ['SEEN'] = 'yes'"
SKILLS = [
    skill("one", {"main.py": MAIN, "helper.py": "NAME = 'one'"}),
    skill("two", {"main.py": MAIN, "helper.py": "NAME = 'two'"}),
    skill(
        "other",
        {
            "long.sh": "seq 50000",
            "long.py": "for n in range(50000): print(n + 1)\nopen('made', 'w').write('x' * 10**6)",
            "quiet.py": "import warnings; warnings.warn('careful')",
            "fails.py": "print('so far'); 1 / 0",
            "fails.sh": "seq 50000; exit 3",
            "crashes.py": "import os; os.abort()",
        },
    ),
]


class Scripted(BaseLlm):
    model: str = "scripted"
    replies: list

    async def generate_content_async(self, llm_request, stream=False):
        part = self.replies.pop(0) if self.replies else Part(text="done")
        yield LlmResponse(content=Content(role="model", parts=[part]))


def script(name, path):
    arguments = {"skill_name": name, "file_path": f"scripts/{path}"}
    return Part.from_function_call(name="run_skill_script", args=arguments)


def block(code):
    return Part(text=f"```python\n{code}\n```")


async def answers_to(executor, *replies):
    agent = Agent(
        name="analyst",
        model=Scripted(replies=list(replies)),
        code_executor=executor,
        tools=[SkillToolset(SKILLS, save_output_artifacts=True)],
    )
    events = await InMemoryRunner(agent).run_debug("Go.", quiet=True)
    parts = [part for event in events if event.content for part in event.content.parts]
    return [
        part.function_response.response if part.function_response else part.code_execution_result
        for part in parts
        if part.function_response or part.code_execution_result
    ]


async def test_each_script_has_a_fresh_process_and_spares_the_kernel():
    with CellkeepExecutor() as executor:
        _, one, two, crash, after = await answers_to(
            executor,
            block("import os; os.environ['SEEN'] = 'in the kernel'; x = 4242"),
            script("one", "main.py"),
            script("two", "main.py"),
            script("other", "crashes.py"),
            block("x, os.environ['SEEN']"),
        )
    assert (one["stdout"], two["stdout"]) == ("one None\n", "two None\n")
    assert crash["status"] == "error" and "SIGABRT" in crash["stderr"]
    assert after.output.strip().endswith("(4242, 'in the kernel')")


@pytest.mark.parametrize("stateful", [True, False])
async def test_output_is_whole_and_the_status_is_the_scripts(stateful):
    paths = "long.sh", "long.py", "fails.sh", "fails.py", "quiet.py"
    with CellkeepExecutor(stateful=stateful) as executor:
        answers = await answers_to(executor, *(script("other", path) for path in paths))
    assert [each["status"] for each in answers] == ["success"] * 2 + ["error"] * 2 + ["success"]
    for long in answers[:3]:
        assert long["stdout"].split() == LONG.split()
    assert len(answers[1]["saved_artifacts"]) == 1
    assert answers[3]["stdout"] == "so far\n" and "ZeroDivisionError" in answers[3]["stderr"]
