"""For each operation, the C function that begins it and that function's arguments."""

import ctypes
import os
from collections.abc import Callable
from ctypes import c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._blocks import Block, native_block
from ._errors import InvalidError
from ._native import Owned, c_string, call, lib
from ._options import StrPath

Call = tuple[Any, ...]

EXECUTORS_TIMEOUT = -1.0
PY_BUFFER_WORDS = 12  # Python's Py_buffer has no more, and the first is the address.


def c_path(path: StrPath | None) -> bytes | None:
    data = None if path is None else os.fsencode(path)
    if data and b"\0" in data:
        raise InvalidError("the path holds a NUL character")
    return data


def c_timeout(timeout: float | None) -> float:
    return EXECUTORS_TIMEOUT if timeout is None else timeout


def address_of(piece: memoryview) -> int:
    """Good while the view lives. ctypes has a way of its own only for memory that is writable."""
    buffer = (c_void_p * PY_BUFFER_WORDS)()
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(piece), buffer, 0)
    address = buffer[0] or 0
    ctypes.pythonapi.PyBuffer_Release(buffer)
    return address


def execute(
    text: str, language: str | None, timeout: float | None, atomic: bool | None, comment: str | None
) -> Call:
    block = Block(text, language, timeout=timeout, atomic=atomic, comment=comment)
    return lib.cellkeep_executor_begin_execute, native_block(block)


def query(query: int, text: str | None, cursor: int) -> Call:
    return lib.cellkeep_executor_begin_query, query, c_string(text, "the label"), cursor


def fork(isolated: bool, seed: int | None, step: int | None) -> Call:
    options = Owned(lib.cellkeep_fork_options_new(), lib.cellkeep_fork_options_free)
    lib.cellkeep_fork_options_set_isolated(options, isolated)
    if seed is not None:
        call(lib.cellkeep_fork_options_set_seed, options, seed)
    if step is not None:
        lib.cellkeep_fork_options_set_step(options, step)
    return lib.cellkeep_executor_begin_fork_with, options


def put_file(text: StrPath | None, source: Path) -> Call:
    return lib.cellkeep_executor_begin_put_file, c_path(source), c_path(text)


def get_file(text: StrPath, target: str) -> Call:
    return lib.cellkeep_executor_begin_get_file, c_path(text), c_path(target)


def save(target: Path, with_work_dir: bool, portable: bool, record: bytes) -> Call:
    begin = (
        lib.cellkeep_executor_begin_save_portable if portable else lib.cellkeep_executor_begin_save
    )
    return begin, c_path(target), with_work_dir, record or None, 0


def set_value(text: str, pieces: list[memoryview], timeout: float | None) -> Call:
    """The memory is lent to C, never copied."""
    return (
        lib.cellkeep_executor_begin_set_value,
        c_string(text, "the name"),
        (c_void_p * len(pieces))(*map(address_of, pieces)),
        (c_size_t * len(pieces))(*map(len, pieces)),
        len(pieces),
        c_timeout(timeout),
    )


def get_value(text: str, timeout: float | None) -> Call:
    expression = c_string(text, "the expression")
    return lib.cellkeep_executor_begin_get_value, expression, c_timeout(timeout)


CALLS: dict[str, Callable[..., Call]] = {
    "start": lambda: (lib.cellkeep_executor_begin_start,),
    "stop": lambda: (lib.cellkeep_executor_begin_stop,),
    "restart": lambda: (lib.cellkeep_executor_begin_restart,),
    "execute": execute,
    "query": query,
    "fork": fork,
    "seed": lambda seed: (lib.cellkeep_executor_begin_seed, seed),
    "put": put_file,
    "get": get_file,
    "files": lambda text: (lib.cellkeep_executor_begin_list_files, c_path(text)),
    "save": save,
    "set-value": set_value,
    "get-value": get_value,
}
