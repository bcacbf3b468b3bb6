"""Files that are open at a checkpoint."""

import fcntl
import gzip
import zipfile

import pytest


def can_lock(path, how):
    with open(path, "r+") as file:
        try:
            how(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def test_an_untouched_writer_goes_on_with_its_buffered_rows(each_kernel):
    kernel = each_kernel
    kernel.text("out = open('out', 'w'); out.write('a'); out.flush(); out.write('b')")
    assert kernel.restore("out.write('lost')") == kernel.undo("out.write('lost')") == []
    kernel.text("out.write('c'); out.close()")
    assert (kernel.work_dir / "out").read_text() == "abc"


def test_a_changed_writer_is_dead_and_named(kernel):
    kernel.text("out = open('out.csv', 'w'); out.write('once')")
    for _ in range(2):
        notes = kernel.restore("import os; os.path.getsize('out.csv') or out.flush()")
        assert notes == ["file out.csv (changed since)"]
    assert kernel.run("other = open('other', 'w'); out.flush()").content["ename"] == "OSError"
    assert [(kernel.work_dir / name).read_text() for name in ("out.csv", "other")] == ["once", ""]


@pytest.mark.parametrize(
    "change",
    [
        "os.pwrite(f.fileno(), b'x', 0)",
        "os.remove('f')",
        "open('g', 'w').write('a'); os.replace('g', 'f')",
    ],
)
def test_a_change_is_seen_though_the_size_is_the_same(kernel, change):
    kernel.text("import os; f = open('f', 'wb', 0); f.write(b'a')")
    assert kernel.restore(change) == ["file f (changed since)"]


@pytest.mark.parametrize(
    ("failed", "expected"),
    [
        ("log.write('b'); log.flush()", "0abc"),
        ("open('log', 'a').write('b')", "0bac"),
        ("log.write('b')", "0ac"),
    ],
)
def test_an_appended_file_has_each_row_once(each_kernel, failed, expected):
    each_kernel.text("log = open('log', 'a'); log.write('0'); log.flush(); log.write('a')")
    assert each_kernel.restore(failed) == []
    each_kernel.text("log.write('c'); log.close()")
    assert (each_kernel.work_dir / "log").read_text() == expected


def test_what_changed_between_blocks_is_not_held_against_the_next(kernel):
    kernel.text("f = open('f', 'w+')")
    kernel.ask("checkpoints")
    (kernel.work_dir / "f").write_text("new")
    assert kernel.restore() == []
    assert kernel.text("f.read()") == "'new'"


def test_a_compressor_does_not_append_to_its_own_later_output(kernel):
    kernel.text("import gzip; log = gzip.open('log.gz', 'at'); log.write('a')")
    assert kernel.undo("log.write('b'); log.flush()") == ["file log.gz (changed since)"]
    kernel.run("log.write('c'); log.close()")
    assert gzip.decompress((kernel.work_dir / "log.gz").read_bytes()) == b"ab"


def test_an_undone_block_leaves_its_archive_whole(each_kernel):
    path = each_kernel.work_dir / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("old", "1")
    each_kernel.undo("import zipfile; z = zipfile.ZipFile('a.zip', 'a'); z.writestr('new', '2')")
    with zipfile.ZipFile(path) as archive:
        assert (archive.namelist(), archive.testzip()) == (["old", "new"], None)


def test_duplicates_share_an_offset_and_other_descriptors_do_not(kernel):
    (kernel.work_dir / "d").write_text("abcdefgh")
    kernel.text("""
import os; a, other = os.open('d', os.O_RDONLY), os.open('d', os.O_RDONLY)
b, twin = os.dup(a), os.dup(other); os.dup2(a, 0)""")
    assert kernel.restore("os.read(a, 5)") == []
    reads = "print(*(os.read(n, 2).decode() for n in (a, b, 0, other, twin)))"
    assert kernel.text(reads) == "ab cd ef ab cd"
    flags = "[os.get_inheritable(0), os.get_inheritable(b), os.get_blocking(a)]"
    assert kernel.text(flags) == "[True, False, True]"


def test_a_session_with_descriptor_0_closed_can_be_forked(kernel, fork):
    kernel.text("import os; os.close(0); x = 1")
    assert kernel.restore() == []
    assert fork(kernel).text("x") == "1"


def test_more_files_than_the_front_may_open(kernel):
    kernel.text("""
import os, resource; limit = resource.RLIMIT_NOFILE; most = resource.getrlimit(limit)[1]
resource.prlimit(os.getppid(), limit, (256, most))
files = [open(str(n), 'w') for n in range(600)]; [each.write(each.name) for each in files];""")
    assert kernel.restore() == []
    kernel.text("for each in files: each.close()")
    assert all((kernel.work_dir / str(n)).read_text() == str(n) for n in range(600))


@pytest.mark.parametrize("how", [fcntl.flock, fcntl.lockf])
def test_locks_are_taken_again_but_not_by_a_fork(kernel, fork, how):
    path = kernel.work_dir / "f"
    kernel.text(f"import fcntl; f = open('f', 'wb', 0); f.write(b'a'); fcntl.{how.__name__}(f, 2)")
    assert kernel.restore() == kernel.undo("pass") == []
    child = fork(kernel)
    assert child.reply["not_restored"] == ["file f (open for writing)"]
    assert not can_lock(path, how)
    kernel.ask("checkpoint", label="locked")
    kernel.text("f.close()")
    assert can_lock(path, how)
    with open(path, "r+") as rival:
        how(rival, fcntl.LOCK_EX)
        notes = kernel.ask("rollback", label="locked")["not_restored"]
    assert notes == ["file f (locked by another process)"]
    assert kernel.run("f.write(b'b')").content["ename"] == "OSError"


def test_a_file_with_no_name(kernel, fork):
    kernel.text("import tempfile; f = tempfile.TemporaryFile(buffering=0); f.write(b'a')")
    assert kernel.restore() == []
    child = fork(kernel)
    assert child.text("f.write(b'c'); f.seek(0); f.read()") == "b'ac'"
    assert kernel.text("f.write(b'b'); f.seek(0); f.read()") == "b'ab'"
    (note,) = kernel.restore("f.write(b'x')")
    assert note.endswith("(changed since)")


def test_a_mapped_file(kernel, fork):
    path = kernel.work_dir / "m"
    kernel.text("import numpy; m = numpy.memmap('m', mode='w+', shape=2); m[0] = 1")
    assert kernel.restore("m.sum()") == []
    child = fork(kernel)
    assert child.reply["not_restored"] == ["file m (mapped; writes stay in this session)"]
    assert child.text("m[0] = 9; m.tolist()") == "[9, 0]"
    kernel.text("m[1] = 2")
    assert path.read_bytes() == b"\1\2"
    assert kernel.restore("m[1] = 3") == ["file m (mapped, and changed since)"]
    kernel.text("m[0] = 4")
    assert path.read_bytes() == b"\4\3"


def test_a_large_mapped_file_is_named_in_any_case(kernel):
    kernel.text("import numpy; m = numpy.memmap('m', mode='w+', shape=20 << 20); m[0] = 1")
    assert kernel.restore() == ["file m (mapped, and too large to check for changes)"]
    assert kernel.text("m[1] = 2; list(open('m', 'rb').read(2))") == "[1, 2]"


def test_a_locked_file_that_is_mapped(kernel):
    path = kernel.work_dir / "data"
    path.write_text("abc")
    lock_and_map = "f = open('data'); fcntl.flock(f, 2); m = mmap.mmap(f.fileno(), 0, {}, 1)"
    kernel.text("import fcntl, mmap; " + lock_and_map.format("mmap.MAP_SHARED"))
    kernel.ask("checkpoint", label="a")
    kernel.text("m.close(); f.close()")
    assert can_lock(path, fcntl.flock)
    assert kernel.ask("rollback", label="a")["not_restored"] == []
    assert kernel.text("m[:]") == "b'abc'" and not can_lock(path, fcntl.flock)
    kernel.text("m.close(); f.close(); " + lock_and_map.format("mmap.MAP_PRIVATE"))
    assert kernel.lose() == "locked file data was mapped into memory"


def test_a_reader_goes_on_from_its_own_offset(kernel):
    (kernel.work_dir / "t.csv").write_text("v\n" + "1234567\n" * 500_000)
    (kernel.work_dir / "changing").write_text("old")
    kernel.text("""
import pandas as pd
chunks = pd.read_csv('t.csv', chunksize=1000); next(chunks); changing = open('changing')""")
    for _ in range(2):
        notes = kernel.restore("sum(map(len, chunks)); open('changing', 'w').write('newer')")
        assert notes == ["file changing (changed since)"]
    assert kernel.text("sum(map(len, chunks))") == "499000"
    assert kernel.run("changing.read()").content["ename"] == "OSError"
