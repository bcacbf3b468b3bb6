"""What a pandas column gives for one cell."""

from __future__ import annotations

from typing import Any

import pandas as pd  # type: ignore[import-untyped]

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


def write_missing(value: Any, writer: Writer) -> Fields:
    return {"value": None}


write_not_a_time = write_not_available = write_missing


def read_not_a_time(fields: Fields, reader: Reader) -> Any:
    return pd.NaT


def read_not_available(fields: Fields, reader: Reader) -> Any:
    return pd.NA
