"""A set's order depends on the process and on its past, so it cannot be put back, only checked."""

from __future__ import annotations

from collections import deque
from itertools import islice
from typing import Any

MOST_VALUES_SEARCHED = 300  # For each variable.
MOST_ITEMS_COMPARED = 100
PLAIN = frozenset((str, bytes, int, float, bool, type(None)))


def parts_of(value: Any) -> Any:
    kind = type(value)
    if issubclass(kind, dict):
        return dict.values(value)
    if kind in (list, tuple, deque):
        return value
    if kind.__dictoffset__ and getattr(kind, "__module__", None) == "__main__":
        return object.__getattribute__(value, "__dict__").values()
    return ()


def first_items(found: Any) -> list[Any]:
    base: Any = set if issubclass(type(found), set) else frozenset
    return list(islice(base.__iter__(found), MOST_ITEMS_COMPARED))


def orders_in(variable: Any) -> list[tuple[Any, list[Any]]]:
    """The sets nearest to a variable, each with its first items."""
    orders, values = [], [variable]
    for value in values:
        if type(value) in PLAIN:
            continue
        if not issubclass(type(value), (set, frozenset)):
            values += islice(parts_of(value), MOST_VALUES_SEARCHED - len(values))
        elif len(items := first_items(value)) > 1:
            orders.append((value, items))
    return orders


def have_changed(orders: list[tuple[Any, list[Any]]]) -> bool:
    return any(first_items(found) != items for found, items in orders)
