"""Saving a session to a file, and what a resume brought back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._files import AnyPath
from ._operations import Operation, read_answer


@dataclass(frozen=True)
class SaveReport:
    """`left_out` has the reason for each thing that was not saved, or has not come back.

    `exact` is whether the session's image was saved or used. `not_portable`, after a save, has what
    a resume without the image would lack.
    """

    path: Path
    variables: int
    files: int
    left_out: dict[str, str]
    note: str
    exact: bool = False
    why_not_exact: str | None = None
    not_portable: dict[str, str] = field(default_factory=dict)


def reasons(items: list[dict[str, str]]) -> dict[str, str]:
    return {each["name"]: each["reason"] for each in items}


def report_from(answer: dict[str, Any], lacking: str) -> SaveReport:
    return SaveReport(
        path=Path(answer["path"]),
        variables=answer["variables"],
        files=answer["files"],
        left_out=reasons(answer[lacking]),
        note=answer["note"],
        exact=answer["exact"],
        why_not_exact=answer["why_not_exact"],
        not_portable=reasons(answer.get("not_portable", [])),
    )


def save(path: AnyPath, with_work_dir: bool, portable: bool) -> Operation[SaveReport]:
    return Operation(
        "save",
        lambda data: report_from(read_answer(data), "not_saved"),
        target=Path(path).absolute(),
        with_work_dir=bool(with_work_dir),
        portable=bool(portable),
    )
