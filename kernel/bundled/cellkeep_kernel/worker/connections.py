"""Connections to database servers that a copy does not get, because they have been used since.

A pool can do without one that was resting in it. Any other may hold a transaction.
"""

from __future__ import annotations

import _socket
from contextlib import suppress
from typing import Any, Collection

from ..shared.system import Refusal, loaded
from .finding import instances, reached_from

# They have no server, or only wrap a driver's connection.
NOT_DRIVERS = ("sqlite3", "duckdb", "_duckdb", "sqlalchemy")
# How many objects may lie nearer to a connection than its socket.
MOST_PARTS = 500


def connection_classes() -> list[type]:
    """Those of any driver that follows PEP 249, and asyncpg's."""
    classes: list[type] = [object]
    seen = {id(object)}
    for each in classes:
        subclasses: list[type] = type.__subclasses__(each)
        fresh = [kind for kind in subclasses if id(kind) not in seen]
        seen.update(map(id, fresh))
        classes += fresh
    return [
        each
        for each in classes
        if "cursor" in vars(each)
        and ("commit" in vars(each) or "transaction" in vars(each))
        and str(each.__module__).partition(".")[0] not in NOT_DRIVERS
    ]


def descriptor_of(connection: Any) -> int | None:
    with suppress(Exception):
        return int(connection.fileno())
    parts = reached_from([connection], MOST_PARTS)
    return next((each.fileno() for each in parts if issubclass(type(each), _socket.socket)), None)


def mend(reset: Collection[int], precious: Collection[int], notes: dict[Any, str]) -> None:
    """Refuses if one of the `precious` descriptors, which the live worker still has, is needed."""
    drivers = tuple(connection_classes())
    if not drivers:
        return
    record_kind = loaded("sqlalchemy.pool.base", "_ConnectionRecord")

    def numbers(found: list[Any]) -> set[int | None]:
        return {descriptor_of(each) for each in found if isinstance(each, drivers)}

    found = instances(*drivers, record_kind, is_enough=lambda near: numbers(near) >= set(reset))
    lost = numbers(found).intersection(reset)
    for record in found:
        if record_kind and isinstance(record, record_kind) and record.fairy_ref is None:
            connection = getattr(record, "driver_connection", None)
            if connection and (number := descriptor_of(connection)) in lost:
                record.invalidate(soft=True)  # The pool connects anew when it is next asked.
                lost.remove(number)
                notes.pop(("descriptor", number), None)
    if lost.intersection(precious):
        raise Refusal("it used a connection to a database that was open before it")
    for number in lost:
        notes["descriptor", number] = (
            f"connection to a database (descriptor {number}), with what it had not committed"
        )
