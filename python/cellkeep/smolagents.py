"""An executor for smolagents: `CodeAgent(executor=CellkeepExecutor())`."""

from __future__ import annotations

from collections.abc import Callable
from keyword import iskeyword
from typing import TYPE_CHECKING, Any

from ._adapters import Keywords, needs_extra, report
from ._answering import AnsweringKernel
from ._errors import InvalidError
from ._results import Result
from ._tools import Tool

with needs_extra("smolagents"):
    from smolagents.agent_types import AgentType
    from smolagents.default_tools import FinalAnswerTool
    from smolagents.local_python_executor import CodeOutput, InterpreterError, PythonExecutor

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["CellkeepExecutor"]


def unwrapped(value: Any) -> Any:
    """The kernel need not have smolagents, and so cannot be given its types."""
    return value.to_raw() if isinstance(value, AgentType) else value


def is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not iskeyword(name)


def as_tool(tool: Any) -> Tool:
    """A tool or a managed agent, with the parameters that the model's prompt shows."""
    # Which ones may be left out is for the tool itself to say.
    signature = ", ".join(f"{name}=..." for name in tool.inputs)
    return Tool(
        lambda *args, **kwargs: unwrapped(tool(*args, **kwargs)),
        f"({signature})" if all(map(is_name, tool.inputs)) else "(*args, **kwargs)",
        tool.description,
    )


def logs_and_value(result: Result) -> tuple[str, str | None]:
    """smolagents shows the model the value of the last expression apart from what was printed."""
    for output in result.outputs:
        if output["output_type"] == "execute_result":
            value = "".join(output["data"].get("text/plain", ""))
            if result.output.endswith(value + "\n"):
                return result.output.removesuffix(value + "\n"), value
    return result.output, None


class CellkeepExecutor(PythonExecutor):
    """Runs an agent's code in a kernel, and its tools and managed agents here."""

    def __init__(self, **options: Unpack[Keywords]) -> None:
        self._kernel = AnsweringKernel("final_answer", options)
        self._final_answer: Callable[..., Any] = FinalAnswerTool()
        self._variables: dict[str, Any] = {}
        self._lacks_variables = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End all that runs. The next use starts a fresh kernel."""
        self._lacks_variables = True
        self._kernel.executor.stop()

    def cleanup(self) -> None:
        """What an agent calls at the end of its `with` statement."""
        self.stop()

    def send_tools(self, tools: dict[str, Any]) -> None:
        others = dict(tools)
        with self._kernel.turn():
            self._final_answer = others.pop("final_answer", self._final_answer)
            self._kernel.offer({name: as_tool(tool) for name, tool in others.items()})

    def send_variables(self, variables: dict[str, Any]) -> None:
        with self._kernel.turn():
            self._set(variables)
            self._variables.update(variables)

    def _set(self, variables: dict[str, Any]) -> None:
        for name, value in variables.items():
            self._kernel.executor.set(name, unwrapped(value))

    def __call__(self, code_action: str) -> CodeOutput:
        with self._kernel.turn() as executor:
            if self._lacks_variables:
                self._set(self._variables)
            result = executor.run(code_action)
            self._lacks_variables = result.state == "lost"
            if not result.ok:
                raise InterpreterError(report(result))
            try:
                answer = self._kernel.answer_of(result)
            except InvalidError as error:
                raise InterpreterError(f"{result.output}final_answer failed: {error}") from None
        if answer:
            args, kwargs = answer
            return CodeOutput(self._final_answer(*args, **kwargs), result.output, True)
        logs, value = logs_and_value(result)
        return CodeOutput(value, logs, False)
