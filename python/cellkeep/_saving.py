"""Saving a session to a file, and what a resume brought back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._files import AnyPath, c_path
from ._handle import Operation, read_answer
from ._native import Owned, lib


@dataclass(frozen=True)
class SaveReport:
    """`left_out` has the reason for each thing that was not saved, or has not come back."""

    path: Path
    variables: int
    files: int
    left_out: dict[str, str]
    note: str


def report_from(answer: dict[str, Any], lacking: str) -> SaveReport:
    left_out = {each["name"]: each["reason"] for each in answer[lacking]}
    return SaveReport(
        Path(answer["path"]), answer["variables"], answer["files"], left_out, answer["note"]
    )


def save(path: AnyPath, with_work_dir: bool) -> Operation[SaveReport]:
    def read(done: Owned) -> SaveReport:
        return report_from(read_answer(done), "not_saved")

    target = c_path(Path(path).absolute())
    return Operation(read, lib.cellkeep_executor_begin_save, target, with_work_dir, None, 0)
