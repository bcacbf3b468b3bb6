"""The operations that set and get a value."""

import math
from typing import Any

from _cellkeep_values import CannotCross, decode, encode

from ._errors import InvalidError
from ._operations import Operation


def checked(timeout: float | None) -> float | None:
    if timeout is not None and not 0 <= timeout < math.inf:
        raise InvalidError("the timeout must be 0 or more seconds")
    return timeout


def set_value(name: str, value: object, timeout: float | None) -> Operation[None]:
    try:
        pieces = encode(value, pickles=True)
    except CannotCross as error:
        raise InvalidError(str(error)) from error
    return Operation(
        "set-value", lambda data: None, text=name, pieces=pieces, timeout=checked(timeout)
    )


def read_value(data: Any) -> Any:
    if not len(data):
        raise InvalidError("the kernel sent an empty value")
    try:
        return decode(data)
    except CannotCross as error:
        raise InvalidError(str(error)) from error


def get_value(expression: str, timeout: float | None) -> Operation[Any]:
    return Operation("get-value", read_value, text=expression, timeout=checked(timeout))
