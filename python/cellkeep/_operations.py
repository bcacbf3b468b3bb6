"""What an executor can be asked to do, wherever it is.

An operation has the name and the arguments of a request to a session (servers/socket/queued.c), so
a server is sent it as it stands. `_local_calls.py` has the C call for each name.
"""

import json
import operator
import sys
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from typing import Any, Generic, TypeVar

from ._blocks import Block
from ._errors import InvalidError
from ._results import Event, Result, result_from

T = TypeVar("T")


class Query(IntEnum):
    KERNEL_INFO = 0
    COMPLETE = 1
    INSPECT = 2
    IS_COMPLETE = 3
    VARIABLES = 4
    CHECKPOINT = 5
    CHECKPOINTS = 6
    ROLLBACK = 7
    DROP_CHECKPOINT = 8
    HISTORY = 9
    ROLLBACK_TO_STEP = 10
    WIDGETS = 11


class Operation(Generic[T]):
    """`read` makes the value from the answer's bytes, or from a fork's handle.

    The argument `text` is a request's body, and the others are the fields of its header.
    """

    value: T

    def __init__(self, name: str, read: Callable[[Any], T], /, **arguments: Any) -> None:
        self.name = name
        self.read = read
        self.arguments = arguments
        # What the handle needs for as long as the operation lasts.
        self.kept: Any = None
        self.wants_events = False
        self.events: deque[Event] = deque()
        self.finished = False
        self.error: Exception | None = None

    def outcome(self) -> T:
        if self.error:
            raise self.error
        return self.value


def read_answer(data: Any) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(str(data, "utf-8", "replace"))
    answer.pop("status", None)  # Any but "ok" is an error instead.
    return answer


def plain(name: str) -> Operation[None]:
    return Operation(name, lambda data: None)


def execute(block: Block) -> Operation[Result]:
    return Operation(
        "execute",
        lambda data: result_from(json.loads(str(data, "utf-8"))),
        text=block.code,
        language=block.language,
        timeout=block.timeout,
        atomic=block.atomic,
        comment=block.comment,
    )


def query(kind: Query, label: str | None = None, step: int = 0) -> Operation[dict[str, Any]]:
    return Operation("query", read_answer, query=kind, text=label, cursor=natural(step, "a step"))


def rollback(label: str | None, step: int | None) -> Operation[dict[str, Any]]:
    if (label is None) == (step is None):
        raise InvalidError("a rollback needs either a checkpoint's label or a step")
    return (
        query(Query.ROLLBACK, label) if step is None else query(Query.ROLLBACK_TO_STEP, step=step)
    )


def natural(number: int | None, name: str) -> int | None:
    """ctypes would wrap one that is out of range around."""
    if number is None:
        return None
    if not 0 <= operator.index(number) <= sys.maxsize:
        raise InvalidError(f"{name} cannot be {number}")
    return operator.index(number)


def fork(isolated: bool, seed: int | None, step: int | None = None) -> Operation[Any]:
    return Operation(
        "fork",
        lambda handle: handle,
        isolated=bool(isolated),
        seed=natural(seed, "a seed"),
        step=natural(step, "a step"),
    )
