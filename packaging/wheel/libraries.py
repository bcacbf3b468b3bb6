"""What the making of a wheel needs to know of the C libraries that go into it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Package:
    name: str
    # Its version, and where its source is to be had.
    origin: str
    file_names: frozenset[str]
    licences: Path


@dataclass(frozen=True)
class Libraries:
    platform_tag: str
    folders: list[Path]
    compiler: str
    build_variables: dict[str, str]
    meson_arguments: list[str]
    packages: Callable[[], Iterable[Package]]

    def find(self, soname: str) -> Path:
        for folder in self.folders:
            if (folder / soname).exists():
                return folder / soname
        raise SystemExit(f"{soname} is loaded by cellkeep, but is in none of the wheel's packages")
