"""What comes back from a block: events while it runs, and a result when it ends."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from ._native import Owned, call, lib

EventType = Literal[
    "done", "stdout", "stderr", "display", "update", "clear", "error", "note", "input", "progress"
]
EVENT_TYPES: dict[int, EventType] = dict(enumerate(get_args(EventType)))


class CodeError(NamedTuple):
    """The class and message of the exception that ended a block."""

    name: str
    value: str


class ToolCall(NamedTuple):
    """A call that a block made. `arguments` is JSON, cut short if it is long."""

    name: str
    arguments: str
    status: Literal["ok", "error", "refused", "unanswered"]
    duration_ms: float


class Change(NamedTuple):
    """What a block was seen to do to one variable. `before` and `after` outline its value."""

    name: str
    change: Literal["added", "removed", "changed"]
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    summary: str


@dataclass(frozen=True)
class Result:
    """How a block ended, what it showed, and what became of the state."""

    index: int
    language: str
    status: Literal["ok", "error", "timeout", "cancelled", "died", "unsupported"]
    exit_code: int
    state: Literal["none", "kept", "restored", "lost"]
    output: str
    truncated: bool
    files: list[Path]
    changed_files: list[Path]
    changed_files_complete: bool
    error: CodeError | None
    outputs: list[dict[str, Any]] = field(repr=False)
    duration_ms: float
    note: str | None
    not_restored: list[str]
    execution_count: int | None
    code_file: Path | None
    _fields: dict[str, Any] = field(repr=False, compare=False)
    unprotected: str | None = None
    exited: bool = False
    effect: Literal["kept", "undone", "lost", "not-run"] = "kept"
    deleted_files: list[Path] = field(default_factory=list)
    copy_problems: list[dict[str, str]] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    tool_calls_omitted: int = 0
    file_undo: dict[str, Any] | None = None
    files_unprotected: str | None = None
    earlier_output: str | None = None
    parent: int | None = None
    changes: list[Change] = field(default_factory=list, repr=False)
    changes_omitted: int | None = None
    changes_summary: str | None = None

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    def to_json(self) -> str:
        """Every field, as `cellkeep run --json` prints it."""
        return json.dumps(self._fields)


class Rollback(list[str]):
    """What a rollback did not bring back. Its `note` tells what became of the files.

    It went to `step` from the step `left`. If `left_is_held`, a rollback to that undoes it.
    """

    def __init__(self, answer: dict[str, Any]) -> None:
        super().__init__(answer["not_restored"])
        self.step: int = answer["step"]
        self.left: int = answer["left"]
        self.left_is_held: bool = answer["left_is_held"]
        self.note: str | None = answer.get("note")
        self.file_undo: dict[str, Any] | None = answer.get("file_undo")


@dataclass(frozen=True)
class Event:
    """Something that a running block showed. The last, of type "done", has the result."""

    type: EventType
    text: str = ""
    data: dict[str, Any] | None = field(default=None, repr=False)
    files: list[Path] = field(default_factory=list)
    result: Result | None = None


def result_from(fields: dict[str, Any]) -> Result:
    values: dict[str, Any] = {name: fields.get(name) for name in Result.__dataclass_fields__}
    error, code_file = fields["error"], fields["code_file"]
    values.update(
        files=[Path(path) for path in fields["files"]],
        changed_files=[Path(path) for path in fields["changed_files"]],
        deleted_files=[Path(path) for path in fields["deleted_files"]],
        error=error and CodeError(error["name"], error["value"]),
        code_file=code_file and Path(code_file),
        tool_calls=[ToolCall(**each) for each in fields["tool_calls"]],
        changes=[Change(**each) for each in fields.get("changes", ())],
        _fields=fields,
    )
    return Result(**values)


def native_result(result: Result | None) -> Owned | None:
    if result is None:
        return None
    data = result.to_json().encode()
    return Owned(call(lib.cellkeep_result_from_json, data, len(data)), lib.cellkeep_result_free)
