"""One file for each display, where cellkeep saves every form of it."""

from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from .. import AsyncExecutor, Result
from ._common import delete

# The two that AutoGen saves come first.
PREFERRED = (".png", ".html", ".jpg", ".svg", ".pdf")


def rank(path: Path) -> int:
    return PREFERRED.index(path.suffix) if path.suffix in PREFERRED else len(PREFERRED)


def keep_one_file_each(result: Result, displays: Iterable[list[Path]]) -> Result:
    """`displays` has each display's files. All but the best go, from the disk and the result."""
    spare = {path for files in displays for path in sorted(files, key=rank)[1:]}
    if not spare:
        return result
    delete(spare)
    mentions = {f"[saved {path}]" for path in spare}
    output = "\n".join(line for line in result.output.split("\n") if line not in mentions)
    for path in spare:  # A chart's line names all its files, the picture first.
        output = output.replace(f" and {path}", "")
    files = [path for path in result.files if path not in spare]
    return replace(result, files=files, output=output)


async def run_with_one_file_each(
    executor: AsyncExecutor, code: str, language: str | None
) -> Result:
    """Only the events say which files belong to one display."""
    displays: list[list[Path]] = []
    async with aclosing(executor.stream(code, language)) as events:
        async for event in events:
            if len(event.files) > 1:
                displays.append(event.files)
    assert event.result
    return keep_one_file_each(event.result, displays)
