"""The global random states, for a fork that is not to continue its source's."""

from __future__ import annotations

import sys
from operator import methodcaller

from ..shared.system import loaded
from .imports import AfterImport

SEEDERS = {"random": "seed", "numpy.random": "seed", "torch": "manual_seed"}


class SeedOnImport(AfterImport):
    """NumPy loads its `random` only when that is first used, which may be after the fork."""


def forget_seed() -> None:
    sys.meta_path[:] = [each for each in sys.meta_path if not isinstance(each, SeedOnImport)]


def seed_at_random() -> None:
    forget_seed()
    for module in SEEDERS:
        if seed := loaded(module, "seed"):
            seed()


def seed_with(seed: int) -> None:
    forget_seed()
    hooks = {module: methodcaller(function, seed) for module, function in SEEDERS.items()}
    sys.meta_path.insert(0, SeedOnImport(dict(hooks)))
