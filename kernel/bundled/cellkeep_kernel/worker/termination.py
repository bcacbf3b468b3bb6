"""Loads termination.c, which says why. The stock kernel borrows this, so it stands alone."""

from __future__ import annotations

import ctypes
from typing import Callable


def load_helper(image: bytes) -> ctypes.PyDLL | None:
    try:
        # Not every build of Python has os.memfd_create.
        descriptor = ctypes.CDLL(None).memfd_create(b"cellkeep-termination", 1)
        with open(descriptor, "wb") as file:
            file.write(image)
            file.flush()
            # The loader knows a library by its path, and another may have had this descriptor.
            return ctypes.PyDLL(f"/proc/self/./fd/{descriptor}")
    except (AttributeError, OSError, ValueError):
        return None  # A machine that runs nothing from memory.


def shield_from_termination(helper: ctypes.PyDLL | None) -> Callable[[], object]:
    """Returns a function to call after each block, which may have taken the shield away."""
    shield = getattr(helper, "termination_shield", lambda: None)
    shield()
    return shield
