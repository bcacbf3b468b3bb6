"""Exact saves: what an image has, where it fits, and what becomes of a bad one."""

import os
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import cellkeep
import pytest
from cellkeep import Executor

PYTHON = os.environ["CELLKEEP_TEST_PYTHON"]
NEWEST = os.environ.get("CELLKEEP_TEST_NEWEST_PYTHON")
IMAGE = os.environ.get("CELLKEEP_TEST_IMAGE")
FILE = "s.cellkeep"
COUNTING = "import itertools, os; numbers = (n for n in itertools.count()); plain = 1"
SANDBOX = pytest.param({"sandbox": True}, id="sandbox")
DOCKER = pytest.param(
    {"docker": True, "image": IMAGE},
    id="docker",
    marks=pytest.mark.skipif(not IMAGE, reason="there is no engine"),
)
PLACES = [
    pytest.param({}, id="host"),
    pytest.param(
        {"python": NEWEST}, id="newest", marks=pytest.mark.skipif(not NEWEST, reason="none")
    ),
    SANDBOX,
    DOCKER,
]


def session(**options):
    if not options.keys() & {"docker", "python"}:
        options["python"] = PYTHON
    return Executor(temporary_work_dir="work_dir" not in options, **options)


def run(executor, code):
    result = executor.run(code)
    assert result.status == "ok", result.output
    return result


def save(code, **options):
    with session(**options) as executor:
        run(executor, code)
        report = executor.save(FILE)
    assert report.exact, report.note
    return report


def resume(**options):
    return session(resume=FILE, **options)


def check_portable(executor, why):
    report = executor.resumed
    assert not report.exact and why in report.why_not_exact and why in report.note
    assert "numbers" in report.left_out and executor.get("plain") == 1


@pytest.mark.parametrize("options", PLACES)
def test_what_is_outside_memory_comes_back(options):
    report = save(
        """
import ctypes, mmap, os, resource, signal, socket, sqlite3, tempfile, threading
os.mkdir("below"); os.chdir("below"); home = os.getcwd()
os.umask(0o027); os.nice(2); resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
libm = ctypes.CDLL("libm.so.6"); libm.fesetround(0x800); three = 3.0; third = 1 / three
caught = []; signal.signal(signal.SIGUSR1, lambda *_: caught.append(1))
go = threading.Event(); waiter = threading.Thread(target=go.wait); waiter.start()
log = open("log", "w"); log.write("a"); log.flush(); log.write("b")
nameless = tempfile.TemporaryFile(); nameless.write(b"kept"); nameless.flush()
folder = tempfile.TemporaryDirectory(); open(folder.name + "/note", "w").write("noted")
reader, writer = os.pipe(); os.write(writer, b"piped")
near, far = socket.socketpair(); near.send(b"sent")
shared = mmap.mmap(-1, 4096); shared[:2] = b"hi"
open("mapped", "wb").write(bytes(9)); mapped = mmap.mmap(os.open("mapped", os.O_RDWR), 0)
database = sqlite3.connect("d.db"); database.execute("pragma journal_mode = wal")
database.execute("create table t(a)"); database.execute("insert into t values (1)")""",
        **options,
    )
    assert report.left_out == {} and "log" in report.not_portable
    with resume(**options) as executor:
        assert executor.resumed.exact and executor.resumed.left_out == {}, executor.resumed.note
        assert executor.resumed.variables == report.variables > 10
        run(
            executor,
            """
assert os.getcwd() == home and os.umask(0) == 0o027 and os.nice(0) >= 2
assert resource.getrlimit(resource.RLIMIT_CORE) == (0, 0)
assert 1 / three == third and libm.fegetround() == 0x800
signal.raise_signal(signal.SIGUSR1); assert caught == [1]
assert waiter.is_alive(); go.set(); waiter.join()
log.write("c"); log.close(); assert open("log").read() == "abc"
nameless.seek(0); assert nameless.read() == b"kept"
assert open(folder.name + "/note").read() == "noted"
assert os.read(reader, 9) == b"piped" and far.recv(9) == b"sent" and shared[:2] == b"hi"
mapped[:1] = b"x"; assert open("mapped").read(1) == "x"
database.commit(); assert sqlite3.connect("d.db").execute("select * from t").fetchall() == [(1,)]
heap = [bytes(999) for _ in range(99_999)]
nested = []
for _ in range(900): nested = [nested]
repr(nested);""",
        )


def test_a_resumed_session_restores_forks_and_has_only_its_own_tools():
    save(COUNTING, tools={"old": abs})
    with resume(tools={"new": abs}) as executor:
        assert executor.run("next(numbers); import ctypes; ctypes.string_at(0)").state == "restored"
        run(executor, "assert new(-1) == 1 and 'old' not in globals()")
        with executor.fork() as fork:
            assert fork.get("next(numbers)") == executor.get("next(numbers)") == 0
    with resume() as executor:
        run(executor, "assert 'old' not in globals()")


def test_named_checkpoints_come_back_and_share_their_pages():
    with session() as executor:
        run(executor, COUNTING + "; large = bytearray(os.urandom(50_000_000))")
        alone = executor.save(FILE).path.stat().st_size
        for label in "abc":
            executor.checkpoint(label)
            run(executor, f"next(numbers); large[0] = {ord(label)}; more = bytes([1]) * 300_000")
        run(executor, "del large")
        assert executor.save(FILE).path.stat().st_size < alone
        named = executor.save("portable.cellkeep", portable=True).left_out
        assert {"the checkpoint a", "the checkpoint c"} < named.keys()
    with resume(env={"STAGE": "later"}) as executor:
        assert executor.save(FILE).exact
    with resume(env={"STAGE": "last"}) as executor:
        assert executor.get("next(numbers), 'large' in globals()") == (3, False)
        executor.rollback("c")
        assert executor.get("next(numbers), large[0], os.environ['STAGE']") == (2, ord("b"), "last")
        executor.rollback("a")
        assert executor.get("next(numbers), len(large)") == (0, 50_000_000)
    with resume(portable=True) as executor:
        assert "the named checkpoints" in executor.resumed.left_out


def test_the_environment_is_the_new_one_but_for_what_code_set():
    code = "import os; os.environ.update(OWN='code', LIST='first:' + os.environ['LIST'])"
    save(code, env={"OWN": "a", "LIST": "a:b", "GONE": "a", "CHANGED": "a"})
    with resume(env={"OWN": "c", "LIST": "c", "NEW": "c", "CHANGED": "c"}) as executor:
        shown = run(executor, "!echo $OWN $LIST $GONE $NEW $CHANGED").output
        assert shown.startswith("code first:c c c\n")
        run(executor, "os.environ['LOADED_API_KEY'] = 'from a ' + 'file'")
        report = executor.save(FILE, portable=True)
        assert list(report.left_out) == ["the environment variable LOADED_API_KEY"]
    with resume(env={"LIST": "d"}) as executor:
        shown = run(executor, "!echo $OWN $NEW $CHANGED $LOADED_API_KEY").output
        assert shown.startswith("code\n")


def test_two_sessions_from_one_file_have_files_of_their_own():
    save(COUNTING + "; log = open('log', 'w')")
    with resume() as first, resume() as second:
        assert "work directory was" in second.resumed.note
        assert "work directory was" not in first.resumed.note
        for executor, text in ((first, "first"), (second, "second")):
            run(executor, f"log.write({text!r}); log.close(); assert next(numbers) == 0")
        assert [each.get("open('log').read()") for each in (first, second)] == ["first", "second"]


def test_temporary_files_are_shared_with_a_live_source_and_named_if_they_differ():
    with session() as source:
        run(source, COUNTING + "; import tempfile; folder = tempfile.TemporaryDirectory()")
        run(source, "note = folder.name + '/note'; open(note, 'w').write('saved')")
        source.save(FILE)
        note = Path(source.get("open(note, 'w').write('later') and note"))
        with resume() as executor:
            assert list(executor.resumed.left_out) == [f"the file {note}"]
        assert note.read_text() == "later"
    assert not note.parent.exists()
    with resume(portable=True) as executor:
        assert "the files outside the work directory" in executor.resumed.left_out


def test_an_imported_package_must_have_the_same_version(tmp_path):
    (tmp_path / "site/shelf-1.dist-info").mkdir(parents=True)
    (tmp_path / "site/shelf.py").touch()
    env = {"PYTHONPATH": str(tmp_path / "site")}
    save(COUNTING + "; import shelf", env=env)
    (tmp_path / "site/shelf-1.dist-info").rename(tmp_path / "site/shelf-2.dist-info")
    with resume(env=env) as executor:
        check_portable(executor, "shelf-1, which it has imported")


def test_child_processes_and_connections_are_named():
    report = save("""
import socket, subprocess
child = subprocess.Popen(["sleep", "600"])
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())""")
    with resume() as executor:
        assert executor.resumed.exact
        assert executor.resumed.left_out == report.left_out
        assert sorted(name.split()[1] for name in executor.resumed.left_out) == ["child", "socket"]
        assert "is unknown" in executor.run("child.kill()").output
        run(executor, "socket.create_connection(server.getsockname())")


def test_the_preload_code_runs_only_if_the_image_is_not_used():
    preload = f"open({os.path.abspath('runs')!r}, 'a').write('.')"
    save(COUNTING, preload=preload)
    with resume(preload=preload) as executor:
        assert executor.resumed.exact and Path("runs").read_text() == "."
        executor.restart()
        assert Path("runs").read_text() == ".."
    with resume(preload="other = 1") as executor:
        check_portable(executor, "other preload code")
        assert executor.get("other") == 1


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"portable": True}, "was asked for"),
        ({"kernel": "python3"}, "only the bundled"),
        ({"sandbox": True}, "another kind of place"),
        ({"python": "/usr/bin/python3"}, "another Python"),
    ],
)
def test_elsewhere_the_portable_part_is_used(options, why):
    save(COUNTING)
    with resume(**options) as executor:
        check_portable(executor, why)


def test_a_mapped_library_must_have_the_same_bytes(tmp_path):
    library = tmp_path / "library.so"
    shutil.copy(next(Path("/usr/lib").glob("*/libz.so.1")), library)
    save(f"{COUNTING}; import ctypes; library = ctypes.CDLL({str(library)!r})")
    content = library.read_bytes()
    library.unlink()
    library.write_bytes(content)
    with resume() as executor:
        assert executor.resumed.exact
    status = library.stat()
    library.write_bytes(content[:-1] + b"\1")
    os.utime(library, ns=(status.st_atime_ns, status.st_mtime_ns))
    with resume() as executor:
        check_portable(executor, "library.so, which it has mapped")


def test_the_image_is_for_its_key_and_its_secrets_alone(monkeypatch, tmp_path):
    secret = {"TOKEN": "a-secret-value"}
    save(COUNTING + "; (lambda: 0).__call__.__doc__; [b'deleted'.upper() * 99][:0]", secret=secret)
    content = Path(FILE).read_bytes()
    archive = subprocess.run(["zstd", "-dc", FILE], capture_output=True, check=True).stdout
    assert not any(text in content + archive for text in (b"a-secret-value", b"DELETED"))
    assert Path(os.environ["XDG_STATE_HOME"], "cellkeep/image.key").stat().st_mode & 0o777 == 0o600
    with resume() as executor:
        check_portable(executor, "a secret")
    with resume(secret=secret) as executor:
        assert executor.resumed.exact
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "someone else"))
    with resume(secret=secret) as executor:
        check_portable(executor, "cannot read the key")
        assert executor.save("own.cellkeep").exact
    with resume(secret=secret) as executor:
        check_portable(executor, "another key")


@pytest.mark.parametrize("with_files", [False, True])
@pytest.mark.parametrize("harm", ["cut", "first", "middle", "last"])
def test_a_damaged_image_is_refused_and_the_rest_still_opens(harm, with_files):
    save(COUNTING + ("; open('file', 'w').close()" if with_files else ""))
    content = bytearray(Path(FILE).read_bytes())
    start, end = struct.unpack_from("<QQ", content, 8)
    if harm == "cut":
        del content[-1]
    else:
        content[{"first": start + 20, "middle": (start + end) // 2, "last": end - 1}[harm]] ^= 1
    Path(FILE).write_bytes(content)
    with pytest.raises(cellkeep.InvalidError, match="damaged in its image; --portable"):
        resume(work_dir="new").start()
    assert not os.listdir("new")
    with resume(portable=True) as executor:
        check_portable(executor, "was asked for")


def test_a_session_that_can_have_no_image_is_still_saved():
    with session() as executor:
        run(executor, COUNTING + "; import zmq; context = zmq.Context(); kept = context.socket(0)")
        report = executor.save(FILE)
        assert "ZeroMQ" in report.why_not_exact and "numbers" in report.left_out
        assert executor.get("next(numbers)") == 0
    with resume() as executor:
        check_portable(executor, "has no image")


def wheel(version):
    name, info = f"shelf-{version}-py3-none-any.whl", f"shelf-{version}.dist-info"
    files = {
        "shelf/__init__.py": f"VERSION = {version}\nclass Book: pass\n",
        "shelf/later.py": "VALUE = 7\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: shelf\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(name, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return name


@pytest.mark.parametrize("options", [SANDBOX, DOCKER])
def test_installed_packages_and_scratch_files_come_back(options):
    with session(**options) as executor:
        executor.put_file(name := wheel(2))
        run(executor, f"%pip install --no-index --quiet {name}")
        run(executor, "import shelf; book = shelf.Book(); open('/tmp/rows', 'w').write('rows')")
        run(executor, "!mkdir ~/.data; echo columns > ~/.data/columns")
        assert executor.save(FILE).exact
    with resume(**options) as executor:
        assert executor.resumed.exact and executor.resumed.left_out == {}
        run(executor, "from shelf.later import VALUE; assert open('/tmp/rows').read() == 'rows'")
        assert run(executor, "!cat ~/.data/columns").output == "columns\n"
        executor.save(FILE)
    with resume(portable=True, **options) as executor:
        run(executor, "assert type(book) is shelf.Book and shelf.VERSION == 2")
    with resume() as executor:
        assert {"the package shelf-2", "book"} <= executor.resumed.left_out.keys()
        assert executor.run("import shelf").status == "error"


@pytest.mark.parametrize("options", [DOCKER])
def test_a_containers_pool_runs_its_preload_code_once(options):
    preload = "import os, random; token = os.urandom(9); open('made', 'w').write('made')"
    seen = []
    with cellkeep.Pool(1, preload=preload, **options) as pool:
        for _ in range(3):
            with pool.take() as executor:
                result = run(executor, "print(open('made').read()); open('made', 'w').close()")
                assert (result.index, result.output, executor.resumed) == (1, "made\n", None)
                seen.append(executor.get("token, random.random()"))
    tokens, numbers = zip(*seen, strict=True)
    assert len(set(tokens)) == 1 and len(set(numbers)) == 3


@pytest.mark.parametrize("first", ["pass", "c.execute('create table first(a)')"])
def test_an_idle_sqlite_connection_writes_after_a_resume(first):
    with session() as executor:
        run(executor, f"import os, sqlite3; c = sqlite3.connect('a.db'); {first}")
        run(executor, "path = os.path.abspath('a.db')")
        # While this is open, the file that is put back cannot get the same inode.
        former = os.fdopen(os.open(executor.get("path"), os.O_RDONLY))
        executor.save(FILE)
    with former, resume() as executor:
        assert executor.resumed.exact
        run(executor, "c.execute('create table t(a)'); c.execute('insert into t values (7)')")
        seen = run(
            executor, "c.commit(); sqlite3.connect(path).execute('select a from t').fetchall()"
        )
        assert seen.output == "[(7,)]\n"


def test_an_idle_sqlite_connection_does_not_fit_another_work_directory():
    save("import sqlite3; c = sqlite3.connect('a.db'); c.execute('create table t(a)')")
    os.mkdir("other")
    with resume(work_dir="other") as executor:
        assert "a.db open" in executor.resumed.why_not_exact
