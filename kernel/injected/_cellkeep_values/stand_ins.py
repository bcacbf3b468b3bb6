"""What crosses in the place of a value whose class only one end has."""

from __future__ import annotations

import sys
from collections import ChainMap, UserDict
from collections.abc import MappingView
from enum import Enum
from types import MappingProxyType, SimpleNamespace
from typing import Any

NO_STAND_IN = object()
# Not every mapping: some read a whole file or database as they are gone through.
DICT_WRAPPERS = (ChainMap, MappingProxyType, UserDict)


def field_names(value: Any) -> list[str] | None:
    """Of a dataclass, or of a class of attrs or Pydantic."""
    cls = type(value)
    if hasattr(cls, "__dataclass_fields__"):
        from dataclasses import fields

        return [field.name for field in fields(value)]
    if hasattr(cls, "__attrs_attrs__"):
        return [field.name for field in cls.__attrs_attrs__]
    if issubclass(cls, getattr(sys.modules.get("pydantic.main"), "BaseModel", ())):
        return [name for name, _ in value]
    return None


def stand_in_for(value: Any, keeps_attributes: bool) -> Any:
    if isinstance(value, MappingView):
        return list(value)  # type: ignore[call-overload]
    if isinstance(value, Enum):
        return value.value
    if (names := field_names(value)) is not None:
        members = {name: getattr(value, name) for name in names if hasattr(value, name)}
        return SimpleNamespace(**members) if keeps_attributes else members
    return dict(value) if isinstance(value, DICT_WRAPPERS) else NO_STAND_IN
