"""What a normal exit would do for the user's files, without its slow teardown."""

from __future__ import annotations

import atexit
import fcntl
import gc
import io
import os
import stat
from contextlib import suppress
from typing import Any

from ..shared.system import open_descriptors
from .channel import flush_streams


def has_writable_file() -> bool:
    for number in open_descriptors():
        with suppress(OSError):  # Another thread has closed it.
            is_file = stat.S_ISREG(os.fstat(number).st_mode)
            if is_file and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE:
                return True
    return False


def flush_files() -> None:
    streams = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    for each in gc.get_objects():
        if issubclass(type(each), streams):
            with suppress(Exception):
                each.flush()


def finish(shell: Any) -> None:
    atexit._run_exitfuncs()
    flush_streams()
    if has_writable_file():
        flush_files()
        # Archives and compressed files write their ends only when they are released.
        shell.reset(new_session=False)
        flush_files()
