"""An executor's options, divided between the client and the server."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._errors import InvalidError
from .._options import Options, StrPath, flag_of, spell_all

DEFAULT_LINK_TIMEOUT = 120.0


def with_values(variables: list[str]) -> list[str]:
    """A bare name means the value that it has here."""
    return [
        each if "=" in each else f"{each}={os.environ[each]}"
        for each in variables
        if "=" in each or each in os.environ
    ]


@dataclass(frozen=True)
class Choices:
    """The server checks its part, at the start."""

    for_server: dict[str, list[str]] = field(repr=False)
    link_timeout: float
    output_dir: StrPath | None
    temporary_output_dir: bool
    resume: Path | None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Choices:
        given = {name: value for name, value in options.items() if value is not None}
        if unknown := given.keys() - Options.__annotations__.keys():
            raise InvalidError(f"there is no option '{flag_of(min(unknown))}'")
        link_timeout = float(given.pop("link_timeout", DEFAULT_LINK_TIMEOUT))
        if not link_timeout >= 0:
            raise InvalidError(f"link-timeout must be 0 or more, not {link_timeout}")
        output_dir = given.pop("output_dir", None)
        temporary_output_dir = bool(given.pop("temporary_output_dir", False))
        resume = Path(given.pop("resume")).absolute() if "resume" in given else None
        spelled = {flag_of(name): spell_all(name, value) for name, value in given.items()}
        for name in spelled.keys() & {"env", "secret"}:
            spelled[name] = with_values(spelled[name])
        for_server = {name: values for name, values in spelled.items() if values}
        return cls(for_server, link_timeout or math.inf, output_dir, temporary_output_dir, resume)
