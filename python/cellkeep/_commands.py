"""A block's output as it was printed, for frameworks that parse it."""

from contextlib import aclosing, closing
from dataclasses import dataclass, field
from pathlib import Path

from ._async import AsyncExecutor
from ._base import BaseExecutor
from ._blocks import Block
from ._results import Event, Result
from ._sync import Executor


@dataclass
class Command:
    """What a command printed. It has no result if it was stopped for printing too much."""

    printed: list[Event] = field(default_factory=list)
    size: int = 0
    result: Result | None = None

    def add(self, event: Event) -> None:
        self.result = event.result
        if event.type in ("stdout", "stderr"):
            self.printed.append(event)
            self.size += len(event.text)

    def text(self, stream: str | None = None) -> str:
        return "".join(event.text for event in self.printed if stream in (None, event.type))


def remove_saved_output(executor: BaseExecutor) -> None:
    """Overlong output is also put in a file, which nobody is told of and would fill the disk."""
    result = executor.last_result
    if result and result.truncated and (folder := executor.describe()["output_dir"]):
        for path in Path(folder).glob(f"cellkeep-{result.index}-*.txt"):
            if str(path) in result.output:
                path.unlink(missing_ok=True)


def follow(executor: Executor, block: Block, limit: int) -> Command:
    """Runs the block, and stops it once it has printed more than `limit` characters."""
    command = Command()
    try:
        with closing(executor.stream(block)) as events:
            for event in events:
                command.add(event)
                if command.size > limit:
                    break
        return command
    finally:
        remove_saved_output(executor)


async def follow_async(executor: AsyncExecutor, block: Block, limit: int) -> Command:
    command = Command()
    try:
        async with aclosing(executor.stream(block)) as events:
            async for event in events:
                command.add(event)
                if command.size > limit:
                    break
        return command
    finally:
        remove_saved_output(executor)
