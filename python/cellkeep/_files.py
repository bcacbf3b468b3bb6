"""The operations on the work directory's files, and what they give."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ._errors import InvalidError
from ._handle import Operation, read_answer
from ._native import Owned, lib

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class FileInfo:
    """`path` is relative to the work directory, and `modified` is in seconds since 1970."""

    path: Path
    size: int
    type: Literal["file", "folder", "link", "other", "unreadable"]
    modified: int


class FileList(list[FileInfo]):
    """Sorted by path. It is not `complete` if there were too many, or some could not be read."""

    complete: bool = True


def c_path(path: AnyPath | None) -> bytes | None:
    data = None if path is None else os.fsencode(path)
    if data and b"\0" in data:
        raise InvalidError("the path holds a NUL character")
    return data


def put_file(local_path: AnyPath, path: AnyPath | None) -> Operation[Path]:
    return Operation(
        lambda done: Path(read_answer(done)["path"]),
        lib.cellkeep_executor_begin_put_file,
        # Now, since the current folder may change while an async call waits.
        c_path(Path(local_path).absolute()),
        c_path(path),
    )


def get_file(path: AnyPath, local_path: AnyPath | None) -> Operation[Path]:
    # Not joined as a Path, which would take "out/" for a file's name.
    target = os.path.join(Path.cwd(), Path(path).name if local_path is None else local_path)
    return Operation(
        lambda done: Path(target),
        lib.cellkeep_executor_begin_get_file,
        c_path(path),
        c_path(target),
    )


def read_list(done: Owned) -> FileList:
    answer = read_answer(done)
    files = FileList(
        FileInfo(Path(file["path"]), file["size"], file["type"], file["modified"])
        for file in answer["files"]
    )
    files.complete = answer["complete"]
    return files


def list_files(path: AnyPath | None) -> Operation[FileList]:
    return Operation(read_list, lib.cellkeep_executor_begin_list_files, c_path(path))
