"""A session's steps."""

from typing import Any, Literal, NamedTuple


class Step(NamedTuple):
    """A block and the state that it left, or with `step` 0, a fresh kernel.

    `changes` is what it was seen to do, in a few words. One that is `held` can be returned to.
    """

    step: int
    parent: int | None
    language: str | None
    first_line: str
    status: str
    effect: Literal["kept", "undone", "lost", "not-run"]
    changes: str | None
    held: bool
    labels: list[str]


class History(list[Step]):
    """The steps by number. The session is at the `present` one, and `omitted` are not listed."""

    def __init__(self, answer: dict[str, Any]) -> None:
        super().__init__(Step(*(each[name] for name in Step._fields)) for each in answer["steps"])
        self.present: int = answer["present"]
        self.omitted: int = answer["omitted"]
