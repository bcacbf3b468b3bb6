"""Python's own types that JSON lacks. A member "value" is the nearest that JSON has."""

from __future__ import annotations

from collections import deque
from types import SimpleNamespace
from typing import Any, Iterable

from .parts import Fields, Reader, Writer


def write_int(value: int, writer: Writer) -> Fields:
    return {"value": hex(value)}


def read_int(fields: Fields, reader: Reader) -> int:
    return int(fields["value"], 16)


def write_float(value: float, writer: Writer) -> Fields:
    return {"value": repr(value)}


def read_float(fields: Fields, reader: Reader) -> float:
    return float(fields["value"])


def write_complex(value: complex, writer: Writer) -> Fields:
    return {"value": writer.nested([value.real, value.imag])}


def read_complex(fields: Fields, reader: Reader) -> complex:
    real, imaginary = fields["value"]
    return complex(real, imaginary)


def write_bytes(value: bytes | bytearray, writer: Writer) -> Fields:
    return writer.part(value)


def read_bytes(fields: Fields, reader: Reader) -> bytes:
    return bytes(reader.part(fields))


def read_bytearray(fields: Fields, reader: Reader) -> bytearray:
    return bytearray(reader.part(fields))


def write_items(value: Iterable[Any], writer: Writer) -> Fields:
    return {"value": writer.nested(list(value))}


write_bytearray = write_bytes
write_tuple = write_set = write_frozenset = write_items


def as_list(items: Any) -> list[Any]:
    """Anything else in a list's place, such as a range, could have any length at no cost."""
    if not isinstance(items, list):
        raise ValueError("a list is missing")
    return items


def read_tuple(fields: Fields, reader: Reader) -> tuple[Any, ...]:
    return tuple(as_list(fields["value"]))


def read_set(fields: Fields, reader: Reader) -> set[Any]:
    return set(as_list(fields["value"]))


def read_frozenset(fields: Fields, reader: Reader) -> frozenset[Any]:
    return frozenset(as_list(fields["value"]))


def write_dict(value: dict[Any, Any], writer: Writer) -> Fields:
    return {"keys": writer.nested(list(value)), "values": writer.nested(list(value.values()))}


def read_dict(fields: Fields, reader: Reader) -> dict[Any, Any]:
    return dict(zip(as_list(fields["keys"]), as_list(fields["values"])))


def write_range(value: range, writer: Writer) -> Fields:
    return {"start": value.start, "stop": value.stop, "step": value.step}


def read_range(fields: Fields, reader: Reader) -> range:
    return range(fields["start"], fields["stop"], fields["step"])


def write_text(value: object, writer: Writer) -> Fields:
    return {"value": str(value)}


write_decimal = write_uuid = write_path = write_posix_path = write_windows_path = write_text


def read_decimal(fields: Fields, reader: Reader) -> Any:
    from decimal import Decimal

    return Decimal(fields["value"])


def read_uuid(fields: Fields, reader: Reader) -> Any:
    from uuid import UUID

    return UUID(fields["value"])


def write_fraction(value: Any, writer: Writer) -> Fields:
    return {"value": writer.nested([value.numerator, value.denominator])}


def read_fraction(fields: Fields, reader: Reader) -> Any:
    from fractions import Fraction

    numerator, denominator = fields["value"]
    return Fraction(numerator, denominator)


def read_path(fields: Fields, reader: Reader) -> Any:
    from pathlib import Path

    return Path(fields["value"])


def read_posix_path(fields: Fields, reader: Reader) -> Any:
    from pathlib import PurePosixPath

    return PurePosixPath(fields["value"])


def read_windows_path(fields: Fields, reader: Reader) -> Any:
    from pathlib import PureWindowsPath

    return PureWindowsPath(fields["value"])


def write_deque(value: deque[Any], writer: Writer) -> Fields:
    return {**write_items(value, writer), "maxlen": value.maxlen}


def read_deque(fields: Fields, reader: Reader) -> deque[Any]:
    return deque(as_list(fields["value"]), fields["maxlen"])


def write_namespace(value: SimpleNamespace, writer: Writer) -> Fields:
    return {"value": writer.nested(vars(value))}


def read_namespace(fields: Fields, reader: Reader) -> SimpleNamespace:
    return SimpleNamespace(**fields["value"])
