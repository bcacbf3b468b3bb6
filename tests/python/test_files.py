"""Files in and out of the work directory."""

import os
from pathlib import Path

import cellkeep
import pytest

QUICK = {"executor": "command", "temporary_work_dir": True}


def test_put_list_and_get(tmp_path):
    Path("a.bin").write_bytes(b"\0\xff")
    os.utime("a.bin", (1000, 1000))
    with cellkeep.Executor(**QUICK) as executor:
        assert executor.put_file("a.bin") == Path("a.bin")
        assert executor.put_file(Path("a.bin"), Path("in/b")) == Path("in/b")
        result = executor.run("cat a.bin in/b > out; rm a.bin", "sh")
        assert (result.changed_files, result.deleted_files) == ([Path("out")], [Path("a.bin")])

        files = executor.list_files()
        assert files.complete and [str(file.path) for file in files] == ["in", "in/b", "out"]
        assert executor.list_files("in") == [cellkeep.FileInfo(Path("in/b"), 2, "file", 1000)]
        assert executor.get_file("in/b") == tmp_path / "b"
        assert executor.get_file("out", "c").read_bytes() == b"\0\xff" * 2

        for path in "missing", "../out", "in", "out\0":
            with pytest.raises(cellkeep.InvalidError):
                executor.get_file(path, "b")
        assert Path("b").read_bytes() == b"\0\xff"
    with pytest.raises(cellkeep.NotStartedError):
        executor.list_files()


async def test_async(tmp_path):
    Path("a").write_text("text")
    async with cellkeep.AsyncExecutor(**QUICK) as executor:
        assert await executor.put_file("a", "b") == Path("b")
        assert [file.size for file in await executor.list_files()] == [4]
        assert await executor.get_file("b") == tmp_path / "b"
    assert Path("b").read_text() == "text"
