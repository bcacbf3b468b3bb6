"""What the adapters for agent frameworks share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ._errors import InvalidError, UnavailableError
from ._options import Options
from ._results import Result
from ._tools import Approve, Tools

ON_THE_HOST = "sandbox=False, with which a model's code can reach all that you can"


class Keywords(Options, total=False):
    """All that an executor takes."""

    tools: Tools | None
    approve: Approve | None
    url: str | None
    token: str | None


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around a framework's imports, to say how to get it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}: install cellkeep with the extra [{extra}]", name=error.name
        ) from error


def with_defaults(options: Mapping[str, Any]) -> dict[str, Any]:
    """The user's options, with temporary folders, and a sandbox unless they name another place."""
    given = {name: value for name, value in options.items() if value is not None}
    if not ({"sandbox", "url"} & given.keys() or given.get("docker") or given.get("kubernetes")):
        if "connection_file" in given:
            raise InvalidError(
                f"no sandbox can close a kernel that is already running; it needs {ON_THE_HOST}"
            )
        given["sandbox"] = True
    return {"temporary_work_dir": True, "temporary_output_dir": True, **given}


@contextmanager
def naming_other_places() -> Iterator[None]:
    """Around a start. The user may not have asked for a sandbox, or know how to do without."""
    try:
        yield
    except UnavailableError as error:
        if "sandbox" not in str(error):
            raise
        raise UnavailableError(
            f"{error}\nTo do without a sandbox, give docker=True, or else {ON_THE_HOST}."
        ) from None


def report(result: Result) -> str:
    """The text for a model, which is never empty, and never hides a failure.

    It tells of changes if a table or an array is among them.
    """
    text = result.output
    if any("shape" in (each.after or each.before or ()) for each in result.changes):
        remarks = " ".join(filter(None, (result.note, result.changes_summary)))
        text = text.removesuffix(f"[cellkeep: {result.note}]\n")
        text += "\n" if text and not text.endswith("\n") else ""
        return f"{text}[cellkeep: {remarks}]\n"
    return text or f"[cellkeep: no output; exit code {result.exit_code}]\n"
