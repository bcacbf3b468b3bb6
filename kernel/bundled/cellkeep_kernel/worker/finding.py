"""Finding objects by their class. A look at every object takes seconds in a large session, and in a
copy it unshares every page. So what the variables lead to in a few steps is tried first."""

from __future__ import annotations

import gc
import sys
from itertools import compress
from types import FunctionType, ModuleType
from typing import Any, Callable, Iterable

from ..shared.system import loaded

MOST_NEARBY = 20_000
LARGEST_CONTAINER = 2000
CONTAINERS = (list, tuple, dict, set, frozenset)
# These lead to all of a library, and not to the session's own things.
NOT_FOLLOWED = (type, ModuleType, FunctionType)


def is_followed(each: Any) -> bool:
    kind = type(each)
    container = next((base for base in CONTAINERS if issubclass(kind, base)), None)
    if container and container.__len__(each) > LARGEST_CONTAINER:
        return False
    return not issubclass(kind, NOT_FOLLOWED)


def reached_from(roots: Iterable[Any], most: int) -> list[Any]:
    """Nearest first. It has even objects that the garbage collector does not know."""
    found = list(roots)
    seen = set(map(id, found))
    for each in found:
        if len(found) >= most:
            break
        for referent in gc.get_referents(each)[:LARGEST_CONTAINER] if is_followed(each) else ():
            if id(referent) not in seen:
                seen.add(id(referent))
                found.append(referent)
    return found


def nearby() -> list[Any]:
    variables = list(vars(sys.modules["__main__"]).values())
    handlers = [reference() for reference in loaded("logging", "_handlerList") or ()]
    return reached_from(variables + handlers, MOST_NEARBY)


def select(objects: list[Any], is_wanted: Callable[[type], bool]) -> list[Any]:
    wanted = set(filter(is_wanted, set(map(type, objects))))
    return list(compress(objects, map(wanted.__contains__, map(type, objects)))) if wanted else []


def find(
    is_wanted: Callable[[type], bool], is_enough: Callable[[list[Any]], bool] | None = None
) -> list[Any]:
    """The objects of the wanted classes: those nearby if that is enough, or else all."""
    near = select(nearby(), is_wanted) if is_enough else []
    if is_enough and is_enough(near):
        return near
    known = set(map(id, near))
    return near + [each for each in select(gc.get_objects(), is_wanted) if id(each) not in known]


def instances(*kinds: Any, is_enough: Callable[[list[Any]], bool] | None = None) -> list[Any]:
    present = tuple(filter(None, kinds))
    return find(lambda kind: issubclass(kind, present), is_enough)
