"""The archive and its portable part. test_images.py has the exact saves."""

import io
import os
import subprocess
import tarfile
import threading
import time
from pathlib import Path

import cellkeep
import pytest
from cellkeep import AsyncExecutor, Executor
from saved_session import CHECKS, DEFINITIONS

VERSION_1 = Path(__file__).with_name("saved_v1.cellkeep")
NEWEST = os.environ.get("CELLKEEP_TEST_NEWEST_PYTHON")
IMAGE = os.environ.get("CELLKEEP_TEST_IMAGE")
SECRET = 'sk-"very"-secret-0123'
STOCK = {"kernel": "python3"}


def session(**options):
    if not options.keys() & {"docker", "python"}:
        options["python"] = os.environ["CELLKEEP_TEST_PYTHON"]
    return Executor(temporary_work_dir=True, portable=True, **options)


def run(executor, code):
    result = executor.run(code)
    assert result.status == "ok", result.output
    return result


def saved(code, **options):
    with session(**options) as executor:
        run(executor, code)
        return executor.save("s.cellkeep")


def unpacked(path):
    return subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout


def repack(members):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, content in members:
            info = tarfile.TarInfo(name)
            if isinstance(content, Path):
                info.type, info.linkname, content = tarfile.SYMTYPE, str(content), b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    subprocess.run(["zstd", "-qfo", "made.cellkeep"], input=archive.getvalue(), check=True)
    return "made.cellkeep"


ELSEWHERE = [
    pytest.param({}, id="bundled"),
    pytest.param(STOCK, id="stock"),
    pytest.param(
        {"python": NEWEST}, id="newest", marks=pytest.mark.skipif(not NEWEST, reason="none")
    ),
    pytest.param(
        {"docker": True, "image": IMAGE},
        id="docker",
        marks=pytest.mark.skipif(not IMAGE, reason="there is no engine"),
    ),
]


@pytest.mark.parametrize("options", ELSEWHERE)
def test_a_version_1_file_resumes_and_is_saved_again_anywhere(options):
    with session(resume=VERSION_1, **options) as executor:
        assert list(executor.resumed.left_out) == ["stream"]
        assert executor.save("again.cellkeep").left_out == {}
        result = run(executor, CHECKS)
        assert "Resumed the session" in result.output and "stream (" in result.output
        version = executor.get("__import__('platform').python_version()")
        assert ("Python was 3.11.2" in result.output) == (version != "3.11.2")
        assert result.index == 2 and "Resumed" not in run(executor, "1").output
    with session(resume="again.cellkeep") as executor:
        assert executor.resumed.left_out == {}
        run(executor, CHECKS)


@pytest.mark.parametrize("options", ELSEWHERE)
def test_definitions_from_anywhere_resume_on_the_host(options):
    report = saved(DEFINITIONS, **options)
    assert list(report.left_out) == ["stream"] and report.files == 1
    assert report.path.stat().st_mode & 0o777 == 0o600
    with session(resume=report.path) as executor:
        assert executor.resumed.left_out == report.left_out
        run(executor, CHECKS)


async def test_an_async_save_of_a_command_executor_has_its_files():
    async with AsyncExecutor(executor="command", temporary_work_dir=True) as executor:
        await executor.run("mkdir -p .a/b; echo hi >.a/b/c; chmod 750 .a/b/c; ln -s .a/b/c d", "sh")
        assert (await executor.save("s.cellkeep")).files == 1
    async with AsyncExecutor(executor="command", work_dir="new", resume="s.cellkeep"):
        assert Path("new/d").read_text() == "hi\n" and Path("new/d").is_symlink()
        assert Path("new/.a/b/c").stat().st_mode & 0o777 == 0o750


def test_arrays_and_frames_keep_their_sharing():
    saved("""
import numpy as np, pandas as pd, polars as pl
big = np.arange(3_000_000.0)
part, columns = big[10:20], np.asfortranarray(big.reshape(1000, -1))
frame = pd.DataFrame({"x": big, "when": big.astype("datetime64[s]"), "text": "a"})
lazy_copy, values = frame[["x"]], frame["x"].to_numpy()
table = pl.concat([pl.DataFrame({"k": range(99_999)}).group_by("k").len()] * 2, rechunk=False)
tables = [table]
np.random.seed(3)""")
    with session(resume="s.cellkeep") as executor:
        assert executor.resumed.left_out == {}
        run(
            executor,
            """
part[0] = -1
lazy_copy.loc[0, "x"] = -1
assert big[10] == -1 and frame["x"][0] == 0 and columns.flags.f_contiguous and columns[1, 0] == 3000
assert frame["when"][60] == pd.Timestamp("1970-01-01 00:01") and frame["text"][5] == "a"
assert tables[0] is table and table["len"].sum() == 199_998
assert np.random.rand() == np.random.RandomState(3).rand()""",
        )


@pytest.mark.parametrize("options", [{}, STOCK], ids=["bundled", "stock"])
def test_a_reduce_that_misbehaves_costs_only_its_variable(options):
    with session(**options) as executor:
        run(
            executor,
            """
import ctypes, os, socket, threading
class Bad:
    def __init__(self, action): self.action = action
    def __reduce__(self):
        self.action()
        return int, ()
open("text", "w").write("abcdef")
reader, shared, cache = open("text", "rb", 0), [1], {"a": 1}
os.register_at_fork(before=cache.clear, after_in_child=cache.clear)
half = [shared, socket.socket()]
leaves, crashes = Bad(lambda: os._exit(0)), Bad(lambda: ctypes.string_at(0))
hangs = Bad(threading.Event().wait)
first, second = [shared], [shared]
meddles = Bad(lambda: (shared.clear(), reader.read(), print("noise", flush=True)))""",
        )
        report = executor.save("s.cellkeep")
        named = {"reader", "half", "leaves", "crashes", "hangs", "the open file text"}
        named.add("the effect of os.register_at_fork()")
        assert report.left_out.keys() == named
        assert (
            run(executor, "print(shared, cache, reader.read())").output
            == "[1] {'a': 1} b'abcdef'\n"
        )
    with session(resume="s.cellkeep", **options) as executor:
        run(executor, "assert first[0] is second[0] is shared == [1] and cache == {'a': 1}")


def test_a_variable_that_does_not_load_costs_no_other(tmp_path):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/gone.py").write_text("class Thing: pass")
    saved(f"""
import sys
sys.path.append({str(tmp_path / "library")!r})
import gone
def make(): return lambda: thing
class Holder: pass
before = [0]
broken = [[1], before, gone.Thing(), [2], Holder()]
broken[4].parent = broken
left, right, cyclic = broken[0], broken[3], broken[4]
def closure(thing=gone.Thing()): pass
after = [left, right, before]""")
    (tmp_path / "library/gone.py").unlink()
    with session(resume="s.cellkeep") as executor:
        assert executor.resumed.left_out.keys() == {"gone", "broken", "cyclic", "closure"}
        assert "No module named 'gone'" in executor.resumed.left_out["cyclic"]
        run(executor, "assert after == [[1], [2], [0]] and after[0] is left and after[2] is before")


def test_secrets_stay_out_of_the_file_and_come_back_with_the_same_env():
    saved(
        """
import os, numpy as np
environment, key = os.environ, os.environ["KEY"]
headers, plain = {"name": "Bearer " + key}, {"name": 1}
wide, large = np.array([key] * 3), np.frombuffer(b"x" * (2**20 - 5) + key.encode(), "u1")
open("settings", "w").write("x" * (2**20 - 5) + key)
class Refuses:
    def __reduce__(self): raise ValueError(key)
refuses = Refuses()""",
        env={"KEY": SECRET},
    )
    content = unpacked("s.cellkeep")
    assert b"secret-0123" not in content and "secret".encode("utf-32-le") not in content
    with session(resume="s.cellkeep", env={"KEY": SECRET}) as executor:
        assert executor.resumed.left_out == {"refuses": "ValueError: $KEY"}
        run(
            executor,
            """
assert environment is os.environ and key == os.environ["KEY"] == wide[2]
assert headers["name"] == "Bearer " + key and large.tobytes().endswith(key.encode())
assert open("settings").read().endswith("x" + key)""",
        )
    with session(resume="s.cellkeep", env={"KEY": "another value"}) as executor:
        lacking = {"refuses", "key", "headers", "wide", "large", "the file settings"}
        assert executor.resumed.left_out.keys() == lacking
        run(executor, "assert plain == {'name': 1} and not os.path.exists('settings')")


def test_a_cancel_or_a_deadline_leaves_the_session_and_the_earlier_file(tmp_path):
    with session(timeout=6) as executor:
        run(executor, "x = 1")
        earlier = executor.save("s.cellkeep").path.read_bytes()
        run(
            executor,
            f"""
class Endless:
    def __reduce__(self):
        open({str(tmp_path / "begun")!r}, "w")
        while True: pass
endless = Endless()""",
        )

        def cancel_once_begun():
            while not (tmp_path / "begun").exists():
                time.sleep(0.01)
            executor.cancel()

        threading.Thread(target=cancel_once_begun, daemon=True).start()
        with pytest.raises(cellkeep.OperationCancelledError):
            executor.save("s.cellkeep")
        assert Path("s.cellkeep").read_bytes() == earlier
        assert not list(tmp_path.glob("tmp_code_*"))
        assert "took too long" in executor.save("s.cellkeep").left_out["endless"]
        assert run(executor, "x").state == "kept"
        with pytest.raises(cellkeep.InvalidError, match=r"cannot save to .*nowhere/s: No such"):
            executor.save("nowhere/s")


@pytest.mark.parametrize("with_files", [False, True])
@pytest.mark.parametrize("harm", ["cut", "flip", "empty", "text"])
def test_a_damaged_file_is_refused_before_anything_is_loaded(tmp_path, harm, with_files):
    with session(work_dir="old") as executor:
        run(
            executor,
            f"""
import os
class Telltale:
    def __reduce__(self): return os.mkdir, ({str(tmp_path / "loaded")!r},)
telltale, noise = Telltale(), os.urandom(3_000_000)
open("file", "w").close()""",
        )
        whole = executor.save("s.cellkeep", with_work_dir=with_files).path.read_bytes()
    flipped = whole[:-9999] + bytes([whole[-9999] ^ 1]) + whole[-9998:]
    harmed = {"cut": whole[:-1], "flip": flipped, "empty": b"", "text": b"x = 1\n"}
    Path("s.cellkeep").write_bytes(harmed[harm])
    with pytest.raises(cellkeep.InvalidError, match=r"cannot resume .*s\.cellkeep: it is "):
        session(work_dir="new", resume="s.cellkeep").start()
    assert not os.listdir("new") and not (tmp_path / "loaded").exists()


def test_no_path_leads_outside_and_nothing_is_replaced(tmp_path):
    header = ("cellkeep.json", b'{"format": 1, "has_files": true}')
    tail = [("files.json", b"{}"), ("end", b"")]
    options = {"executor": "command", "work_dir": "work"}
    for path in ("files/../out", "files//out", "files/a/../../out"):
        with pytest.raises(cellkeep.InvalidError, match="leads outside"):
            Executor(resume=repack([header, (path, b"x"), *tail]), **options).start()
    Path("work/mine").write_text("mine")
    Path("work/way").symlink_to(tmp_path)
    files = {
        "mine": b"theirs",
        "way/out": b"x",
        "absolute": tmp_path,
        "up": Path(".."),
        "here": Path("."),
        "around": Path("here/.."),
        "a/back": Path("../mine"),
    }
    members = [(f"files/{name}", content) for name, content in files.items()]
    with Executor(resume=repack([header, *members, *tail]), **options) as executor:
        named = {name.removeprefix("the file ") for name in executor.resumed.left_out}
    assert named == {"mine", "way/out", "absolute", "up", "around"}
    assert Path("work/a/back").read_text() == "mine" and not (tmp_path / "out").exists()


def test_a_later_format_is_refused_by_its_number():
    with pytest.raises(cellkeep.UnsupportedError, match="has format 3"):
        Executor(executor="command", resume=repack([("cellkeep.json", b'{"format": 3}')])).start()


def test_a_resumed_session_has_checkpoints_forks_and_pools_and_no_tools():
    saved("x = [1]; open('f', 'w').close()", tools={"tool": abs})
    with session(resume="s.cellkeep") as executor:
        assert executor.run("import ctypes; ctypes.string_at(0)").state == "restored"
        run(executor, "x.append(2); assert 'tool' not in globals()")
        with executor.fork() as fork:
            assert fork.get("x") == [1, 2]
    python = os.environ["CELLKEEP_TEST_PYTHON"]
    with cellkeep.Pool(1, python=python, resume="s.cellkeep") as pool, pool.take() as executor:
        run(executor, "assert x == [1]; open('f')")
