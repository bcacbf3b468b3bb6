"""Loads termination.c, which says why. The stock kernel borrows this, so it stands alone."""

from __future__ import annotations

import ctypes
from typing import Callable


def shield_from_termination(image: bytes) -> Callable[[], object]:
    """Returns a function to call after each block, which may have taken the shield away."""
    try:
        # Not every build of Python has os.memfd_create.
        descriptor = ctypes.CDLL(None).memfd_create(b"cellkeep-termination", 1)
        with open(descriptor, "wb") as file:
            file.write(image)
            file.flush()
            # The loader knows a library by its path, and another may have had this descriptor.
            shield = ctypes.PyDLL(f"/proc/self/./fd/{descriptor}").termination_shield
    except (AttributeError, OSError, ValueError):
        return lambda: None  # A machine that runs nothing from memory.
    shield()
    return shield
