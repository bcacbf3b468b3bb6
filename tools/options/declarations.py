"""Reads options.toml, whose opening comment explains the keys."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

KINDS = ("text", "list", "flag", "seconds", "bytes", "number")
NEEDS = ("sandbox", "docker", "kubernetes", "container", "kernel", "launch")


@dataclass(frozen=True)
class Option:
    group: str
    name: str
    number: int
    kind: str
    help: str
    value: str = ""
    choices: list[str] = field(default_factory=list)
    default: bool | float | str = False
    unset: str = ""
    needs: list[str] = field(default_factory=list)
    may_be_empty: bool = False
    separator: str = ""
    python: str = ""
    python_name: str = ""
    header: str = ""
    manual: str = ""
    manual_default: str = ""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"its kind is one of {', '.join(KINDS)}")
        if not set(self.needs) <= set(NEEDS):
            raise ValueError(f"its needs are among {', '.join(NEEDS)}")
        if self.choices and (self.kind != "text" or len(self.choices) != 2):
            raise ValueError("only a text has choices, and it has two")
        if self.kind in ("text", "list") and not (self.value or self.choices):
            raise ValueError("it needs a value or choices")
        if self.kind in ("text", "list") and self.default:
            raise ValueError("a text has no default but its first choice; use `unset`")

    @property
    def keyword(self) -> str:
        return self.name.replace("-", "_")

    @property
    def placeholder(self) -> str:
        """What follows the flag in its help. A flag that is off by default takes nothing."""
        if self.kind == "flag":
            return "on|off" if self.default else ""
        return self.value or "|".join(self.choices) or self.kind.upper()

    @property
    def spelled_default(self) -> str:
        """The default as a command line would give it, if it is worth telling."""
        if self.choices:
            return self.choices[0]
        if self.default is True:
            return "on"
        return str(self.default or "")


def read_options(path: Path) -> list[Option]:
    options = []
    for group, tables in tomllib.loads(path.read_text()).items():
        for name, keys in tables.items():
            try:
                options.append(Option(group, name, **keys))
            except (TypeError, ValueError) as error:
                raise ValueError(f"{name}: {error}") from error
    if len({option.name for option in options}) < len(options):
        raise ValueError("two options have one name")
    if sorted(option.number for option in options) != list(range(len(options))):
        raise ValueError(f"the numbers must be 0 to {len(options) - 1}, each used once")
    return options
