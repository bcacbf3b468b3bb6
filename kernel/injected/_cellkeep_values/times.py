"""Dates and times."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from .parts import Fields, Reader, Writer


def zone_name(zone: tzinfo | None) -> str | None:
    """As zoneinfo or pytz has it. Of any other zone, only the offset crosses."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def checked_zone(name: Any) -> str:
    """pandas opens whichever file is named after "dateutil/"."""
    if not re.fullmatch(r"(?!dateutil/)[\w+:-]+(/[\w+-]+)*", name):
        raise ValueError(f"{name!r:.80} is not a time zone")
    return str(name)


def write_datetime(value: datetime, writer: Writer) -> Fields:
    zone = zone_name(value.tzinfo)
    return {"value": datetime.isoformat(value), **({"zone": zone} if zone else {})}


def read_datetime(fields: Fields, reader: Reader) -> datetime:
    moment = datetime.fromisoformat(fields["value"])
    if "zone" in fields:
        with suppress(ImportError, KeyError):  # Without the zone's rules, the offset is still true.
            from zoneinfo import ZoneInfo

            return moment.astimezone(ZoneInfo(checked_zone(fields["zone"])))
    return moment


def write_date(value: date | time, writer: Writer) -> Fields:
    return {"value": value.isoformat()}


write_time = write_date


def read_date(fields: Fields, reader: Reader) -> date:
    return date.fromisoformat(fields["value"])


def read_time(fields: Fields, reader: Reader) -> time:
    return time.fromisoformat(fields["value"])


def write_timedelta(value: timedelta, writer: Writer) -> Fields:
    return {"days": value.days, "seconds": value.seconds, "microseconds": value.microseconds}


def read_timedelta(fields: Fields, reader: Reader) -> timedelta:
    return timedelta(fields["days"], fields["seconds"], fields["microseconds"])
