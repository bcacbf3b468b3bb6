"""What a local executor has run, for an export. It has the lines of a saved session's record
(docs/internals/formats.md), and does for Python what sessions/record.c does for the servers."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Iterator
from typing import IO, Any

from ._blocks import Block, native_block
from ._native import Owned, call, encode, lib
from ._operations import Operation, Query

MOST_IN_MEMORY = 256 << 10
MOST_BYTES = 64 << 20  # Of results, and again of all the rest.
MOST_IN_A_VALUE = 64 << 10
LARGE = {
    "displays",
    "display_ids",
    "earlier_output",
    "error",
    "files",
    "outputs_complete",
    "tool_calls",
}
LEFT_OUT = b"{}\n"


class Spool:
    """Bytes that only grow, in a file without a name once there are many."""

    def __init__(self) -> None:
        self.file: IO[bytes] | None = None
        self.written = 0
        self.tail = bytearray()

    def __len__(self) -> int:
        return self.written + len(self.tail)

    def add(self, data: bytes) -> None:
        self.tail += data
        if len(self.tail) < MOST_IN_MEMORY:
            return
        import tempfile

        try:
            if not self.file:
                self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self.file.close)
            size = os.pwrite(self.file.fileno(), self.tail, self.written)
        except OSError:
            return  # It stays in memory.
        self.written, self.tail = self.written + size, self.tail[size:]

    def read(self, size: int) -> bytes:
        start = os.pread(self.file.fileno(), min(size, self.written), 0) if self.file else b""
        return start + self.tail[: size - len(start)]


class Record:
    def __init__(self, preload: str | None, is_started: bool = False) -> None:
        self.preload = preload
        self.is_started = False
        self.clear()
        if is_started:
            self.begin_session(b"")

    def clear(self) -> None:
        # A fork shares what its source had, as spools with their sizes at the time.
        self.inherited: list[tuple[Spool, int]] = []
        self.spool = Spool()
        self.code_size = self.results_size = 0
        self.is_complete = True

    def fork(self, step: int | None, seed: int | None = None) -> Record:
        copy = Record(self.preload)
        copy.inherited = [*self.inherited, (self.spool, len(self.spool))]
        copy.code_size, copy.results_size = self.code_size, self.results_size
        copy.is_complete, copy.is_started = self.is_complete, True
        if step is not None:
            copy.add("step", str(step))
        if seed is not None:
            copy.add("seed", str(seed))
        return copy

    def text(self) -> bytes:
        parts = [
            spool.read(size) for spool, size in (*self.inherited, (self.spool, MOST_BYTES * 3))
        ]
        return b"".join(parts) + (b"" if self.is_complete else LEFT_OUT)

    def add(self, kind: str, text: str, language: str | None = None, result: bytes = b"") -> None:
        line = json.dumps({"kind": kind, "language": language, "text": text}).encode()
        if self.results_size + len(result) > MOST_BYTES:
            fields = json.loads(result)
            brief = {name: fields[name] for name in fields.keys() - LARGE}
            result = json.dumps({**brief, "output": "", "outputs": []}).encode()
            self.code_size += len(result)
            self.is_complete = False
        else:
            self.results_size += len(result)
        # Once one is left out, so are all later ones, which may depend on it.
        self.code_size += len(line)
        if self.code_size > MOST_BYTES:
            self.is_complete = False
        else:
            self.spool.add(b'%s, "result": %s}\n' % (line[:-1], result or b"null"))

    def add_saved(self, text: str) -> None:
        for entry in entries_in(text.encode()):
            if entry is None:
                self.is_complete = False
            else:
                result = json.dumps(entry["result"]).encode() if entry.get("result") else b""
                self.add(entry["kind"], entry["text"], entry.get("language"), result)

    def begin_session(self, resumed: Any) -> None:
        """`resumed` is the answer to a start."""
        self.is_started = True
        self.clear()
        if len(resumed):
            self.add_saved(json.loads(bytes(resumed)).get("record") or "")
        if self.preload and not len(self.spool):
            self.add("block", self.preload)

    def follow(self, operation: Operation[Any], answer: Any) -> None:
        """Takes an operation that has succeeded."""
        name, arguments = operation.name, operation.arguments
        if name == "start" and not self.is_started:
            self.begin_session(answer)
        elif name == "stop":
            self.is_started = False  # What has run can still be exported.
        elif name == "execute":
            if comment := arguments["comment"]:
                self.add("comment", comment)
            self.add("block", arguments["text"], arguments["language"], answer)
        elif name == "restart":
            self.add("restart", "")
        elif name == "seed":
            self.add("seed", str(arguments["seed"]))
        elif name == "set-value":
            is_short = sum(map(len, arguments["pieces"])) <= MOST_IN_A_VALUE
            value = b"".join(arguments["pieces"]) if is_short else b""
            self.add("value", f"{arguments['text']}={'' if 0 in value else value.decode()}")
        elif name == "query" and arguments["query"] == Query.ROLLBACK_TO_STEP:
            self.add("step", str(arguments["cursor"]))
        elif name == "query" and arguments["query"] in (Query.CHECKPOINT, Query.ROLLBACK):
            self.add(arguments["query"].name.lower(), arguments["text"])

    def fill(self, notebook: Owned, with_remarks: bool) -> None:
        comment = None
        for entry in filter(None, entries_in(self.text())):
            kind, text = entry["kind"], entry["text"]
            if kind == "comment":
                comment = text
            elif kind == "block":
                add_block(notebook, entry, comment)
                comment = None
            elif kind != "remark" or with_remarks:
                add_mark(notebook, kind, text)


def entries_in(text: bytes) -> Iterator[dict[str, Any] | None]:
    """None stands for a line that is no entry."""
    for line in text.splitlines():
        try:
            entry = json.loads(line)
            yield entry if type(entry["kind"]) is type(entry["text"]) is str else None
        except (ValueError, TypeError, KeyError):
            yield None


def add_block(notebook: Owned, entry: dict[str, Any], comment: str | None) -> None:
    block = native_block(Block(entry["text"], entry.get("language"), comment=comment))
    data = json.dumps(entry.get("result")).encode()
    pointer = lib.cellkeep_result_from_json(data, len(data), None)
    result = Owned(pointer, lib.cellkeep_result_free) if pointer else None
    call(lib.cellkeep_notebook_add_block, notebook, block, result)


def add_mark(notebook: Owned, kind: str, text: str) -> None:
    data = encode(text)
    if kind == "remark":
        call(lib.cellkeep_notebook_add_markdown, notebook, data)
    elif kind == "checkpoint":
        call(lib.cellkeep_notebook_mark_checkpoint, notebook, data)
    elif kind == "rollback":
        lib.cellkeep_notebook_mark_rollback(notebook, data, None)
    elif kind == "restart":
        lib.cellkeep_notebook_mark_restart(notebook)
    elif kind == "step" and text.isdecimal():
        lib.cellkeep_notebook_mark_step(notebook, int(text))
    elif kind == "seed" and text.isdecimal():
        call(lib.cellkeep_notebook_add_seed, notebook, int(text))
    elif kind == "value":
        name, _, value = data.partition(b"=")
        call(lib.cellkeep_notebook_add_value, notebook, name, value, len(value))
