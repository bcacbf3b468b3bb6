"""What a copy mends if it wakes where pids are not those that it knew."""

from __future__ import annotations

import os
import signal

from ..shared.system import loaded
from .children import children

SEED_BYTES = 32


def meet_new_pids(former_children: list[int]) -> None:
    """Other programs may have its children's numbers, and another copy may have its own."""
    children.forget()
    children.of_source.update(former_children)
    for process in list(loaded("multiprocessing.process", "_dangling") or ()):
        if process._popen and process._popen.returncode is None:
            process._popen.returncode = -signal.SIGKILL
    # OpenSSL goes by the pid to tell that it has been copied.
    if add_to_seed := loaded("_ssl", "RAND_add"):
        add_to_seed(os.urandom(SEED_BYTES), SEED_BYTES)
