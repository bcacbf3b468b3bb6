"""An unpickler that goes on past what it cannot make, and knows which objects that has spoilt.

It is the standard library's own in Python, and far slower than the one in C. So it takes over only
once a variable has failed.
"""

from __future__ import annotations

import pickle
from collections import defaultdict
from typing import Any, Callable

ALL_SINCE_MARK = 0
# How many items each of these takes from the stack, to make a new one or to fill the one below.
MAKERS = {
    pickle.REDUCE: 2,
    pickle.NEWOBJ: 2,
    pickle.NEWOBJ_EX: 3,
    pickle.STACK_GLOBAL: 2,
    pickle.TUPLE1: 1,
    pickle.TUPLE2: 2,
    pickle.TUPLE3: 3,
    pickle.TUPLE: ALL_SINCE_MARK,
    pickle.FROZENSET: ALL_SINCE_MARK,
    pickle.READONLY_BUFFER: 1,
}
FILLERS = {
    pickle.BUILD: 1,
    pickle.APPEND: 1,
    pickle.SETITEM: 2,
    pickle.APPENDS: ALL_SINCE_MARK,
    pickle.SETITEMS: ALL_SINCE_MARK,
    pickle.ADDITEMS: ALL_SINCE_MARK,
}
TEXTS = (
    pickle.SHORT_BINUNICODE,
    pickle.BINUNICODE,
    pickle.BINUNICODE8,
    pickle.SHORT_BINBYTES,
    pickle.BINBYTES,
    pickle.BINBYTES8,
    pickle.BYTEARRAY8,
)
ATOMS = frozenset((str, bytes, int, float, bool, type(None)))
Base: Any = pickle._Unpickler


class Missing:
    """Stands for an object that could not be made."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def combining(opcode: bytes, count: int, fills: bool) -> Callable[[Salvager], None]:
    def step(self: Salvager) -> None:
        stack = self.stack if count else self.metastack[-1]
        parts = self.stack[-count:]
        height = len(stack) - count
        involved = [*parts, stack[height - 1]] if fills else parts
        failure = next((each.reason for each in involved if type(each) is Missing), None)
        if failure is None:
            try:
                Base.dispatch[opcode[0]](self)
            except (Exception, SystemExit) as error:
                failure = describe(error)
        if failure is not None:
            if self.stack is not stack:
                self.pop_mark()
            stack[height:] = [] if fills else [Missing(failure)]
            self.spoil(stack[-1], failure)
        for part in parts:
            self.note_holder(part, stack[-1])
        if opcode == pickle.TUPLE2:
            self.latest_pair = parts

    return step


def checking_text(opcode: bytes) -> Callable[[Salvager], None]:
    def step(self: Salvager) -> None:
        Base.dispatch[opcode[0]](self)
        text = self.stack[-1]
        for marker, reason in self.markers.items():
            if (marker if type(text) is str else marker.encode()) in text:
                self.stack[-1] = Missing(reason)

    return step


def pop(self: Salvager) -> None:
    """A state's setter gets a pair of the object and its state, and its result is dropped."""
    if len(self.stack) > 1 and self.latest_pair[0] is self.stack[-2]:
        for part in (self.latest_pair[1], self.stack[-1]):
            self.note_holder(part, self.stack[-2])
    Base.dispatch[pickle.POP[0]](self)


class Salvager(Base):  # type: ignore[misc]
    dispatch = {  # noqa: RUF012
        **Base.dispatch,
        **{code[0]: combining(code, count, False) for code, count in MAKERS.items()},
        **{code[0]: combining(code, count, True) for code, count in FILLERS.items()},
        **{code[0]: checking_text(code) for code in TEXTS},
        pickle.POP[0]: pop,
    }

    def __init__(self, file: Any, buffers: Any) -> None:
        super().__init__(file, buffers=buffers)
        # Text that stands where a secret is not to be had, and what to say of it.
        self.markers: dict[str, str] = {}
        self.latest_pair: list[Any] = [self, self]
        # By id. Both keep their objects alive, so that no id is used again.
        self.spoilt: dict[int, tuple[Any, str]] = {}
        self.holders: dict[int, list[tuple[Any, Any]]] = defaultdict(list)

    def spoil(self, value: Any, reason: str) -> None:
        waiting = [value]
        while waiting:
            each = waiting.pop()
            if id(each) not in self.spoilt and type(each) not in ATOMS:
                self.spoilt[id(each)] = each, reason
                waiting += [holder for _, holder in self.holders.pop(id(each), ())]

    def note_holder(self, part: Any, holder: Any) -> None:
        if id(part) in self.spoilt:
            self.spoil(holder, self.spoilt[id(part)][1])
        elif type(part) not in ATOMS:
            self.holders[id(part)].append((part, holder))

    def load_whole(self) -> Any:
        """A Missing unless all that the value leads to was made."""
        pair = self.load()
        return Missing(self.spoilt[id(pair)][1]) if id(pair) in self.spoilt else pair[1]
