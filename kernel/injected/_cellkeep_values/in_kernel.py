"""A kernel's half of set and get (executors/core/operations/values.c)."""

from __future__ import annotations

import io
import keyword
import mmap
import socket
import unicodedata
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import Any

from .parts import CannotCross, Fields
from .tree import decode, encode

MOST_CHARACTERS = 2000


def refusal(reason: object) -> Fields:
    return {"error": str(reason)[:MOST_CHARACTERS]}


def set_value(shell: Any, connection: socket.socket, arguments: Fields) -> Fields:
    name = unicodedata.normalize("NFKC", arguments["name"])  # As Python reads names in code.
    if not name.isidentifier() or keyword.iskeyword(name):
        return refusal(f"{name!r} cannot be the name of a variable")
    # Unlike a bytearray, this is not filled with zeros first.
    memory = mmap.mmap(-1, arguments["size"], mmap.MAP_PRIVATE)
    with suppress(OSError, AttributeError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    rest = memoryview(memory)
    while rest:
        if not (count := connection.recv_into(rest)):
            raise EOFError("the caller has gone")
        rest = rest[count:]
    try:
        shell.push({name: decode(memory, pickles=True)})
    except CannotCross as error:
        return refusal(f"in the kernel, {error}")
    return {}


def get_value(shell: Any, connection: socket.socket, arguments: Fields) -> Fields:
    try:
        # Or the next block would be given it, as output from the background.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            value = eval(arguments["expression"], shell.user_global_ns, shell.user_ns)
    except (Exception, SystemExit) as error:
        return refusal(f"{type(error).__name__}: {error}")
    try:
        pieces = encode(value)
    except CannotCross as error:
        return refusal(f"in the kernel, {error}")
    size = sum(map(len, pieces))
    if size > arguments["limit"]:
        kind, limit = type(value).__name__, arguments["limit"] >> 20
        return refusal(f"the {kind} takes {size >> 20} MiB, and a value may take {limit}")
    for piece in (memoryview(size.to_bytes(8, "big")), *pieces):
        connection.sendall(piece, socket.MSG_NOSIGNAL)
    connection.recv(1)  # The caller hangs up when it has it all, so the deadline covers that too.
    return {}
