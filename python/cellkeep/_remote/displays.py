"""Copies of the files that a block's output names, so that its paths are this machine's."""

import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .._options import StrPath
from .files import explaining

# The server chooses no other name, and so cannot have a file replaced or a program written.
NAME = re.compile(r"cellkeep-[0-9]{1,20}-[0-9a-f]{8}\.(png|jpg|svg|html|pdf|json|txt)")


class OutputFolder:
    """As the options `output_dir` and `temporary_output_dir` say."""

    def __init__(self, given: StrPath | None, is_temporary: bool) -> None:
        self.given = None if given is None else Path(given).absolute()
        self.is_temporary = is_temporary and given is None
        self.path: Path | None = None

    def open_if_given(self) -> None:
        if self.given:
            with explaining(f"cannot write to the output directory {self.given}"):
                self.given.mkdir(parents=True, exist_ok=True)
            self.path = self.given.resolve()

    def open(self) -> Path:
        if not self.path and self.is_temporary:
            self.path = Path(tempfile.mkdtemp(prefix="cellkeep-outputs-")).resolve()
        elif not self.path:
            cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
            name = time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)
            self.path = (cache / "cellkeep/outputs" / name).resolve()
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        return self.path

    def close(self) -> None:
        path, self.path = self.path, None
        if path and self.is_temporary:
            shutil.rmtree(path, ignore_errors=True)


class Displays:
    """One block's."""

    def __init__(self, folder: OutputFolder) -> None:
        self.folder = folder
        # By their paths on the server.
        self.copies: dict[str, Path] = {}

    def add(self, remote: str, pieces: Iterator[bytearray]) -> None:
        """As on the server, a display that cannot be saved does not fail its block."""
        name = remote.rpartition("/")[2]
        with suppress(OSError):
            if NAME.fullmatch(name):
                self.write(self.folder.open() / name, remote, pieces)
        for _ in pieces:
            pass

    def write(self, path: Path, remote: str, pieces: Iterator[bytearray]) -> None:
        file = path.open("xb")
        try:
            with file:
                file.writelines(pieces)
        except BaseException:
            path.unlink()
            raise
        self.copies[remote] = path

    def paths(self, remote: Iterable[str]) -> list[Path]:
        return [self.copies[each] for each in remote if each in self.copies]

    def rename_in(self, text: str) -> str:
        folders = {re.escape(remote.rpartition("/")[0]) for remote in self.copies}
        if not folders:
            return text
        path = f"(?:{'|'.join(folders)})/{NAME.pattern}"
        return re.sub(path, lambda found: str(self.copies.get(found[0], found[0])), text)

    def keep_only(self, files: list[str]) -> None:
        """The others were updated or cleared. A text file is no display: it has the output."""
        for remote in self.copies.keys() - set(files):
            if not remote.endswith(".txt"):
                with suppress(OSError):
                    self.copies[remote].unlink()
