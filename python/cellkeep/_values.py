"""The operations that set and get a value. Its memory is lent to C and from C, never copied."""

import ctypes
import math
from ctypes import c_size_t, c_void_p
from typing import Any

from _cellkeep_values import CannotCross, decode, encode

from ._errors import InvalidError
from ._handle import Operation
from ._native import Owned, c_string, lib

EXECUTORS_TIMEOUT = -1.0
PY_BUFFER_WORDS = 12  # Python's Py_buffer has no more, and the first is the address.


def address_of(piece: memoryview) -> int:
    """Good while the view lives. ctypes has a way of its own only for memory that is writable."""
    buffer = (c_void_p * PY_BUFFER_WORDS)()
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(piece), buffer, 0)
    address = buffer[0] or 0
    ctypes.pythonapi.PyBuffer_Release(buffer)
    return address


def c_timeout(timeout: float | None) -> float:
    if timeout is not None and not 0 <= timeout < math.inf:
        raise InvalidError("the timeout must be 0 or more seconds")
    return EXECUTORS_TIMEOUT if timeout is None else timeout


def set_value(name: str, value: object, timeout: float | None) -> Operation[None]:
    try:
        pieces = encode(value, pickles=True)
    except CannotCross as error:
        raise InvalidError(str(error)) from error
    addresses: Any = (c_void_p * len(pieces))(*map(address_of, pieces))
    addresses.owners = pieces
    return Operation(
        lambda done: None,
        lib.cellkeep_executor_begin_set_value,
        c_string(name, "the name"),
        addresses,
        (c_size_t * len(pieces))(*map(len, pieces)),
        len(pieces),
        c_timeout(timeout),
    )


def read_value(done: Owned) -> Any:
    size = c_size_t()
    start = lib.cellkeep_event_text(done, ctypes.byref(size))
    if not size.value:
        raise InvalidError("the kernel sent an empty value")
    data: Any = (ctypes.c_char * size.value).from_address(start)
    data.owner = done
    try:
        return decode(data)
    except CannotCross as error:
        raise InvalidError(str(error)) from error


def get_value(expression: str, timeout: float | None) -> Operation[Any]:
    return Operation(
        read_value,
        lib.cellkeep_executor_begin_get_value,
        c_string(expression, "the expression"),
        c_timeout(timeout),
    )
