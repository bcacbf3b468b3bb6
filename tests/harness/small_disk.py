"""A file system that a test can fill."""

import contextlib
import errno
import subprocess
from pathlib import Path

import pytest

HOLD = 'mount -t tmpfs -o size="$1",mode=700 tmpfs "$0" && echo mounted && read -r _'


class SmallDisk:
    def __init__(self, path):
        self.path = path

    @contextlib.contextmanager
    def full(self):
        filler = self.path / "filler"
        with filler.open("wb", 0) as file, pytest.raises(OSError) as raised:
            while True:
                file.write(bytes(2**20))
        assert raised.value.errno == errno.ENOSPC
        try:
            yield
        finally:
            filler.unlink()


@contextlib.contextmanager
def small_disk(folder, size="32m"):
    """It is mounted in a namespace of its own, and reached through the process that holds that."""
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", HOLD, folder, size]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user cannot mount a file system in a namespace")
        yield SmallDisk(Path(f"/proc/{holder.pid}/root{folder}"))
