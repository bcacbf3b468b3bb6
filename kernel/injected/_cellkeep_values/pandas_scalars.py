"""What a pandas column gives for one cell, and the offsets that are an index's frequency."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from dateutil.relativedelta import weekday  # type: ignore[import-untyped]

from .parts import Fields, Reader, Writer
from .times import checked_zone, zone_name


def write_timestamp(value: Any, writer: Writer) -> Fields:
    return {"value": value.isoformat(), "unit": value.unit, "zone": zone_name(value.tzinfo)}


def read_timestamp(fields: Fields, reader: Reader) -> Any:
    moment = pd.Timestamp(fields["value"]).as_unit(fields["unit"])
    return moment.tz_convert(checked_zone(fields["zone"])) if fields["zone"] else moment


def write_timedelta(value: Any, writer: Writer) -> Fields:
    return {"count": int(value.asm8.view("i8")), "unit": value.unit}


def read_timedelta(fields: Fields, reader: Reader) -> Any:
    return pd.Timedelta(fields["count"], fields["unit"]).as_unit(fields["unit"])


def write_period(value: Any, writer: Writer) -> Fields:
    return {"value": str(value), "ordinal": value.ordinal, "freq": value.freqstr}


def read_period(fields: Fields, reader: Reader) -> Any:
    return pd.Period(ordinal=fields["ordinal"], freq=fields["freq"])


def write_interval(value: Any, writer: Writer) -> Fields:
    return {"value": writer.nested([value.left, value.right]), "closed": value.closed}


def read_interval(fields: Fields, reader: Reader) -> Any:
    left, right = fields["value"]
    return pd.Interval(left, right, fields["closed"])


def is_own_offset(value: Any) -> bool:
    """A subclass has rules that only its code can tell."""
    return getattr(pd.offsets, type(value).__name__, None) is type(value)


def write_offset(value: Any, writer: Writer) -> Fields:
    """An offset's short name, such as "C", leaves out its holidays, hours and the like."""
    if not is_own_offset(value):
        raise ValueError("it is not one of pandas' own offsets")
    arguments = {"n": value.n, "normalize": value.normalize, **value.kwds}
    if "holidays" in arguments:
        arguments["holidays"] = np.array(value.holidays, "datetime64[D]")
    if "calendar" in arguments:
        arguments["calendar"] = [value.calendar.weekmask, value.calendar.holidays]
    if isinstance(arguments.get("weekday"), weekday):
        arguments["weekday"] = [value.weekday.weekday, value.weekday.n]
    return {"name": type(value).__name__, "arguments": writer.nested(arguments)}


def read_offset(fields: Fields, reader: Reader) -> Any:
    cls = getattr(pd.offsets, fields["name"])
    if not issubclass(cls, pd.offsets.BaseOffset):
        raise ValueError("it is not an offset")
    arguments = dict(fields["arguments"])
    if "holidays" in arguments:
        arguments["holidays"] = tuple(arguments["holidays"])
    if "calendar" in arguments:
        arguments["calendar"] = np.busdaycalendar(*arguments["calendar"])
    if isinstance(arguments.get("weekday"), list):
        arguments["weekday"] = weekday(*arguments["weekday"])
    return cls(**arguments)


def write_missing(value: Any, writer: Writer) -> Fields:
    return {"value": None}


write_not_a_time = write_not_available = write_missing


def read_not_a_time(fields: Fields, reader: Reader) -> Any:
    return pd.NaT


def read_not_available(fields: Fields, reader: Reader) -> Any:
    return pd.NA
