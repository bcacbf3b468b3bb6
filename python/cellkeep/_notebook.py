"""Jupyter notebooks, to read blocks from and to record results in."""

import json
import os
from pathlib import Path

from ._base import BaseExecutor
from ._blocks import Block, native_block, read_block
from ._native import Owned, c_string, call, encode, lib, optional_text, take_text
from ._operations import natural
from ._options import StrPath
from ._results import Result, native_result
from ._secrets import hide_secrets


class Notebook:
    """A notebook in nbformat 4, for one thread at a time. Cells of every type count, from 0."""

    def __init__(self, text: str | bytes | None = None) -> None:
        """An empty notebook, or the one in the text of an .ipynb file."""
        if text is None:
            pointer = lib.cellkeep_notebook_new()
        else:
            data = encode(text) if isinstance(text, str) else text
            pointer = call(lib.cellkeep_notebook_parse, data, len(data))
        self._native = Owned(pointer, lib.cellkeep_notebook_free)

    @classmethod
    def load(cls, path: StrPath) -> "Notebook":
        return cls(Path(path).read_bytes())

    def __len__(self) -> int:
        return int(lib.cellkeep_notebook_count(self._native))

    @property
    def kernel(self) -> str | None:
        """The name of the kernelspec that it declares."""
        return optional_text(lib.cellkeep_notebook_kernel(self._native))

    def blocks(self) -> dict[int, Block]:
        """By cell, the code that is neither blank nor tagged "skip-execution"."""
        make, free = lib.cellkeep_notebook_make_block, lib.cellkeep_block_free
        return {
            cell: read_block(Owned(call(make, self._native, cell), free))
            for cell in range(len(self))
            if lib.cellkeep_notebook_is_runnable(self._native, cell)
        }

    def has_tag(self, cell: int, tag: str) -> bool:
        cell = range(len(self))[cell]
        return bool(lib.cellkeep_notebook_has_tag(self._native, cell, c_string(tag, "the tag")))

    def set_kernel(self, executor: BaseExecutor) -> None:
        """Declare a started executor's kernel. Until then, no declaration means Python."""
        description = json.dumps(executor.describe()).encode()
        call(lib.cellkeep_notebook_set_kernel, self._native, description)

    def set_parameter(self, name: str, value: object) -> None:
        """Assign a JSON value to a variable, after the cell tagged "parameters" or else first."""
        variable, literal = c_string(name, "the name"), json.dumps(value).encode()
        call(lib.cellkeep_notebook_set_parameter, self._native, variable, literal)

    def add_markdown(self, text: str) -> None:
        call(lib.cellkeep_notebook_add_markdown, self._native, c_string(text, "the text"))

    def add_block(self, block: str | Block, result: Result | None = None) -> None:
        """With results, cells are tagged so that a replay reaches the executor's state."""
        code, outputs = native_block(block), native_result(result)
        call(lib.cellkeep_notebook_add_block, self._native, code, outputs)

    def mark_checkpoint(self, label: str) -> None:
        """Note that the executor took a checkpoint here."""
        call(lib.cellkeep_notebook_mark_checkpoint, self._native, c_string(label, "the label"))

    def mark_rollback(self, label: str) -> None:
        """Note that the executor went back to a marked checkpoint."""
        call(lib.cellkeep_notebook_mark_rollback, self._native, c_string(label, "the label"))

    def mark_restart(self) -> None:
        """Note that the executor was restarted."""
        lib.cellkeep_notebook_mark_restart(self._native)

    def mark_step(self, step: int) -> None:
        """Note that the executor went back to the result with this index."""
        lib.cellkeep_notebook_mark_step(self._native, natural(step, "a step"))

    def record(self, cell: int, result: Result | None) -> None:
        """Replace a code cell's outputs. None clears them."""
        cell = range(len(self))[cell]
        call(lib.cellkeep_notebook_record, self._native, cell, native_result(result))

    def to_json(self) -> str:
        hide_secrets(self._native)
        return take_text(lib.cellkeep_notebook_to_json(self._native))

    def save(self, path: StrPath) -> None:
        """Write a script for .py, a page for .html, and else a notebook. A link is refused."""
        hide_secrets(self._native)
        call(lib.cellkeep_notebook_save, self._native, c_string(os.fspath(path), "the path"))
