"""Exporting what an executor has run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ._files import AnyPath
from ._operations import Operation, read_answer


class InputFile(NamedTuple):
    """A file as a step first read it, and whether it has `changed` since."""

    path: Path
    size: int
    sha256: str | None
    changed: bool


class Difference(NamedTuple):
    """What a cell, counted from 1, did in the replay; for text, the first lines that differ."""

    cell: int
    step: int | None
    difference: str
    recorded: str | None
    replayed: str | None


@dataclass(frozen=True)
class ExportReport:
    """The fields after `note` are those of a clean export. `verified` is None without a replay."""

    path: Path
    complete: bool
    note: str
    steps: list[int] = field(default_factory=list)
    packages: dict[str, str] = field(default_factory=dict)
    inputs: list[InputFile] = field(default_factory=list)
    verified: bool | None = None
    differences: list[Difference] = field(default_factory=list)


def report_from(path: Path, answer: dict[str, Any]) -> ExportReport:
    return ExportReport(
        path,
        answer["complete"],
        answer["note"],
        answer.get("steps", []),
        answer.get("packages", {}),
        [
            InputFile(Path(each["path"]), each["size"], each["sha256"], each["changed"])
            for each in answer.get("inputs", [])
        ],
        answer.get("verified"),
        [Difference(*map(each.get, Difference._fields)) for each in answer.get("differences", [])],
    )


def export(path: AnyPath, clean: bool, verify: bool) -> Operation[ExportReport]:
    target = Path(path).absolute()
    return Operation(
        "report",
        lambda data: report_from(target, read_answer(data)),
        target=target,
        clean=bool(clean or verify),
        verify=bool(verify),
    )
