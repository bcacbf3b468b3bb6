"""The variables as one run of bytes: the size of an index, the index in JSON, and its pieces."""

from __future__ import annotations

import json
import mmap
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Iterator

SIZE_BYTES = 8
# The caller sends this after the last piece, once the whole file has passed its checksums.
VERIFIED = b"\x01"
STEP = 1 << 20
# As pickles and NumPy's arrays of text hold a secret.
ENCODINGS = ("utf-8", "utf-32-le")

# The kinds of entry. Format 1 has only the first two.
VARIABLE = "variable"
RANDOM_STATE = "random_state"
ENVIRONMENT = "environment"
MODULE_VALUE = "module_value"
OUTPUT = "output"
SET_ORDER = "set_order"
# An earlier save is kept as long as it has one of these that the session lacks.
PRECIOUS = (VARIABLE, ENVIRONMENT, MODULE_VALUE)


@dataclass
class Entry:
    """A variable, or another value of the session's."""

    name: str
    kind: str
    # Its pickle and then that pickle's buffers. Each is a list of runs of bytes.
    pieces: list[list[Any]]
    # Where a secret was blanked: "piece", "offset", "size", "name" and "encoding".
    blanks: list[dict[str, Any]] = field(default_factory=list)


def title_of(kind: str, name: str) -> str:
    """What a report calls an entry."""
    titles = {
        RANDOM_STATE: f"the random state of {name}",
        ENVIRONMENT: f"the environment variable {name}",
        OUTPUT: f"Out[{name}]",
        SET_ORDER: f"the order of a set in {name}",
    }
    return titles.get(kind, name)


def occurrences(runs: list[Any], needle: bytes) -> Iterator[int]:
    """Offsets in the runs as if they were joined."""
    window, start = b"", 0
    for run in runs:
        for at in range(0, len(run), STEP):
            dropped = max(len(window) - len(needle) + 1, 0)
            window, start = window[dropped:] + run[at : at + STEP], start + dropped
            found = window.find(needle)
            while found >= 0:
                yield start + found
                found = window.find(needle, found + 1)


def find_secrets(entry: Entry, secrets: dict[str, str]) -> None:
    for name, secret in secrets.items():
        for encoding in ENCODINGS:
            needle = secret.encode(encoding)
            for piece, runs in enumerate(entry.pieces):
                blank = {"piece": piece, "size": len(needle), "name": name, "encoding": encoding}
                entry.blanks += [{**blank, "offset": at} for at in occurrences(runs, needle)]


def send_piece(sock: socket.socket, runs: list[Any], blanks: list[dict[str, Any]]) -> None:
    spans = sorted((each["offset"], each["offset"] + each["size"]) for each in blanks)[::-1]
    position = 0
    for run in runs:
        rest = memoryview(run)
        while rest:
            while spans and spans[-1][1] <= position:
                spans.pop()
            start, end = spans[-1] if spans else (position + len(rest), 0)
            size = min(len(rest), (start if position < start else end) - position)
            sock.sendall(rest[:size] if position < start else bytes(size))
            rest, position = rest[size:], position + size


def send(sock: socket.socket, facts: dict[str, Any], entries: list[Entry]) -> int:
    """Returns the count of bytes."""
    listed = [
        {
            "name": entry.name,
            "kind": entry.kind,
            "sizes": [sum(map(len, runs)) for runs in entry.pieces],
            "blanks": entry.blanks,
        }
        for entry in entries
    ]
    index = json.dumps({**facts, "entries": listed}).encode()
    sock.sendall(len(index).to_bytes(SIZE_BYTES, "big") + index)
    for entry in entries:
        for piece, runs in enumerate(entry.pieces):
            send_piece(sock, runs, [each for each in entry.blanks if each["piece"] == piece])
    return (
        SIZE_BYTES
        + len(index)
        + sum(len(run) for e in entries for runs in e.pieces for run in runs)
    )


def receive_bytes(sock: socket.socket, size: int) -> Any:
    """An array goes on living in what this returns. Large pages halve the time to fill it."""
    room: Any
    if size < STEP:
        room = bytearray(size)
    else:
        room = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        with suppress(OSError, AttributeError):
            room.madvise(mmap.MADV_HUGEPAGE)
    rest = memoryview(room)
    while rest:
        count = sock.recv_into(rest, 0, socket.MSG_WAITALL)
        if not count:
            raise EOFError("the variables end early")
        rest = rest[count:]
    return room


def receive(sock: socket.socket) -> tuple[dict[str, Any], list[Entry]]:
    """Each piece comes as a single run."""
    size = int.from_bytes(receive_bytes(sock, SIZE_BYTES), "big")
    facts = json.loads(bytes(receive_bytes(sock, size)))
    entries = [
        Entry(
            listed["name"],
            listed.get("kind") or (VARIABLE if listed["is_variable"] else RANDOM_STATE),
            [[receive_bytes(sock, size)] for size in listed["sizes"]],
            listed["blanks"],
        )
        for listed in facts.pop("entries")
    ]
    if receive_bytes(sock, len(VERIFIED)) != VERIFIED or sock.recv(1):
        raise ValueError("the variables are longer than their index says")
    return facts, entries
