"""The operations on the work directory's files, and what they give."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ._operations import Operation, read_answer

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


def put_file(local_path: AnyPath, path: AnyPath | None) -> Operation[Path]:
    # Absolute now, since the current folder may change while an async call waits.
    source = Path(local_path).absolute()
    return Operation("put", lambda data: Path(read_answer(data)["path"]), text=path, source=source)


def get_file(path: AnyPath, local_path: AnyPath | None) -> Operation[Path]:
    # Not joined as a Path, which would take "out/" for a file's name.
    target = os.path.join(Path.cwd(), Path(path).name if local_path is None else local_path)
    return Operation("get", lambda data: Path(target), text=path, target=target)


def read_list(data: Any) -> FileList:
    answer = read_answer(data)
    files = FileList(
        FileInfo(Path(file["path"]), file["size"], file["type"], file["modified"])
        for file in answer["files"]
    )
    files.complete = answer["complete"]
    return files


def list_files(path: AnyPath | None) -> Operation[FileList]:
    return Operation("files", read_list, text=path)
