"""The C library's signatures and conventions. ctypes releases the GIL around every call."""

import atexit
import ctypes
import json
import os
import weakref
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from functools import partial
from itertools import count
from typing import Any

from _cellkeep import LIBRARY, WITHOUT_LIBRARY

from ._errors import BY_STATUS, Error, InvalidError, UnavailableError

ERROR = POINTER(c_void_p)
SIZE = POINTER(c_size_t)

# What each function returns, then what it takes. Text to free, or with a size, is a c_void_p.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "text_free": (None, c_void_p),
    "error_status": (c_int, c_void_p),
    "error_message": (c_char_p, c_void_p),
    "error_free": (None, c_void_p),
    "options_new": (c_void_p,),
    "options_secrets": (c_void_p, c_void_p),
    "options_free": (None, c_void_p),
    "options_parse": (c_int, c_void_p, c_char_p, c_char_p, ERROR),
    "options_set_tool": (c_int, c_void_p, c_char_p, c_char_p, c_char_p, ERROR),
    "block_new": (c_void_p, c_char_p, c_char_p, c_size_t, ERROR),
    "block_free": (None, c_void_p),
    "block_language": (c_char_p, c_void_p),
    "block_code": (c_void_p, c_void_p, SIZE),
    "block_set_timeout": (c_int, c_void_p, c_double, ERROR),
    "block_set_atomic": (None, c_void_p, c_bool),
    "block_set_comment": (c_int, c_void_p, c_char_p, ERROR),
    "result_free": (None, c_void_p),
    "result_to_json": (c_void_p, c_void_p),
    "result_from_json": (c_void_p, c_char_p, c_size_t, ERROR),
    "event_free": (None, c_void_p),
    "event_get_type": (c_int, c_void_p),
    "event_text": (c_void_p, c_void_p, SIZE),
    "event_json": (c_char_p, c_void_p),
    "event_file": (c_char_p, c_void_p, c_size_t),
    "event_call_id": (c_size_t, c_void_p),
    "event_value": (c_void_p, c_void_p, SIZE),
    "event_error": (c_void_p, c_void_p),
    "event_take_result": (c_void_p, c_void_p),
    "event_take_executor": (c_void_p, c_void_p),
    "executor_new": (c_void_p, c_void_p, ERROR),
    "executor_free": (None, c_void_p),
    "executor_cancel": (None, c_void_p),
    "executor_can_run": (c_bool, c_void_p, c_char_p),
    "executor_describe": (c_void_p, c_void_p),
    "executor_fd": (c_int, c_void_p),
    "executor_dispatch": (None, c_void_p),
    "executor_next_event": (c_void_p, c_void_p),
    "executor_begin_start": (c_int, c_void_p, ERROR),
    "executor_begin_execute": (c_int, c_void_p, c_void_p, ERROR),
    "executor_begin_query": (c_int, c_void_p, c_int, c_char_p, c_size_t, ERROR),
    "fork_options_new": (c_void_p,),
    "fork_options_free": (None, c_void_p),
    "fork_options_set_isolated": (None, c_void_p, c_bool),
    "fork_options_set_step": (None, c_void_p, c_size_t),
    "fork_options_set_seed": (c_int, c_void_p, c_size_t, ERROR),
    "executor_begin_fork_with": (c_int, c_void_p, c_void_p, ERROR),
    "executor_begin_save": (c_int, c_void_p, c_char_p, c_bool, c_char_p, c_size_t, ERROR),
    "executor_begin_save_portable": (c_int, c_void_p, c_char_p, c_bool, c_char_p, c_size_t, ERROR),
    "executor_begin_put_file": (c_int, c_void_p, c_char_p, c_char_p, ERROR),
    "executor_begin_get_file": (c_int, c_void_p, c_char_p, c_char_p, ERROR),
    "executor_begin_list_files": (c_int, c_void_p, c_char_p, ERROR),
    "executor_begin_set_value": (
        c_int,
        c_void_p,
        c_char_p,
        c_void_p,
        SIZE,
        c_size_t,
        c_double,
        ERROR,
    ),
    "executor_begin_get_value": (c_int, c_void_p, c_char_p, c_double, ERROR),
    "options_hold_server_calls": (None, c_void_p, c_bool),
    "executor_pass_call": (c_int, c_void_p, c_size_t, ERROR),
    "executor_begin_restart": (c_int, c_void_p, ERROR),
    "executor_begin_stop": (c_int, c_void_p, ERROR),
    "executor_send_input": (c_int, c_void_p, c_char_p, ERROR),
    "executor_set_tool": (c_int, c_void_p, c_char_p, c_char_p, c_char_p, ERROR),
    "executor_remove_tool": (None, c_void_p, c_char_p),
    "executor_answer_call": (c_int, c_void_p, c_size_t, c_char_p, c_size_t, ERROR),
    "executor_fail_call": (c_int, c_void_p, c_size_t, c_char_p, c_char_p, ERROR),
    "executor_refuse_call": (c_int, c_void_p, c_size_t, c_char_p, ERROR),
    "executor_wait": (c_void_p, c_void_p),
    "executor_stop": (None, c_void_p),
    "pool_new": (c_void_p, c_void_p, c_size_t, ERROR),
    "pool_new_from_template": (c_void_p, c_void_p, c_size_t, ERROR),
    "pool_set_max_sessions": (None, c_void_p, c_size_t),
    "executor_begin_seed": (c_int, c_void_p, c_size_t, ERROR),
    "pool_free": (None, c_void_p),
    "pool_fd": (c_int, c_void_p),
    "pool_ready": (c_size_t, c_void_p),
    "pool_take": (c_void_p, c_void_p, c_double, ERROR),
    "document_parse": (c_void_p, c_int, c_char_p, c_char_p, c_size_t, ERROR),
    "document_free": (None, c_void_p),
    "document_block": (c_void_p, c_void_p, c_size_t),
    "document_line": (c_size_t, c_void_p, c_size_t),
    "document_may_fail": (c_bool, c_void_p, c_size_t),
    "document_notice": (c_char_p, c_void_p, c_size_t, SIZE),
    "notebook_new": (c_void_p,),
    "notebook_parse": (c_void_p, c_char_p, c_size_t, ERROR),
    "notebook_free": (None, c_void_p),
    "notebook_kernel": (c_char_p, c_void_p),
    "notebook_count": (c_size_t, c_void_p),
    "notebook_has_tag": (c_bool, c_void_p, c_size_t, c_char_p),
    "notebook_is_runnable": (c_bool, c_void_p, c_size_t),
    "notebook_make_block": (c_void_p, c_void_p, c_size_t, ERROR),
    "notebook_set_kernel": (c_int, c_void_p, c_char_p, ERROR),
    "notebook_set_parameter": (c_int, c_void_p, c_char_p, c_char_p, ERROR),
    "notebook_hide_secrets": (c_int, c_void_p, c_char_p, ERROR),
    "notebook_add_markdown": (c_int, c_void_p, c_char_p, ERROR),
    "notebook_add_block": (c_int, c_void_p, c_void_p, c_void_p, ERROR),
    "notebook_record": (c_int, c_void_p, c_size_t, c_void_p, ERROR),
    "notebook_mark_checkpoint": (c_int, c_void_p, c_char_p, ERROR),
    "notebook_mark_rollback": (c_int, c_void_p, c_char_p, ERROR),
    "notebook_mark_restart": (None, c_void_p),
    "notebook_mark_step": (None, c_void_p, c_size_t),
    "notebook_add_seed": (c_int, c_void_p, c_size_t, ERROR),
    "notebook_add_value": (c_int, c_void_p, c_char_p, c_char_p, c_size_t, ERROR),
    "notebook_check_name": (c_int, c_char_p, c_char_p, ERROR),
    "executor_begin_report": (c_int, c_void_p, c_void_p, c_bool, ERROR),
    "notebook_to_json": (c_void_p, c_void_p),
    "notebook_save": (c_int, c_void_p, c_char_p, ERROR),
}


def load() -> ctypes.CDLL:
    library = ctypes.CDLL(LIBRARY)
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, f"cellkeep_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class MissingLibrary:
    """In the wheel for other systems than Linux."""

    def __getattr__(self, name: str) -> Any:
        raise UnavailableError(WITHOUT_LIBRARY)


HAS_LIBRARY = os.path.exists(LIBRARY)
lib = load() if HAS_LIBRARY else MissingLibrary()


def version() -> str:
    if HAS_LIBRARY:
        return str(lib.cellkeep_version().decode())
    from importlib import metadata

    return metadata.version("cellkeep")


class Owned:
    """A C object, freed with this one. It can be passed to C in place of the pointer."""

    # A `__del__` written in Python would swallow a Ctrl-C that came while it ran.
    __slots__ = ("__del__", "_as_parameter_")

    def __init__(self, pointer: int | None, free: Callable[[int | None], None]) -> None:
        self.__del__ = partial(free, pointer)
        if not pointer:
            raise MemoryError
        self._as_parameter_ = pointer


closers: set[Callable[[], Callable[[], None] | None]] = set()
if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=closers.clear)


def close_at_exit(method: Callable[[], None]) -> None:
    """Without this, kernels and containers would end a moment after the process, not before."""
    closers.add(weakref.WeakMethod(method, closers.discard))


@atexit.register
def close_all() -> None:
    for reference in list(closers):
        if close := reference():
            close()


def exception_from(error: int) -> Exception:
    kind = BY_STATUS.get(lib.cellkeep_error_status(error), Error)
    return kind(lib.cellkeep_error_message(error).decode(errors="replace"))


def call(function: Callable[..., Any], *arguments: object) -> Any:
    """Call a function whose last parameter receives an error, and raise that."""
    error = c_void_p()
    value = function(*arguments, ctypes.byref(error))
    if not error.value:
        return value
    try:
        raise exception_from(error.value)
    finally:
        lib.cellkeep_error_free(error)


def encode(text: str) -> bytes:
    """A lone surrogate is passed on, for the library to refuse as it does all bad UTF-8."""
    return text.encode(errors="surrogatepass")


def c_string(text: str | None, what: str) -> bytes | None:
    if text is not None and "\0" in text:
        raise InvalidError(f"{what} holds a NUL character")
    return None if text is None else encode(text)


def optional_text(data: bytes | None) -> str | None:
    return None if data is None else data.decode()


def sized_text(getter: Callable[..., int], owner: object) -> str:
    size = c_size_t()
    start = getter(owner, ctypes.byref(size))
    return ctypes.string_at(start, size.value).decode(errors="replace")


def take_text(pointer: int | None) -> str:
    text = Owned(pointer, lib.cellkeep_text_free)
    return ctypes.string_at(text._as_parameter_).decode()


def take_json(pointer: int | None) -> Any:
    return json.loads(take_text(pointer))


def items(getter: Callable[[object, int], Any], owner: object) -> Iterator[Any]:
    """The values of a getter that gives NULL past the last."""
    for index in count():
        if (item := getter(owner, index)) is None:
            return
        yield item
