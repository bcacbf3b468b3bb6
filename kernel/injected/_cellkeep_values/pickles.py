"""Any other value on the way in. Beside it goes its data, for a kernel that lacks its class."""

from __future__ import annotations

import pickle
from contextlib import suppress
from typing import Any

from .parts import CannotCross, Fields, Reader, Writer
from .tree import decode, encode_with, to_json

NEWEST_PICKLE_OF_EVERY_KERNEL = 5
LARGEST_SENT_TWICE = 64 << 20


def write_data(value: object, writer: Writer) -> Fields:
    """As a value of its own, which is decoded only if it is needed."""
    inner = Writer(to_json, pickles=False, keeps_attributes=True)
    return {"data": writer.part(*encode_with(inner, value))}


def write_pickle(value: object, writer: Writer) -> Fields:
    fields: Fields = {"type": type(value).__name__}
    try:
        pickled = pickle.dumps(value, NEWEST_PICKLE_OF_EVERY_KERNEL)
    except Exception:
        with suppress(CannotCross):
            return {**fields, **write_data(value, writer)}
        raise
    if len(pickled) <= LARGEST_SENT_TWICE:
        with suppress(Exception):  # The pickle alone may well do.
            fields.update(write_data(value, writer))
    return {**fields, **writer.part(pickled)}


def read_pickle(fields: Fields, reader: Reader) -> Any:
    if not reader.trusted:
        raise ValueError("a pickle is never taken from a kernel")
    if "at" in fields:
        try:
            return pickle.loads(reader.part(fields))
        except (ImportError, AttributeError):
            if "data" not in fields:
                raise
    return decode(reader.part(fields["data"]), pickles=True)
