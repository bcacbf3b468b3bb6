"""What the adapters for agent frameworks share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ._options import Options
from ._results import Result
from ._tools import Approve, Tools


class Keywords(Options, total=False):
    """All that an executor takes."""

    tools: Tools | None
    approve: Approve | None


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around a framework's imports, to say how to get it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}: install cellkeep with the extra [{extra}]", name=error.name
        ) from error


def leaving_nothing(options: Mapping[str, Any]) -> dict[str, Any]:
    """The user's options, with temporary folders in place of those that they do not name."""
    return {"temporary_work_dir": True, "temporary_output_dir": True, **options}


def report(result: Result) -> str:
    """The text for a model, which is never empty, and never hides a failure."""
    return result.output or f"[cellkeep: no output; exit code {result.exit_code}]\n"
